// The kinds of app in a run, and their objects.
import type { TestNamespace } from "../../support/fleet-namespace.js";
import { probeApp } from "../../support/probe-app.js";
import { GATEWAY_API, routeFor } from "../../support/routed-app.js";

/** Pods in each cluster, with a surge of one. */
export const SIZES: Record<string, number> = { web: 4, worker: 2 };
export const CONFIG_MAP = "settings";
export const ROUTE_DELAY_MS = 200;
export const SOAK_MS = 1000;

export interface Way {
  /** How a release begins. */
  by: "tag" | "manifest" | "bare command" | "button" | "itself";
  guard?: true;
  steps?: true;
  several?: true;
  configMap?: true;
  route?: true;
}

/** The first five, which are all that a short run has, cover every feature. */
export const WAYS: Way[] = [
  { by: "tag", route: true },
  { by: "bare command", guard: true, several: true, configMap: true },
  { by: "itself", guard: true, steps: true },
  { by: "manifest", configMap: true },
  { by: "button", guard: true, steps: true, several: true, configMap: true, route: true },
  { by: "tag" },
  { by: "itself", guard: true, configMap: true },
  { by: "button", guard: true },
  { by: "bare command", guard: true, route: true },
  { by: "tag", several: true },
  { by: "button", guard: true, steps: true, several: true },
  { by: "tag", several: true, route: true },
];

export interface App {
  name: string;
  channel: string;
  users: string[];
  ns: TestNamespace;
  way: Way;
}

export interface Revision {
  /** By workload. */
  tags: Record<string, string>;
  /** What the ConfigMap says, if the app has one. */
  mode?: string;
}

export const workloadsOf = ({ several }: Way) => (several ? ["web", "worker"] : ["web"]);

/** What a pod of that workload runs and reads. */
export const versionOf = ({ tags, mode }: Revision, workload: string) => `${tags[workload]} ${mode ?? "-"}`;

export function firstRevision(way: Way): Revision {
  return { tags: Object.fromEntries(workloadsOf(way).map((name) => [name, "v1"])), mode: way.configMap && "m1" };
}

export function settingsOf({ name, channel, users, ns, way }: App) {
  // They end at a click, so that people decide how the rollout ends.
  const steps = [`canary member1 --wait ${SOAK_MS}ms${way.route ? " --weight 10" : ""}`, "wave member2 25,50"];
  return {
    namespace: ns.name,
    channel,
    deployers: users,
    workloads: workloadsOf(way).map((workload) => `deployment/${workload}`),
    guard: way.guard === true,
    autoStart: way.by === "itself",
    ...(way.steps && { steps }),
    ...(way.route && { route: "web", routeDelay: `${ROUTE_DELAY_MS}ms` }),
    ...(way.by === "manifest" && { manifest: `${name}.yaml` }),
  };
}

/** What a release changes. */
export function objectsOf({ tags, mode }: Revision): any[] {
  const deployments = Object.entries(tags).map(([name, tag]) => {
    const [deployment] = probeApp({ name, replicas: SIZES[name], image: `registry.example/shop/app:${tag}` });
    if (mode) deployment.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: CONFIG_MAP } }];
    return deployment;
  });
  const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: CONFIG_MAP }, data: { mode } };
  return mode ? [configMap, ...deployments] : deployments;
}

/** What no release changes. */
export function surroundingsOf(way: Way): any[] {
  return workloadsOf(way).flatMap((name) => {
    const [, service, policy] = probeApp({ name, scheduling: "Duplicated", propagateDeps: way.configMap });
    if (!way.route || name !== "web") return [policy, service];
    policy.spec.resourceSelectors.push({ apiVersion: GATEWAY_API, kind: "HTTPRoute", name });
    return [policy, service, routeFor("shop.example", [{ backendRefs: [{ name, port: 80 }] }])];
  });
}
