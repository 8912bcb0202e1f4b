// The behaviour of Karmada that the guard rests on. Passing on both proves that the sandbox shares it.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import type { TestNamespace } from "../support/fleet-namespace.js";
import {
  APP,
  bindingOf,
  CONTAINER,
  echoOf,
  hold,
  override,
  replace,
  running,
  setImage,
  setToken,
  smallApp,
  V1,
  V2,
  workOf,
} from "../support/fleet-objects.js";
import { openFleet, type TestFleet } from "../support/fleet.js";

let fleet: TestFleet;
beforeAll(async () => void (fleet = await openFleet()));
afterAll(() => fleet.close());

async function deploy(objects: object[] = smallApp()) {
  const ns = await fleet.namespace();
  await ns.apply(objects);
  await ns.settled();
  const { metadata, spec } = await ns.get("Deployment", APP);
  return { ns, approved: replace("/spec/template", spec.template), generation: metadata.generation as number };
}

const echoes = (ns: TestNamespace, resourceTemplateGeneration: number, more = {}) =>
  expect.poll(() => echoOf(ns)).toMatchObject({ health: "Healthy", resourceTemplateGeneration, ...more });

/** What `kubectl rollout status` and Argo CD compare first. */
async function isObserved(ns: TestNamespace) {
  const { metadata, status } = await ns.get("Deployment", APP);
  return status.observedGeneration >= metadata.generation;
}

/** Scales the template, and waits for its status to count the pods. That status is then newer than all before. */
async function scale(ns: TestNamespace, replicas: number) {
  await ns.patch("Deployment", APP, { spec: { replicas } });
  await expect.poll(async () => (await ns.get("Deployment", APP)).status.availableReplicas).toBe(replicas);
}

describe("an override that replaces the pod template", () => {
  test("starts no pod when it comes, under a write, or when it goes once both are equal", async () => {
    const { ns, approved } = await deploy();
    const witness = ns.witness();
    await ns.apply([hold([approved]), ...smallApp({ image: V2 })]);
    await ns.settled();
    expect(running(ns)).toEqual([V1, V1]);

    await ns.apply([...smallApp(), hold([approved, setToken(1000)])]);
    await echoes(ns, 1000);
    await ns.remove("OverridePolicy", "hold");
    await echoes(ns, (await ns.get("Deployment", APP)).metadata.generation);
    await ns.settled();
    expect(witness.report().member1).toMatchObject({ started: [], removed: [] });
  });

  test("gives its own template to new replicas and, with no target cluster, to a cluster that joins", async () => {
    const { ns, approved } = await deploy();
    const witness = ns.witness();
    await ns.apply([hold([approved]), ...smallApp({ image: V2, replicas: 3, clusters: ["member1", "member2"] })]);
    await expect.poll(() => [running(ns), running(ns, "member2")]).toEqual([Array(3).fill(V1), Array(3).fill(V1)]);
    const { member1, member2 } = witness.report();
    expect([...member1!.started, ...member2!.started].map(({ image }) => image)).toEqual(Array(4).fill(V1));
  });

  test("is stopped, scaling included, by an earlier override that cannot apply", async () => {
    const { ns, approved } = await deploy();
    await ns.apply([hold([approved]), override("broken", [replace(`${CONTAINER}/env/0/value`, "eu")])]);
    // One write both scales and breaks the override, so the failure is about the new size.
    const [, deployment] = smallApp({ replicas: 3 });
    delete deployment.spec.template.spec.containers[0].env;
    await ns.apply(deployment);
    await expect.poll(async () => (await bindingOf(ns)).spec.clusters).toMatchObject([{ replicas: 3 }]);
    await expect.poll(async () => (await ns.list("Event")).map(({ reason }) => reason)).toContain("SyncWorkFailed");
    expect((await workOf(ns)).spec.workload.manifests[0].spec.replicas).toBe(2);

    await ns.remove("OverridePolicy", "broken");
    await expect.poll(() => running(ns)).toEqual([V1, V1, V1]);
  });

  test("makes a held write look finished, with or without a high token", async () => {
    const { ns, approved } = await deploy();
    await ns.apply([hold([approved]), ...smallApp({ image: V2 })]);
    await expect.poll(() => isObserved(ns)).toBe(true);

    await ns.apply(hold([approved, setToken(1_000_000_001)]));
    await echoes(ns, 1_000_000_001);
    await ns.apply(smallApp({ image: `${V2}-next` }));
    await expect.poll(() => isObserved(ns)).toBe(true);
    expect(running(ns)).toEqual([V1, V1]);
  });
});

