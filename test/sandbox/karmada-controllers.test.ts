import { describe, expect, onTestFinished, test } from "vitest";
import { pathOf } from "../support/fleet-api.js";
import {
  APP,
  bindingOf,
  echoOf,
  imageIn,
  override,
  running,
  setImage,
  setToken,
  smallApp,
  V1,
  V2,
  workOf,
} from "../support/fleet-objects.js";
import { openFleet } from "../support/fleet.js";

async function deploy(objects: object[], options?: Parameters<typeof openFleet>[0]) {
  const fleet = await openFleet(options);
  onTestFinished(() => fleet.close());
  const ns = await fleet.namespace();
  await ns.apply(objects);
  await ns.settled();
  return { fleet, sandbox: fleet.sandbox!, ns };
}

describe("races that real Karmada shows only sometimes", () => {
  test("a Work holds the new manifest beside the old Healthy", async () => {
    const { fleet, ns } = await deploy(smallApp());
    const { events } = await fleet.watch(`${pathOf("Work")}?watch=true`);
    await ns.apply(override("release", [setImage(V2), setToken(1e9)]));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    expect(events.find(({ object }) => imageIn(object) === V2).object.status.manifestStatuses).toMatchObject([
      { health: "Healthy", status: { resourceTemplateGeneration: 2, updatedReplicas: 2 } },
    ]);
  });

  test("a policy that is deleted before its echo leaves the member on the release", async () => {
    const { fleet, sandbox, ns } = await deploy(smallApp(), { lagMs: 150 });
    const { events } = await fleet.watch(`${pathOf("Work")}?watch=true`);
    // Holding the echo back decides the race.
    sandbox.freeze("member1");
    await ns.apply(override("release", [setImage(V2)]));
    await expect.poll(() => events.map(({ object }) => imageIn(object)), { interval: 5 }).toContain(V2);
    await ns.remove("OverridePolicy", "release");
    await ns.apply(smallApp({ name: "later", clusters: ["member2"] }));
    await expect.poll(() => workOf(ns, "later", "member2")).toBeDefined();
    sandbox.thaw("member1");
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    expect(imageIn(await workOf(ns))).toBe(V2);
  });
});

describe("clusters", () => {
  test("a frozen member holds up the proxy and the deletion of its Work", async () => {
    const { fleet, sandbox, ns } = await deploy(smallApp());
    sandbox.freeze("member1");
    const proxied = fleet.request("GET", `${pathOf("Cluster", undefined, "member1")}/proxy/version`);
    await ns.remove("Deployment", APP);
    await expect.poll(async () => (await workOf(ns)).metadata.deletionTimestamp).toBeDefined();
    expect(await Promise.race([proxied, Promise.resolve("hanging")])).toBe("hanging");
    expect(running(ns)).toEqual([V1, V1]);
    sandbox.thaw("member1");
    expect((await proxied).status).toBe(200);
    await expect.poll(() => workOf(ns)).toBeUndefined();
    await expect.poll(() => running(ns)).toEqual([]);
  });

  test("one that is not ready takes only placements that tolerate it, and runs them when it is back", async () => {
    const { sandbox, ns } = await deploy([]);
    sandbox.setReady("member1", false);
    const [policy, deployment] = smallApp({ name: "tolerant" });
    policy.spec.placement.clusterTolerations = [{ operator: "Exists" }];
    await ns.apply([...smallApp(), policy, deployment]);
    await expect.poll(() => workOf(ns, "tolerant")).toBeDefined();
    await expect.poll(async () => (await bindingOf(ns)).status?.conditions).toMatchObject([{ reason: "NoClusterFit" }]);
    expect(running(ns)).toEqual([]);
    sandbox.setReady("member1", true);
    await expect.poll(() => running(ns)).toHaveLength(4);
  });

  test("one that joins gets what selects its labels", async () => {
    const [policy, deployment] = smallApp();
    policy.spec.placement.clusterAffinity = { labelSelector: { matchLabels: { region: "eu" } } };
    const { sandbox, ns } = await deploy([policy, deployment]);
    sandbox.addCluster("paris", { region: "eu" });
    await expect
      .poll(async () => (await bindingOf(ns)).status.aggregatedStatus)
      .toMatchObject([{ clusterName: "paris", health: "Healthy", status: { readyReplicas: 2 } }]);
  });
});

describe("a member's Deployments", () => {
  test.for([
    [1, 0, 6, 7],
    [0, 2, 4, 6],
    ["25%", "25%", 5, 8],
    ["100%", 0, 6, 12],
  ] as const)("surge %s and unavailable %s keep 6 pods between %i ready and %i in all", async (row) => {
    const [maxSurge, maxUnavailable, fewestReady, mostPods] = row;
    const shape = { replicas: 6, maxSurge, maxUnavailable };
    const { ns } = await deploy(smallApp(shape));
    const witness = ns.witness();
    await ns.apply(smallApp({ ...shape, image: V2 }));
    await ns.settled();
    expect(witness.report().member1).toMatchObject({
      fewestReady,
      mostPods,
      started: { length: 6 },
      removed: { length: 6 },
    });
  });

  test("Recreate removes every old pod first", async () => {
    const [policy, deployment] = smallApp();
    deployment.spec.strategy = { type: "Recreate" };
    const { ns } = await deploy([policy, deployment]);
    const witness = ns.witness();
    await ns.apply(override("release", [setImage(V2)]));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    expect(witness.report().member1).toMatchObject({ fewestReady: 0, mostPods: 2 });
  });

  test("undoing a release that never started keeps the old pods", async () => {
    const { ns } = await deploy(smallApp());
    const witness = ns.witness();
    await ns.apply(smallApp({ image: `${V2}-missing` }));
    await expect.poll(() => ns.pods("member1").map(({ waiting }) => waiting)).toContain("ImagePullBackOff");
    await ns.apply(smallApp());
    await ns.settled();
    expect(witness.report().member1!.removed).toMatchObject([{ image: `${V2}-missing` }]);
  });

  test("a deleted pod is replaced", async () => {
    const { fleet, ns } = await deploy(smallApp());
    const witness = ns.witness();
    await fleet.memberRequest("member1", "DELETE", pathOf("Pod", ns.name, ns.pods("member1")[0]!.name));
    await expect.poll(() => witness.report().member1).toMatchObject({ fewestReady: 1, started: { length: 1 } });
    await ns.settled();
  });

  test("a crashing image can be confined to one member", async () => {
    const image = `${V2}-crash-only-member2`;
    const { ns } = await deploy(smallApp({ replicas: 1, image, clusters: ["member1", "member2"] }));
    await expect.poll(() => ns.pods("member2")).toMatchObject([{ ready: false, waiting: "CrashLoopBackOff" }]);
    expect(await echoOf(ns)).toMatchObject({ health: "Healthy" });
  });

  test("a pod waits for its ConfigMap", async () => {
    const { ns } = await deploy([]);
    const [policy, deployment] = smallApp({ replicas: 1, propagateDeps: true });
    deployment.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "settings" } }];
    await ns.apply([policy, deployment]);
    await expect.poll(() => ns.pods("member1")).toMatchObject([{ waiting: "CreateContainerConfigError" }]);
    await ns.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } });
    await ns.settled();
  });
});
