// Karmada's own machinery, which the stand-in does not have.
import { randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP, bindingOf, override, replace } from "../support/fleet-objects.js";
import { probeApp, sixEach } from "../support/probe-app.js";
import { started } from "../support/witness.js";
import type { World } from "../support/world.js";
import { openWorkload } from "../workloads/world.js";

const failover = (tolerationSeconds: number, more = {}) => ({
  propagateDeps: true,
  failover: { application: { decisionConditions: { tolerationSeconds }, purgeMode: "Gracefully", ...more } },
});
const placed = async (binding: Promise<any>) => (await binding).spec.clusters.map(({ name }: any) => name).sort();

async function setPolicy({ ns }: Pick<World, "ns">, spec: object, kind = "deployment") {
  await ns.patch("PropagationPolicy", APP, { spec });
  const arrived = Object.fromEntries(Object.entries(spec).map(([key, value]) => [key, value ?? undefined]));
  const keys = Object.keys(spec);
  await expect
    .poll(async () =>
      Object.fromEntries(
        Object.entries((await ns.get("ResourceBinding", `${APP}-${kind}`)).spec).filter(([key]) => keys.includes(key)),
      ),
    )
    .toMatchObject(JSON.parse(JSON.stringify(arrived)));
}

describe("under application failover", () => {
  it("a StatefulSet is not split by a partition, and one that was is put back before it is evicted", async () => {
    const world = await openWorkload("StatefulSet");
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await setPolicy(world, failover(10), "statefulset");
    expect(await world.ends("failed and was undone")).toContain("application failover would evict");
    expect(await world.ask("canary member1 --tag v3")).toMatch(/`failover.application`.*Use `rolling`/);
    expect(await placed(world.ns.get("ResourceBinding", `${APP}-statefulset`))).toEqual(["member1", "member2"]);
    expect(world.bothPods()).toEqual([{ v1: 4 }, { v1: 4 }]);
  });

  it("a release that never starts is undone in its first cluster, before Karmada evicts that", async () => {
    const world = await openFastWorld();
    await setPolicy(world, failover(10));
    const witness = world.ns.witness();
    await world.type("rolling all --tag missing");
    expect(await world.ends("failed and was undone")).toContain("member1 failed");
    expect(started(witness)).toEqual([1, 0, 0]);
    expect(await placed(bindingOf(world.ns))).toEqual(["member1", "member2", "member3"]);
  });

  it("an eviction that comes first stops the release, and the evicted cluster is not announced as undone", async () => {
    const world = await openFastWorld({ objects: sixEach({ replicas: 2 }) });
    await world.type("rolling all --tag v2 --wait 10m");
    await world.shows(/soaking/);
    const witness = world.ns.witness();
    // As Karmada's failover controller does. With `suppressDeletion` the eviction stays under way.
    const { spec } = await bindingOf(world.ns);
    await world.ns.patch("ResourceBinding", `${APP}-deployment`, {
      spec: {
        clusters: spec.clusters.filter(({ name }: any) => name !== "member1"),
        gracefulEvictionTasks: [
          {
            fromCluster: "member1",
            reason: "ApplicationFailure",
            producer: "test",
            purgeMode: "Gracefully",
            suppressDeletion: true,
          },
        ],
      },
    });
    const card = await world.shows(/ended, but not undone everywhere/);
    expect(card).toMatch(/member1 is not undone: Karmada is evicting/);
    expect(world.fleetPods()).toEqual([{ v2: 2 }, { v1: 2 }, { v1: 2 }]);
    expect(started(witness)).toEqual([0, 0, 0]);
    expect(await world.ask("status")).toMatch(/Being evicted.*member1/);

    const [, name, patch] = /patch resourcebinding\/(\S+) --type merge -p '(.*)'/.exec(card)!;
    await world.ns.patch("ResourceBinding", name, JSON.parse(patch));
    await expect.poll(() => world.pods("member1").v2).toBeUndefined();
  });
});

describe("a cluster whose dispatching is suspended", () => {
  const suspension = { dispatchingOnClusters: { clusterNames: ["member2"] } };

  it("gets no canary, asked for or queued", async () => {
    const world = await openFastWorld();
    const witness = world.ns.witness();
    await setPolicy(world, { suspension });
    await expect.poll(() => world.ask("plan canary all --tag v2")).toMatch(/in member2: .*suspends dispatching/);
    await world.type("canary member1 --tag v2");
    await world.click(/Finalize/);
    await world.shows(/Held by member2: .*suspends dispatching/);
    expect(started(witness)[1]).toBe(0);
  });

  it("holds an undo with the cause, which ends once that is lifted", async () => {
    const world = await openFastWorld();
    await world.type("rolling member2 --tag v2");
    await world.offered(/Finalize/);
    await setPolicy(world, { suspension });
    await world.ask("abort");
    await world.shows(/Held by member2: .*`spec.suspension`/);
    await world.ns.patch("PropagationPolicy", APP, { spec: { suspension: null } });
    await world.ends("aborted");
    expect(world.pods("member2")).toEqual({ v1: 2 });
  });
});

