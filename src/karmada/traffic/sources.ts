// The user's route and Service in Karmada, and what the user's own overrides make of them in a cluster.
import { fingerprintOf } from "../../kube/pod-template.js";
import type { Cluster, KubeObject, PlaintextOverrider } from "../../kube/types.js";
import type { Labels } from "../../planner/model/labels.js";
import type { Rollout } from "../../planner/model/rollout.js";
import type { Route, Share } from "../../planner/model/traffic.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { namesOf } from "../names.js";
import { applyOverriders, clusterMatches, type MatchedOverriders, matchingOverriders } from "../observe/overrides.js";
import { routerOf } from "./index.js";
import type { RouteObject } from "./router.js";

export interface ServiceObject extends KubeObject {
  spec: {
    selector?: Labels;
    ports?: { name?: string; protocol?: string; appProtocol?: string; port: number; targetPort?: number | string }[];
  };
}

/** One that is missing does not exist. */
export interface Sources {
  route?: RouteObject;
  service?: ServiceObject;
}

export interface LocalSources extends Sources {
  fingerprint: string;
  /** Why no share can be had of them. */
  obstacle?: string;
}

export type SourcesIn = (cluster: Cluster) => LocalSources;

/** A node port belongs to one Service. */
export function portsOf({ spec: { ports = [] } }: ServiceObject): object[] {
  return ports.map(({ name, protocol, appProtocol, port, targetPort }) => ({
    name,
    protocol,
    appProtocol,
    port,
    targetPort,
  }));
}

export function titleOf({ kind, name }: Pick<Route, "kind" | "name">): string {
  return `${kind} \`${name}\``;
}

/** Clusters with the same overrides share one answer. */
export function localSources(
  plane: ControlPlane,
  rollout: Pick<Rollout, "id" | "workload">,
  route: Route,
  sources: Sources,
): SourcesIn {
  const own = plane.userOverrides(rollout.workload.namespace);
  const objects = [sources.route, sources.service];
  const rules = objects.map((object) =>
    object ? matchingOverriders(object, plane.clusterOverrides.values(""), own) : [],
  );
  const known = new Map<string, LocalSources>();
  return (cluster) => {
    const matched = rules.map((each) => each.filter(({ targetCluster }) => clusterMatches(cluster, targetCluster)));
    const key = JSON.stringify(matched);
    const local = known.get(key) ?? overridden(rollout, route, sources, matched);
    known.set(key, local);
    return local;
  };
}

function overridden(
  rollout: Pick<Rollout, "id" | "workload">,
  route: Route,
  sources: Sources,
  [ofRoute = [], ofService = []]: MatchedOverriders[][],
): LocalSources {
  const under = <T extends KubeObject>(object: T | undefined, rules: MatchedOverriders[]): T | undefined =>
    object && rules.reduce((result, { overriders }) => applyOverriders(result, overriders), object);
  let local: Sources;
  try {
    local = { route: under(sources.route, ofRoute), service: under(sources.service, ofService) };
  } catch {
    return {
      fingerprint: "unusable",
      obstacle: `an override of ${titleOf(route)} or of its Service cannot be applied`,
    };
  }
  const service = local.service && fingerprintOf([local.service.spec.selector, portsOf(local.service)]);
  const later = [...ofRoute, ...ofService].find(
    ({ scope, policy }) => scope === "namespace" && policy > namesOf(rollout).stableOverride,
  );
  const obstacle = [
    !local.route && `Karmada has no ${titleOf(route)}`,
    !service && `Karmada has no Service \`${route.service}\``,
    service !== fingerprintOf([route.selector, route.ports]) &&
      `an edit or an override gives Service \`${route.service}\` another selector or other ports than the canary's Service`,
    later && `OverridePolicy ${later.policy} sorts after the bot's and would have the last word`,
  ].find((each) => typeof each === "string");
  return { ...local, fingerprint: fingerprintOf([local.route?.spec, service]), obstacle };
}

/** The overriders that give the rollout's canary Service this share, or why there are none. */
export function divide(
  rollout: Pick<Rollout, "id" | "workload">,
  route: Route,
  local: LocalSources,
  share: Share,
): PlaintextOverrider[] | string {
  if (local.obstacle !== undefined || !local.route) return local.obstacle ?? "";
  const divided = routerOf(route).divide(local.route, route.service, namesOf(rollout).canaryService, share);
  return typeof divided === "string" ? `${titleOf(route)} ${divided}` : divided;
}
