// The specs of the objects that a route adds to a rollout's.
import { type Kind, typeOf } from "../../kube/kinds.js";
import type { OverrideRule, PlaintextOverrider } from "../../kube/types.js";
import type { Rollout } from "../../planner/model/rollout.js";
import { hasRequests, type Override, type Route } from "../../planner/model/traffic.js";
import { overridesIn } from "../../planner/traffic/objects.js";
import { CANARY_LABEL, TRAFFIC_ANNOTATION } from "../names.js";
import type { TargetCluster } from "../observe/placement.js";
import { rulesBy, set } from "../write/rules.js";
import { routerOf } from "./index.js";
import { HASH_LABEL } from "./observe.js";
import { divide, type SourcesIn } from "./sources.js";

export function canaryServiceSpec({ id }: Rollout, { selector, ports }: Route): object {
  return { selector: { ...selector, [CANARY_LABEL]: id }, ports };
}

/** The annotation reaches the member's object, and proves there that the rest has. */
function overrideSpec<T extends Override>(
  kind: Kind,
  name: string,
  overrides: [string, T][],
  plaintext: (cluster: string, override: T) => PlaintextOverrider[],
): object {
  const changes = (cluster: string, override: T): OverrideRule["overriders"][] => {
    const own = plaintext(cluster, override);
    return own.length > 0 ? [{ plaintext: own }] : [];
  };
  const marks = (_: string, { generation }: T): OverrideRule["overriders"][] => [
    { annotationsOverrider: [{ operator: "add", value: { [TRAFFIC_ANNOTATION]: String(generation) } }] },
  ];
  return {
    resourceSelectors: [{ ...typeOf(kind), name }],
    overrideRules: [...rulesBy(overrides, changes, changes), ...rulesBy(overrides, marks, marks)],
  };
}

export function serviceOverrideSpec(rollout: Rollout, route: Route): object {
  return overrideSpec("Service", route.service, overridesIn(rollout, "service"), (_, { hash }) =>
    hash ? [set(`/spec/selector/${HASH_LABEL}`, hash)] : [],
  );
}

export function routeOverrideSpec(
  rollout: Rollout,
  route: Route,
  targetClusters: TargetCluster[],
  sourcesIn?: SourcesIn,
): object {
  const clusters = new Map(targetClusters.map(({ cluster }) => [cluster.metadata.name, cluster]));
  return overrideSpec(routerOf(route).kind, route.name, overridesIn(rollout, "route"), (name, { share }) => {
    const cluster = clusters.get(name);
    const local = cluster && hasRequests(share) ? sourcesIn?.(cluster) : undefined;
    const divided = local && divide(rollout, route, local, share);
    // The planner hears of the same obstacle, and takes the share back.
    return Array.isArray(divided) ? divided : [];
  });
}