it("the canary workload gets what the user's overrides give the stable one, and no tool's marks", async () => {
  const [deployment, service, policy] = probeApp();
  deployment.metadata.labels = { app: APP, "shop.example/tier": "web", "app.kubernetes.io/instance": "shop" };
  deployment.metadata.annotations = {
    "shop.example/region": "none",
    "meta.helm.sh/release-name": "shop",
    config: '{"a":1}',
  };
  Object.assign(deployment.spec, { minReadySeconds: 0, progressDeadlineSeconds: 500 });
  const byLabel = override("by-label", {
    plaintext: [
      replace("/metadata/annotations/shop.example~1region", "eu"),
      replace("/metadata/annotations/meta.helm.sh~1release-name", "shop-eu"),
      replace("/metadata/labels/app.kubernetes.io~1instance", "shop-eu"),
      replace("/spec/strategy/rollingUpdate/maxSurge", 2),
    ],
  });
  byLabel.spec.resourceSelectors = [
    { apiVersion: "apps/v1", kind: "Deployment", labelSelector: { matchLabels: { app: APP } } },
  ];
  const byName = override("by-name", {
    labelsOverrider: [{ operator: "replace", value: { "shop.example/tier": "edge" } }],
    fieldOverrider: [
      { fieldPath: "/metadata/annotations/config", json: [{ subPath: "/a", operator: "replace", value: 2 }] },
    ],
    plaintext: [
      replace("/spec/progressDeadlineSeconds", 77),
      { operator: "add", path: "/spec/minReadySeconds", value: 1 },
    ],
  });
  const world = await openFastWorld({ objects: [byLabel, byName, deployment, service, policy] });
  await world.type("canary member1,member2 --tag v2");
  await world.offered(/Promote member1/);

  const inMember = async (member: string) => {
    const { items } = (await world.fleet.memberRequest(member, "GET", pathOf("Deployment", world.ns.name))).body;
    return items.find(({ metadata }: any) => metadata.name !== APP);
  };
  const canary = await inMember("member1");
  expect(canary).toMatchObject({
    metadata: {
      labels: { "shop.example/tier": "edge" },
      annotations: { "shop.example/region": "eu", config: '{"a":2}' },
    },
    spec: { progressDeadlineSeconds: 77, minReadySeconds: 1 },
  });
  expect((await inMember("member2")).spec.progressDeadlineSeconds).toBe(500);
  const inKarmada = await world.ns.get("Deployment", canary.metadata.name);
  for (const { metadata } of [canary, inKarmada]) {
    expect(metadata.labels["app.kubernetes.io/instance"] ?? "").toBe("");
    expect(metadata.annotations["meta.helm.sh/release-name"] ?? "").toBe("");
  }
});

it("a replacement that would outgrow the record's annotation is refused, and abort gets through", async () => {
  const objects = sixEach({ replicas: 1, clusters: ["member1"] });
  objects[0].spec.template.spec.containers[0].env.push({ name: "BULK", value: randomBytes(70_000).toString("base64") });
  const world = await openFastWorld({ objects });
  await world.type("rolling member1 --tag v2");
  await world.offered(/Finalize/);
  expect(await world.ask("rolling member1 --tag v3")).toMatch(/can hold 200 KiB.*End the open rollout first/);
  await world.type("abort");
  await world.ends("aborted");
  expect(world.pods("member1")).toEqual({ v1: 1 });
});

it("a wave's limits are no wider than the user's own after its roll, and end with the rollout", async () => {
  const world = await openFastWorld({ objects: sixEach({ replicas: 4, clusters: ["member1"], maxSurge: "25%" }) });
  await world.type("wave member1 50,100 --wait 0 --tag v2");
  const limits = async () => {
    const { body } = await world.fleet.memberRequest("member1", "GET", pathOf("Deployment", world.ns.name, APP));
    return body.spec.strategy.rollingUpdate;
  };
  await world.offered(/Finalize/);
  expect(await limits()).toEqual({ maxSurge: 1, maxUnavailable: 0 });
  await world.type("finalize");
  await world.ends("finalized");
  expect(await limits()).toEqual({ maxSurge: "25%", maxUnavailable: 0 });
});
