// Refuses shares of requests that could not be exact. A share of pods never stands in for one.
import { Refusal } from "../../common/refusal.js";
import type { App } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import type { CachedCluster } from "../../karmada/cache/transforms.js";
import { selectorText } from "../../karmada/members/pods.js";
import { CANARY_LABEL, isBots, proxied } from "../../karmada/names.js";
import { targetClustersOf } from "../../karmada/observe/placement.js";
import { routerOf } from "../../karmada/traffic/index.js";
import { HASH_LABEL } from "../../karmada/traffic/observe.js";
import type { RouteObject } from "../../karmada/traffic/router.js";
import {
  divide,
  localSources,
  portsOf,
  type ServiceObject,
  type Sources,
  titleOf,
} from "../../karmada/traffic/sources.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { hasStatus, withRetries } from "../../kube/client.js";
import { type Kind, pathOf, typeOf } from "../../kube/kinds.js";
import { isAllowed, rightsOf } from "../../kube/rights.js";
import type { List, Pod, WorkloadSpec } from "../../kube/types.js";
import type { Rollout, Workload } from "../../planner/model/rollout.js";
import type { Route, Share } from "../../planner/model/traffic.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { selects } from "./services.js";

/** Karmada's cluster proxy connects anew for each request, and is slow under many. */
const AT_A_TIME = 4;
const PROXY_TIMEOUT_MS = 10_000;
const RIGHTS =
  "Render the chart's `karmada-rbac` and `member-rbac` parts with this app's `route` and `rbac.proxy`, and apply them.";

export interface FoundRoute {
  route: Route;
  sources: Sources;
  /** They select the same pods, and are not narrowed. */
  otherServices: string[];
}

function refuse(cause: string, advice: string): never {
  throw new Refusal("state", `${cause}, so requests cannot be divided exactly. ${advice} \`rolling\` needs no route.`);
}

/** Finds the Service that the route sends the app's requests to, and the Deployment behind that. A rollout keeps the one it has. */
export async function findRoute(plane: ControlPlane, app: App, apps: App[], known?: Route): Promise<FoundRoute> {
  const { namespace } = app.workload;
  const named = known ?? { kind: "HTTPRoute", name: app.route ?? "", delay: app.routeDelay };
  const title = titleOf(named);
  const router = routerOf(named);
  const sharing = apps.filter(
    (other) =>
      other.name !== app.name &&
      other.route === named.name &&
      other.namespace === namespace &&
      other.context === app.context,
  );
  if (sharing.length > 0)
    refuse(
      `${title} is also the route of ${listOf(namesIn(sharing))}, and a rollout overrides all of its rules`,
      "Give each app a route of its own.",
    );
  const rights = rightsOf("route", "namespace");
  const allowed = await Promise.all(rights.map((right) => isAllowed(plane.client, { ...right, namespace })));
  const denied = rights.filter((_, index) => !allowed[index]).map(({ verb, resource }) => `${verb} ${resource}`);
  if (denied.length > 0) refuse(`The bot may not ${listOf(denied, 8)} in Karmada`, RIGHTS);

  const [object, { items }] = await Promise.all([
    plane.client.find<RouteObject>({ path: pathOf(router.kind, namespace, named.name) }),
    plane.client.request<List<ServiceObject>>({ path: pathOf("Service", namespace) }),
  ]);
  if (!object)
    refuse(`Karmada has no ${title} in namespace ${namespace}`, "Create and propagate it, or correct `route`.");
  const specOf = ({ name }: Workload): WorkloadSpec | undefined => plane.workloads.get(namespace, name)?.spec;
  const isBehind = (service: ServiceObject, workload: Workload): boolean =>
    selects(service, specOf(workload)?.template);
  const pairs = items
    .filter(({ metadata }) => router.servicesOf(object).includes(metadata.name))
    .flatMap((service) =>
      app.workloads.filter((workload) => isBehind(service, workload)).map((workload) => ({ service, workload })),
    );
  const [pair, ...others] = pairs;
  if (!pair)
    refuse(
      `${title} sends to no Service in Karmada that selects the pods of ${app.name}`,
      "Correct its `backendRefs`, or `route`.",
    );
  if (others.length > 0) {
    const ways = pairs.map(({ service, workload }) => `Service \`${service.metadata.name}\` to ${workload.name}`);
    refuse(
      `${title} reaches ${app.name} in several ways (${listOf(ways)})`,
      "It has to send to one Service of the app, which selects one Deployment.",
    );
  }
  const { service, workload } = pair;
  if (workload.kind !== "Deployment")
    refuse(
      `${title} sends to a ${adapterOf(workload).title}, which gets no canary workload`,
      "Remove `route` to split by pods.",
    );
  if (specOf(workload)?.strategy?.type === "Recreate")
    refuse(
      `${workload.name} has the Recreate strategy, and its old and new pods must never run side by side`,
      "Change that, or remove `route`.",
    );
  const { selector = {} } = service.spec;
  const otherServices = items.filter((each) => each !== service && !isBots(each.metadata) && isBehind(each, workload));
  return {
    route: known ?? {
      ...named,
      service: service.metadata.name,
      workload: workload.name,
      selector,
      ports: portsOf(service),
    },
    sources: { route: object, service: { ...service, ...typeOf("Service") } },
    otherServices: otherServices.map(({ metadata }) => metadata.name),
  };
}

