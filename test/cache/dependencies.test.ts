// What the watches keep of the ConfigMaps beside an app, and whom they wake.
import { pino } from "pino";
import { expect, it, onTestFinished } from "vitest";
import { ControlPlane } from "../../src/karmada/cache/control-plane.js";
import { KarmadaClient } from "../../src/kube/client.js";
import { openFleet } from "../support/fleet.js";
import { probeApp } from "../support/probe-app.js";
import { shop } from "../support/shop.js";

const configMap = (name: string, size: number) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { mode: "x".repeat(size) },
});

async function watchShop(...more: object[]) {
  const fleet = await openFleet();
  onTestFinished(() => fleet.close());
  const ns = await fleet.namespace();
  await ns.apply([...shop(), ...probeApp({ name: "other" }), ...more]);
  await expect.poll(ns.isSettled).toBe(true);
  const workloads = ["web", "worker", "other"].map((name) => ({ namespace: ns.name, kind: "Deployment", name }));
  const client = new KarmadaClient(fleet.kubeconfig);
  const plane = new ControlPlane(client, new Set([ns.name]), pino({ level: "silent" }), workloads, workloads);
  onTestFinished(() => plane.close());
  const woken = new Set<string | undefined>();
  await plane.start((_, name) => woken.add(name));
  const sizeOf = (name: string) => plane.configMaps.get(ns.name, name)?.data?.mode.length;
  const wokenBy = async (name: string, size: number) => {
    woken.clear();
    await ns.apply(configMap(name, size));
    await expect.poll(() => sizeOf(name)).toBe(size);
    return woken;
  };
  return { fleet, ns, sizeOf, wokenBy };
}

it("wakes only the workloads that name a ConfigMap", async () => {
  const { wokenBy } = await watchShop();
  expect(await wokenBy("unrelated", 1)).toEqual(new Set());
  expect(await wokenBy("settings", 1)).toEqual(new Set(["web", "worker"]));
});

it("wakes the whole namespace for one that a user's override names", async () => {
  const plaintext = [
    { path: "/spec/template/spec/containers/0/envFrom/0/configMapRef/name", operator: "replace", value: "local" },
  ];
  const resourceSelectors = [{ apiVersion: "apps/v1", kind: "Deployment", name: "absent" }];
  const { wokenBy } = await watchShop({
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { name: "own" },
    spec: { resourceSelectors, overrideRules: [{ overriders: { plaintext } }] },
  });
  expect(await wokenBy("local", 1)).toEqual(new Set([undefined]));
});

it("keeps a large ConfigMap only once a workload names it, even if the first reads fail", async () => {
  const { fleet, ns, sizeOf, wokenBy } = await watchShop(configMap("dashboards", 20_000), configMap("large", 20_000));
  expect([sizeOf("dashboards"), sizeOf("large")]).toEqual([undefined, undefined]);

  let failures = 3;
  fleet.sandbox!.intercept(({ path }) => (path.endsWith("/large") && failures-- > 0 ? { status: 500 } : undefined));
  await ns.apply(shop({ configMap: "large" }).at(-1));
  await expect.poll(() => sizeOf("large")).toBe(20_000);
  await wokenBy("large", 30_000);
  expect(sizeOf("dashboards")).toBeUndefined();
});

it("follows a small ConfigMap that grows", async () => {
  const { sizeOf, wokenBy } = await watchShop(configMap("growing", 1));
  await wokenBy("growing", 20_000);
  expect(sizeOf("growing")).toBe(20_000);
});
