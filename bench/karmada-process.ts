// The Karmada stand-in with many apps. It runs apart, so that its work is not counted as the bot's or as Slack's.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { KarmadaClient } from "../src/kube/client.js";
import { startKarmadaSandbox } from "../src/sandbox/karmada/index.js";
import { pathOf } from "../test/support/fleet-api.js";
import { probeApp } from "../test/support/probe-app.js";
import { end } from "../test/support/programs.js";
import { GATEWAY_API, routeFor } from "../test/support/routed-app.js";
import { until } from "./figures.js";

interface Shape {
  apps: number;
  clusters: number;
  replicas: number;
  /** Deployments of 30 kB in the same namespace that the bot is not told of, every tenth with a ConfigMap of 500 kB. */
  unrelated?: number;
  /** Each app has three workloads. In so many of the apps, the first reads a ConfigMap, and may have a route. */
  whole?: { withConfiguration: number; routed?: boolean };
}

const NAMESPACE = "shop";
const appNames = ({ apps }: Shape) => Array.from({ length: apps }, (_, index) => `app-${index}`);

export const workloadsOf = (app: string) => [app, `${app}-worker`, `${app}-mailer`];

function objectsOf(shape: Shape, app: string, index: number) {
  const options = { replicas: shape.replicas, scheduling: "Duplicated" as const, clusters: [] };
  return (shape.whole ? workloadsOf(app) : [app]).flatMap((name) => {
    const [deployment, service, policy] = probeApp({ name, ...options });
    if (name !== app || index >= (shape.whole?.withConfiguration ?? 0)) return [policy, deployment];
    deployment.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name } }];
    const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { mode: "calm" } };
    const route = { ...routeFor(`${name}.example`, [{ backendRefs: [{ name, port: 80 }] }]), metadata: { name } };
    policy.spec.propagateDeps = true;
    delete policy.spec.placement.clusterAffinity;
    policy.spec.resourceSelectors.push({ apiVersion: GATEWAY_API, kind: "HTTPRoute", name });
    return [policy, configMap, ...(shape.whole?.routed ? [service, route] : []), deployment];
  });
}

export async function startKarmadaProcess(shape: Shape) {
  const dir = await mkdtemp(join(tmpdir(), "bench-"));
  const child = fork(fileURLToPath(import.meta.url), [JSON.stringify(shape), dir], {
    execArgv: [...process.execArgv, "--max-old-space-size=12000"],
  });
  const [kubeconfig] = (await once(child, "message")) as [string];
  const client = new KarmadaClient(kubeconfig);
  return {
    kubeconfig,
    names: appNames(shape),
    apps: (more: (index: number) => object = () => ({})) =>
      Object.fromEntries(appNames(shape).map((name, index) => [name, { namespace: NAMESPACE, ...more(index) }])),
    /** As a pipeline would: the ConfigMap if there is one, and then each workload. */
    async push(app: string, tag: string) {
      const patch = (kind: string, name: string, path: string, value: string) =>
        client.find({ method: "PATCH", path: pathOf(kind, NAMESPACE, name), body: [{ op: "replace", path, value }] });
      await patch("ConfigMap", app, "/data/mode", tag);
      for (const name of workloadsOf(app))
        await patch("Deployment", name, "/spec/template/spec/containers/0/image", `registry.example/shop/app:${tag}`);
    },
    /** Requests to the control plane since the last call, watches and dry runs apart. */
    async requests() {
      child.send("requests");
      return ((await once(child, "message")) as [{ all: number; writes: number }])[0];
    },
    async stop() {
      client.close();
      await end(child);
      await rm(dir, { recursive: true, force: true });
    },
  };
}

async function serve(shape: Shape, dir: string) {
  const sandbox = await startKarmadaSandbox({ members: shape.clusters });
  const { karmada } = await sandbox.writeKubeconfigs(dir);
  const client = new KarmadaClient(karmada);
  const create = (body: any) =>
    client.request({ method: "POST", path: pathOf(body.kind, NAMESPACE), body, timeoutMs: 120_000 });
  await create({ apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } });
  // Those with a route last: from then on, the stand-in works out every Service's endpoints for each pod that changes.
  for (const [index, name] of [...appNames(shape).entries()].toReversed())
    for (const object of objectsOf(shape, name, index)) await create(object);
  const others = Array.from({ length: shape.unrelated ?? 0 }, (_, index) => `other-${index}`);
  for (const [index, name] of others.entries()) {
    const [deployment, , policy] = probeApp({ name, replicas: 1, scheduling: "Duplicated", clusters: [] });
    deployment.spec.template.metadata.annotations = { settings: name.padEnd(30_000, "x") };
    const configMap = {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name },
      data: { a: name.padEnd(500_000, "x") },
    };
    policy.spec.resourceSelectors.push({ apiVersion: "v1", kind: "ConfigMap", name });
    for (const object of [policy, deployment, ...(index % 10 === 0 ? [configMap] : [])]) await create(object);
  }
  for (const name of [...appNames(shape).flatMap((app) => (shape.whole ? workloadsOf(app) : app)), ...others]) {
    const path = pathOf("ResourceBinding", NAMESPACE, `${name}-deployment`);
    const healthy = async () =>
      (await client.find<any>({ path, timeoutMs: 120_000 }))?.status?.aggregatedStatus?.filter(
        (each: any) => each.health === "Healthy",
      );
    await until(name, async () => (await healthy())?.length === shape.clusters, { every: 100 });
  }
  process.on("disconnect", () => process.exit());
  process.on("message", () => {
    const requests = sandbox.requests.splice(0);
    const isWrite = ({ method, path }: (typeof requests)[0]) =>
      method !== "GET" && (method !== "PATCH" || !/deployments\/app-\d+($|\?)/.test(path));
    process.send!({ all: requests.length, writes: requests.filter(isWrite).length });
  });
  process.send!(karmada);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await serve(JSON.parse(process.argv[2]!), process.argv[3]!);
