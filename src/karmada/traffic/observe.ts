// What the planner is told of a route. Karmada reflects neither a route's generation nor a Service's endpoints, so the
// members are watched through the cluster proxy.
import { type Kind, pathOf, typeOf } from "../../kube/kinds.js";
import type { Lister } from "../../kube/lister.js";
import type { Metadata, WorkloadObject } from "../../kube/types.js";
import type { Fleet } from "../../planner/model/fleet.js";
import { type Rollout, targetOf } from "../../planner/model/rollout.js";
import { sum } from "../../planner/model/targets.js";
import type { ObservedTraffic, Route } from "../../planner/model/traffic.js";
import { routeOf, shareAt } from "../../planner/traffic/goal.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { Watched } from "../cache/rollout-watches.js";
import { generationOf, transformMetadata } from "../cache/transforms.js";
import { selectorText } from "../members/pods.js";
import { namesOf, proxied, TRAFFIC_ANNOTATION } from "../names.js";
import type { TargetCluster } from "../observe/placement.js";
import { routerOf } from "./index.js";
import type { RouteObject } from "./router.js";
import { divide, localSources, type ServiceObject, type SourcesIn, titleOf } from "./sources.js";

export const HASH_LABEL = "pod-template-hash";

interface EndpointSlice {
  metadata: Metadata;
  endpoints?: { conditions?: { ready?: boolean } }[] | null;
}

type Where = { cluster?: string; name?: string; labelSelector?: string };

function watch<Raw extends { metadata: Metadata }, Value>(
  plane: ControlPlane,
  rollout: Pick<Rollout, "id" | "workload">,
  kind: Kind,
  { cluster, name, labelSelector }: Where,
  transform: (raw: Raw) => Value,
): Watched<Value> {
  const { namespace } = rollout.workload;
  const path = cluster ? proxied(cluster, pathOf(kind, namespace)) : pathOf(kind, namespace);
  const policy = namesOf(rollout).stableOverride;
  const { name: workload } = rollout.workload;
  const watcher = {
    id: rollout.id,
    onChange: () => plane.changed(namespace, workload),
    isOpen: () => plane.overrides.get(namespace, policy) !== undefined,
  };
  return plane.rolloutWatches.watch(
    watcher,
    { path, labelSelector, fieldSelector: name && `metadata.name=${name}` },
    transform,
  );
}

export function watchCanaryService(
  plane: ControlPlane,
  rollout: Pick<Rollout, "id" | "workload">,
): Lister<{ metadata: Metadata }> {
  const transform = ({ metadata }: { metadata: Metadata }): { metadata: Metadata } => ({
    metadata: transformMetadata(metadata),
  });
  return watch(plane, rollout, "Service", { name: namesOf(rollout).canaryService }, transform).informer;
}

/** The user's route and Service in each cluster, once the bot has seen them. */
function watchSources(plane: ControlPlane, rollout: Rollout, route: Route): SourcesIn | undefined {
  const source = <T extends RouteObject>(kind: Kind, name: string): { object?: T; hasListed: boolean } => {
    const keep = ({ metadata, spec }: T): T => ({ ...typeOf(kind), metadata: transformMetadata(metadata), spec }) as T;
    const { informer, hasListed } = watch(plane, rollout, kind, { name }, keep);
    return { object: informer.get(rollout.workload.namespace, name), hasListed };
  };
  const [rules, service] = [source(routerOf(route).kind, route.name), source<ServiceObject>("Service", route.service)];
  return rules.hasListed && service.hasListed
    ? localSources(plane, rollout, route, { route: rules.object, service: service.object })
    : undefined;
}

/** Adds to the fleet of one workload. Returns what the route's override is to be built from. */
export function observeTraffic(
  plane: ControlPlane,
  rollout: Rollout,
  fleet: Fleet,
  targetClusters: TargetCluster[],
): SourcesIn | undefined {
  const route = routeOf(rollout);
  if (!route || rollout.status.phase === "closed") return undefined;
  const sourcesIn = watchSources(plane, rollout, route);
  fleet.knowsRoute = sourcesIn !== undefined;
  for (const [index, cluster] of fleet.clusters.entries()) {
    if (!rollout.status.clusters[cluster.name]?.traffic) continue;
    const local = sourcesIn?.(targetClusters[index]!.cluster);
    const divided = local && divide(rollout, route, local, shareAt(targetOf(rollout, cluster.name)));
    cluster.traffic = {
      ...observeMember(plane, rollout, route, cluster.name),
      source: local?.fingerprint,
      obstacle: typeof divided === "string" ? divided : undefined,
    };
  }
  return sourcesIn;
}

function tokenOf({ metadata }: { metadata: Metadata }): number {
  return Number(metadata.annotations?.[TRAFFIC_ANNOTATION] ?? 0);
}

function observeMember(plane: ControlPlane, rollout: Rollout, route: Route, cluster: string): ObservedTraffic {
  const { namespace, name } = rollout.workload;
  const router = routerOf(route);
  let error: string | undefined;
  /** What a broken watch last saw proves nothing. */
  const list = <Raw extends { metadata: Metadata }, Value>(
    kind: Kind,
    where: Where,
    transform: (raw: Raw) => Value,
  ): Value[] | undefined => {
    const { informer } = watch(plane, rollout, kind, { cluster, ...where }, transform);
    if (!informer.live && informer.lastError)
      error ??= `the bot cannot watch its ${kind}s through Karmada's cluster proxy`;
    return informer.live ? informer.values(namespace) : undefined;
  };
  const routes = list(router.kind, { name: route.name }, (object: RouteObject) => ({
    token: tokenOf(object),
    ...router.statusOf(object),
  }));
  const services = list("Service", { name: route.service }, tokenOf);
  const slices = list(
    "EndpointSlice",
    { labelSelector: `kubernetes.io/service-name=${namesOf(rollout).canaryService}` },
    ({ endpoints }: EndpointSlice) => endpoints?.filter(({ conditions }) => conditions?.ready !== false).length ?? 0,
  );
  // A Deployment copies its annotations, and so its generation, to the ReplicaSet of its present template.
  const replicaSets = list(
    "ReplicaSet",
    { labelSelector: selectorText({ matchLabels: route.selector }) },
    (object: WorkloadObject) => ({
      owner: object.metadata.ownerReferences?.[0]?.name,
      hash: object.metadata.labels?.[HASH_LABEL] ?? "",
      generation: generationOf(object),
      hasPods: Boolean(object.spec.replicas),
    }),
  );
  const [newest, ...older] = (replicaSets ?? [])
    .filter(({ owner }) => owner === name)
    .toSorted((a, b) => b.generation - a.generation);
  const [own] = routes ?? [];
  const rejection = own ? own.rejection : routes && "is missing";
  return {
    error,
    rejection: rejection && `${titleOf(route)} ${rejection}`,
    routeGeneration: own ? (own.isCurrent ? own.token : 0) : routes && Infinity,
    serviceGeneration: services && (services[0] ?? Infinity),
    endpoints: slices && sum(slices),
    stable:
      newest && !older.some(({ hasPods }) => hasPods)
        ? { hash: newest.hash, generation: newest.generation }
        : undefined,
  };
}