test("an override holds a ConfigMap's data, cluster by cluster", async () => {
  const settings = (colour: string) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "settings" },
    data: { colour },
  });
  const [policy, deployment] = smallApp({ replicas: 1, clusters: ["member1", "member2"], propagateDeps: true });
  deployment.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "settings" } }];
  const { ns } = await deploy([settings("blue"), policy, deployment]);
  const inMember = async (member: string) =>
    (await fleet.memberRequest(member, "GET", pathOf("ConfigMap", ns.name, "settings"))).body;

  const held = hold([replace("/data", { colour: "blue" })]);
  held.spec.resourceSelectors = [{ apiVersion: "v1", kind: "ConfigMap", name: "settings" }];
  held.spec.overrideRules[0].targetCluster = { clusterNames: ["member1"] };
  // The label is not held, and so tells when the write has arrived.
  await ns.apply([held, { ...settings("green"), metadata: { name: "settings", labels: { write: "second" } } }]);
  for (const [member, colour] of [
    ["member1", "blue"],
    ["member2", "green"],
  ] as const) {
    await expect.poll(() => inMember(member)).toMatchObject({ metadata: { labels: { write: "second" } } });
    expect((await inMember(member)).data).toEqual({ colour });
  }
});

describe("the template's observed generation", () => {
  test("stays behind a write and a scaling while an override pins the generation, and follows the pin", async () => {
    const { ns, approved, generation } = await deploy();
    await expect.poll(() => isObserved(ns)).toBe(true);
    await ns.apply([hold([approved, setToken(generation)]), ...smallApp({ image: V2 })]);
    await scale(ns, 3);
    await echoes(ns, generation, { availableReplicas: 3 });
    expect(await isObserved(ns)).toBe(false);

    await ns.apply(hold([approved, setToken(generation + 2)]));
    await expect.poll(() => isObserved(ns)).toBe(true);
    expect(running(ns)).toEqual([V1, V1, V1]);
  });

  test("stays behind while members echo negative tokens, which restart nothing, until the real one is back", async () => {
    const { ns, approved, generation } = await deploy();
    const withToken = (token: number, ...more: object[]) =>
      hold([approved, ...more, setToken(0)], {
        annotationsOverrider: [{ operator: "add", value: { "resourcetemplate.karmada.io/generation": `${token}` } }],
      });
    const witness = ns.witness();
    await ns.apply(withToken(-1_000_000_001));
    await echoes(ns, -1_000_000_001);
    await ns.apply([...smallApp({ image: V2 }), withToken(-1_000_000_002)]);
    await echoes(ns, -1_000_000_002);
    expect(witness.report().member1).toMatchObject({ started: [], removed: [] });

    await ns.apply(withToken(-1_000_000_003, setImage(V2)));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    await scale(ns, 3);
    expect(await isObserved(ns)).toBe(false);

    await ns.apply(hold([approved, setImage(V2), setToken(generation + 2)]));
    await expect.poll(() => isObserved(ns)).toBe(true);
    expect(witness.report().member1!.started).toHaveLength(3);
  });
});

test("a write gives its manager the fields that it changes, until that entry is removed", async () => {
  const { ns } = await deploy();
  const path = pathOf("Deployment", ns.name, APP);
  const write = async (manager: string, op: string, at: string, value?: unknown): Promise<any[]> =>
    bodyOf(await fleet.request("PATCH", `${path}?fieldManager=${manager}`, [{ op, path: at, value }])).metadata
      .managedFields;
  const image = "/spec/template/spec/containers/0/image";
  const ours = (entries: any[]) =>
    Object.fromEntries(
      entries
        .filter(({ manager }) => manager.startsWith("by-"))
        .map(({ manager, fieldsV1 }) => [manager, Object.keys(fieldsV1["f:spec"])]),
    );

  const [before, first] = [Date.now(), await write("by-helm", "replace", image, V2)];
  const { time, operation } = first.find(({ manager }) => manager === "by-helm");
  expect(operation).toBe("Update");
  expect(Date.parse(time)).toBeGreaterThan(before - 1000);
  expect(ours(await write("by-hpa", "replace", "/spec/replicas", 3))).toEqual({
    "by-helm": ["f:template"],
    "by-hpa": ["f:replicas"],
  });
  await write("by-nobody", "replace", image, V2);
  expect(ours(await write("by-hand", "replace", image, V1))).toEqual({
    "by-hpa": ["f:replicas"],
    "by-hand": ["f:template"],
  });

  const { managedFields } = (await ns.get("Deployment", APP)).metadata;
  const rest = managedFields.filter(({ manager }: any) => manager !== "by-hand");
  expect(ours(await write("by-hand", "replace", "/metadata/managedFields", rest))).toEqual({
    "by-hpa": ["f:replicas"],
  });
});