/** `sharesIn` gives those that a cluster is to get. A cluster that is not ready is left to the rollout to hold for. */
export async function checkRoute(
  plane: ControlPlane,
  rollout: Pick<Rollout, "id" | "workload">,
  { route, sources }: FoundRoute,
  sharesIn: (cluster: string) => Share[],
): Promise<void> {
  const own = { id: rollout.id, workload: { ...rollout.workload, kind: "Deployment", name: route.workload } };
  const sourcesIn = localSources(plane, own, route, sources);
  const clusters = targetClustersOf(plane, own.workload)
    .map(({ cluster }) => cluster)
    .filter(({ metadata }) => sharesIn(metadata.name).length > 0);
  const obstacleIn = async (cluster: CachedCluster): Promise<string | undefined> => {
    const { name } = cluster.metadata;
    const obstacle = sharesIn(name)
      .map((share) => divide(own, route, sourcesIn(cluster), share))
      .find((each) => typeof each === "string");
    return obstacle ?? (cluster.ready ? await obstacleInMember(plane, own.workload, route, name) : undefined);
  };
  const causes: (string | undefined)[] = [];
  while (causes.length < clusters.length)
    causes.push(...(await Promise.all(clusters.slice(causes.length, causes.length + AT_A_TIME).map(obstacleIn))));
  const cause = causes.find(Boolean);
  const names = clusters.filter((_, index) => causes[index] === cause).map(({ metadata }) => metadata.name);
  if (cause)
    refuse(
      `In ${listOf(names)}, ${cause}`,
      cause.startsWith("the bot may not") ? RIGHTS : "Mend that, or name other clusters.",
    );
}

async function obstacleInMember(
  plane: ControlPlane,
  { namespace, name }: Workload,
  route: Route,
  cluster: string,
): Promise<string | undefined> {
  const router = routerOf(route);
  const title = titleOf(route);
  const find = <T>(path: string): Promise<T | undefined> =>
    plane.client.find<T>({ path: proxied(cluster, path), timeoutMs: PROXY_TIMEOUT_MS });
  const list = async <T>(kind: Kind, query: Record<string, string>): Promise<T[]> =>
    (await find<List<T>>(`${pathOf(kind, namespace)}?${new URLSearchParams(query).toString()}`))?.items ?? [];
  const named = (object: string): Record<string, string> => ({ fieldSelector: `metadata.name=${object}` });
  const behind = { labelSelector: selectorText({ matchLabels: route.selector }) };
  try {
    const [[object], [service], pods] = await Promise.all([
      list<RouteObject>(router.kind, named(route.name)),
      list<ServiceObject>("Service", named(route.service)),
      list<Pod>("Pod", behind),
      // A watch that ends at once shows the right to one.
      ...([router.kind, "Service", "EndpointSlice", "ReplicaSet"] as const).map(async (kind) => {
        const path = proxied(
          cluster,
          `${pathOf(kind, namespace)}?watch=true&fieldSelector=metadata.name%3D${route.name}`,
        );
        const signal = AbortSignal.timeout(PROXY_TIMEOUT_MS);
        const stream = await withRetries(signal, () => plane.client.open({ path }, signal)).catch((error: unknown) =>
          hasStatus(error, 404) ? undefined : Promise.reject(error),
        );
        stream?.on("error", () => {}).destroy();
      }),
    ]);
    if (!object) return `there is no ${title}`;
    if (!service) return `there is no Service \`${route.service}\``;
    const foreign = [object, service].findIndex(({ metadata }) => metadata.labels?.["karmada.io/managed"] !== "true");
    if (foreign >= 0)
      return `${foreign === 0 ? title : `Service \`${route.service}\``} does not come from Karmada, so no override reaches it`;
    for (const gateway of router.gatewaysOf(object))
      if (!(await find(pathOf(gateway.kind, gateway.namespace, gateway.name))))
        return `there is no ${gateway.kind} \`${gateway.namespace}/${gateway.name}\``;
    const { rejection } = router.statusOf(object);
    if (rejection) return `${title} ${rejection}`;
    const other = pods.find(
      ({ metadata: { ownerReferences, labels, deletionTimestamp }, status }) =>
        !deletionTimestamp &&
        status?.phase === "Running" &&
        !labels?.[CANARY_LABEL] &&
        ownerReferences?.[0]?.name !== `${name}-${labels?.[HASH_LABEL]}`,
    );
    return (
      other &&
      `Service \`${route.service}\` also selects pod ${other.metadata.name}, which is not of ${name} and would lose its requests`
    );
  } catch (error) {
    if (hasStatus(error, 401, 403))
      return `the bot may not watch routes, Services, EndpointSlices and ReplicaSets or get gateways (${error.message.slice(0, 200)})`;
    return "the bot cannot see the route through Karmada's cluster proxy";
  }
}
