// The behaviour of Karmada that the bot's design rests on. Passing on both proves that the sandbox shares it.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pathOf } from "../support/fleet-api.js";
import {
  add,
  APP,
  bindingOf,
  CONTAINER,
  echoOf,
  imageIn,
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
import { probeApp } from "../support/probe-app.js";

const TOKEN = 9_000_000_000_001;
let fleet: TestFleet;
beforeAll(async () => void (fleet = await openFleet()));
afterAll(() => fleet.close());

async function deploy(objects: object[] = smallApp()) {
  const ns = await fleet.namespace();
  await ns.apply(objects);
  await ns.settled();
  return ns;
}

const placed = (binding: any) =>
  Object.fromEntries((binding?.spec.clusters ?? []).map((c: any) => [c.name, c.replicas]));

describe("health", () => {
  test("Healthy is reported while an old pod still serves and a new one is not ready", async () => {
    const ns = await deploy(smallApp({ replicas: 1 }));
    await ns.apply(override("release", [setImage(`${V2}-missing`), setToken(TOKEN)]));
    await expect
      .poll(() => echoOf(ns))
      .toMatchObject({
        health: "Healthy",
        resourceTemplateGeneration: TOKEN,
        replicas: 2,
        updatedReplicas: 1,
        availableReplicas: 1,
      });
  });

  test("a replace of a field that is absent fails the whole override", async () => {
    const ns = await deploy();
    await ns.apply(override("release", [replace("/spec/paused", false), setImage(V2)]));
    await expect.poll(async () => (await ns.list("Event")).map(({ reason }) => reason)).toContain("SyncWorkFailed");
    expect(imageIn(await workOf(ns))).toBe(V1);
  });

  test("an override that cannot apply leaves the binding healthy, and only an event tells", async () => {
    const ns = await deploy();
    await ns.apply(override("release", [replace("/spec/template/spec/containers/7/image", V2)]));
    const events = `${pathOf("Event", ns.name)}?fieldSelector=reason=SyncWorkFailed,involvedObject.name=${APP}`;
    await expect.poll(async () => (await fleet.request("GET", events)).body.items).not.toEqual([]);
    const { status } = await bindingOf(ns);
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: "FullyApplied", status: "True" }));
    expect(status.aggregatedStatus).toMatchObject([{ applied: true, health: "Healthy" }]);
    expect(imageIn(await workOf(ns))).toBe(V1);
  });

  test("a frozen member stays Ready and Healthy, and catches up once thawed", async ({ skip, onTestFinished }) => {
    skip(!fleet.canFreeze, "MEMBER_PIDS is not set");
    const ns = await deploy(smallApp({ clusters: ["member1", "member3"] }));
    fleet.freeze("member3");
    onTestFinished(() => fleet.thaw("member3"));
    await ns.apply(smallApp({ clusters: ["member1", "member3"], image: V2 }));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);

    const work = await workOf(ns, APP, "member3");
    expect(imageIn(work)).toBe(V2);
    expect(work.status.manifestStatuses).toMatchObject([{ health: "Healthy", status: { readyReplicas: 2 } }]);
    expect((await ns.get("Cluster", "member3")).status.conditions).toContainEqual(
      expect.objectContaining({ type: "Ready", status: "True" }),
    );
    fleet.thaw("member3");
    await expect.poll(() => running(ns, "member3")).toEqual([V2, V2]);
  });

  test("the reason for a failure is behind the cluster proxy, not in the binding", async () => {
    const ns = await fleet.namespace();
    await ns.apply(smallApp({ replicas: 1, image: `${V1}-missing` }));
    const pods = `${pathOf("Cluster", undefined, "member1")}/proxy${pathOf("Pod", ns.name)}?labelSelector=app=${APP}`;
    await expect
      .poll(async () => (await fleet.request("GET", pods)).body.items)
      .toMatchObject([
        { status: { phase: "Pending", containerStatuses: [{ state: { waiting: { reason: "ImagePullBackOff" } } }] } },
      ]);
    expect(JSON.stringify(await bindingOf(ns))).not.toContain("ImagePullBackOff");
  });
});

describe("placement", () => {
  function broadPolicy(priority: number) {
    const [policy] = smallApp({ name: "broad" });
    return {
      ...policy,
      spec: { priority, resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment" }], placement: {} },
    };
  }

  test("a broad policy keeps a Deployment that came before its own policy", async () => {
    const [policy, deployment] = smallApp({ replicas: 1 });
    const ns = await deploy([broadPolicy(0), deployment]);
    await ns.apply({ ...policy, spec: { ...policy.spec, priority: 2147483647 } });
    await ns.patch("Deployment", APP, { spec: { replicas: 2 } });
    await ns.settled();
    expect(placed(await bindingOf(ns))).toEqual({ member1: 2, member2: 2, member3: 2 });
  });

  test.for([
    [0, APP],
    [1, "broad"],
  ] as const)("beside a broad policy of priority %i, the claim goes to %s", async ([priority, winner]) => {
    const ns = await deploy([broadPolicy(priority), ...smallApp({ replicas: 1 })]);
    expect((await ns.get("Deployment", APP)).metadata).toMatchObject({
      generation: 2,
      annotations: { "propagationpolicy.karmada.io/name": winner },
      labels: { "propagationpolicy.karmada.io/permanent-id": expect.any(String) },
    });
  });

  test("no replicas and resource requests are scheduled nowhere, whatever an override says", async () => {
    const ns = await deploy([override("grow", [replace("/spec/replicas", 1)]), ...smallApp({ replicas: 0 })]);
    expect(placed(await bindingOf(ns))).toEqual({});
    expect(await ns.list("Work")).toEqual([]);
  });

  test("deleting the policy leaves the pods, and deleting the workload removes them", async () => {
    const ns = await deploy();
    await ns.remove("PropagationPolicy", APP);
    await expect.poll(() => ns.get("PropagationPolicy", APP)).toBeUndefined();
    await expect.poll(async () => (await ns.get("Deployment", APP)).metadata.labels).toEqual({ app: APP });
    expect(placed(await bindingOf(ns))).toEqual({ member1: 2 });
    expect(running(ns)).toEqual([V1, V1]);
    await ns.remove("Deployment", APP);
    await expect.poll(() => ns.list("Work")).toEqual([]);
    await expect.poll(() => running(ns)).toEqual([]);
  });

  test("divided replicas are in the binding, and scaling down drops a cluster", async () => {
    const ns = await deploy(probeApp());
    expect(placed(await bindingOf(ns))).toEqual({ member1: 2, member2: 2, member3: 2 });
    await ns.patch("Deployment", APP, { spec: { replicas: 2 } });
    await ns.settled();
    expect(Object.values(placed(await bindingOf(ns)))).toEqual([1, 1]);
  });

  test("a spread constraint picks that many clusters", async () => {
    const [policy, deployment] = smallApp({ replicas: 1 });
    policy.spec.placement = { spreadConstraints: [{ spreadByField: "cluster", maxGroups: 1 }] };
    expect(Object.values(placed(await bindingOf(await deploy([policy, deployment]))))).toEqual([1]);
  });

  test("a paused Deployment runs no pod until an override unpauses it", async () => {
    const [policy, deployment] = smallApp({ replicas: 1 });
    Object.assign(policy.spec, { priority: 2147483647 }).placement.clusterTolerations = [{ operator: "Exists" }];
    deployment.spec.paused = true;
    const inert = override("start", []);
    delete inert.spec.overrideRules;
    const ns = await deploy([policy, inert, deployment]);
    expect(await echoOf(ns)).toEqual({
      health: "Unhealthy",
      generation: 1,
      observedGeneration: 1,
      resourceTemplateGeneration: 2,
    });
    expect((await fleet.memberRequest("member1", "GET", pathOf("ReplicaSet", ns.name))).body.items).toEqual([]);

    const witness = ns.witness();
    await ns.apply(override("start", [add("/spec/paused", false), add("/spec/replicas", 2), setImage(V2)]));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    expect(witness.report().member1!.started).toHaveLength(2);
  });
});

describe("overrides", () => {
  const informer = { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] };

  test("an override by name does not reach a copy", async () => {
    const ns = await deploy([
      override("mirror", informer),
      ...smallApp({ replicas: 1 }),
      ...smallApp({ replicas: 1, name: "copy" }),
    ]);
    expect(running(ns)).toEqual(["mirror.example/shop/http-probe:v1", V1]);
  });

  test("cluster policies go first, then broad ones, then by name, but the Work lists them by name alone", async () => {
    const ns = await fleet.namespace();
    const [broad, clusterWide] = [
      override("z-broad", [setImage("broad:1")]),
      override(ns.name, [setImage("cluster:1")]),
    ];
    delete broad.spec.resourceSelectors[0].name;
    clusterWide.kind = "ClusterOverridePolicy";
    clusterWide.spec.resourceSelectors[0].namespace = ns.name;
    await ns.apply([
      override("b-release", [setImage(V2)]),
      override("a-mirror", informer),
      broad,
      clusterWide,
      ...smallApp(),
    ]);
    await expect.poll(() => running(ns)).toEqual([V2, V2]);

    const { metadata } = await workOf(ns);
    const listed = (key: string) =>
      JSON.parse(metadata.annotations[`policy.karmada.io/${key}`]).map((item: any) => item.policyName);
    expect(listed("applied-cluster-overrides")).toEqual([ns.name]);
    expect(listed("applied-overrides")).toEqual(["a-mirror", "b-release", "z-broad"]);
    const id = "resourcebinding.karmada.io/permanent-id";
    expect(metadata.labels[id]).toBe((await bindingOf(ns)).metadata.labels[id]);
  });

  test("a template that an override supplies is defaulted in the member as a dry run shows", async () => {
    const ns = await deploy(smallApp({ replicas: 1 }));
    const [, deployment] = smallApp({ image: "registry.example/shop/http-probe" });
    const { body } = await fleet.request("PUT", `${pathOf("Deployment", ns.name, APP)}?dryRun=All`, deployment);
    expect(body.spec.template.spec.containers[0]).toMatchObject({
      imagePullPolicy: "Always",
      ports: [{ protocol: "TCP" }],
      readinessProbe: { periodSeconds: 10, httpGet: { scheme: "HTTP" } },
    });
    expect((await ns.get("Deployment", APP)).metadata.generation).toBe(2);

    await ns.apply(override("release", [replace("/spec/template", deployment.spec.template), setToken(TOKEN)]));
    await expect.poll(() => echoOf(ns)).toMatchObject({ resourceTemplateGeneration: TOKEN });
    const inMember = await fleet.memberRequest("member1", "GET", pathOf("Deployment", ns.name, APP));
    expect(inMember.body.spec.template).toEqual(body.spec.template);
  });

  test("an appended variable is doubled, and pods restart, once the template has it too", async () => {
    const extra = { name: "EXTRA", value: "1" };
    const [policy, deployment] = smallApp({ replicas: 1 });
    const ns = await deploy([override("release", [add(`${CONTAINER}/env/-`, extra)]), policy, deployment]);
    const witness = ns.witness();
    deployment.spec.template.spec.containers[0].env.push(extra);
    await ns.apply(deployment);
    await ns.settled();
    expect(witness.report().member1!.started.map(({ spec }) => spec.containers[0].env.slice(1))).toEqual([
      [extra, extra],
    ]);
  });

  test("with retain-replicas a replica override is ignored", async () => {
    const [policy, deployment] = smallApp();
    deployment.metadata.labels["resourcetemplate.karmada.io/retain-replicas"] = "true";
    const ns = await deploy([policy, deployment]);
    await ns.apply(override("grow", [replace("/spec/replicas", 5), setToken(TOKEN)]));
    await expect
      .poll(() => echoOf(ns))
      .toMatchObject({ health: "Healthy", resourceTemplateGeneration: TOKEN, replicas: 2 });
  });

  test.for([
    [2, 4, 2],
    [0, 2, 0],
    [3, 2, 0],
  ] as const)("scaling from %i to %i with a new template starts %i old pods", async ([from, to, old]) => {
    const ns = await deploy(smallApp({ replicas: 3 }));
    await ns.apply(override("size", [replace("/spec/replicas", from), setToken(TOKEN)]));
    await expect.poll(() => echoOf(ns)).toMatchObject({ health: "Healthy", resourceTemplateGeneration: TOKEN });
    await expect.poll(() => running(ns)).toEqual(Array(from).fill(V1));
    const witness = ns.witness();
    await ns.apply(override("size", [replace("/spec/replicas", to), setImage(V2)]));
    await expect.poll(() => running(ns)).toEqual(Array(to).fill(V2));
    expect(witness.report().member1!.started.filter(({ image }) => image === V1)).toHaveLength(old);
  });
});

describe("a token in the overridden generation", () => {
  test("is echoed with no restart, but not for a spec that the member rejects", async () => {
    const ns = await deploy();
    const witness = ns.witness();
    await ns.apply(override("release", [setToken(TOKEN)]));
    await expect.poll(() => echoOf(ns)).toMatchObject({ health: "Healthy", resourceTemplateGeneration: TOKEN });

    await ns.apply(override("release", [setToken(TOKEN + 1), replace("/spec/replicas", -1)]));
    await expect
      .poll(async () => (await workOf(ns)).status.conditions)
      .toContainEqual(expect.objectContaining({ type: "Applied", status: "False" }));
    expect(await echoOf(ns)).toMatchObject({ health: "Healthy", resourceTemplateGeneration: TOKEN });
    expect(witness.report().member1).toMatchObject({ started: [], removed: [] });
  });

  test("proves an undo before the policy is deleted, though the Work goes on listing the policy", async () => {
    const ns = await deploy();
    const witness = ns.witness();
    await ns.apply(override("release", [setImage(V2), setToken(TOKEN)]));
    await expect.poll(() => running(ns)).toEqual([V2, V2]);
    await ns.apply(override("release", [setToken(TOKEN + 1)]));
    await expect.poll(() => echoOf(ns)).toMatchObject({ resourceTemplateGeneration: TOKEN + 1 });
    await ns.remove("OverridePolicy", "release");
    await expect.poll(() => echoOf(ns)).toMatchObject({ resourceTemplateGeneration: 2 });
    await expect.poll(() => running(ns)).toEqual([V1, V1]);
    expect(witness.report().member1).toMatchObject({ fewestReady: 2, mostPods: 3 });
    expect((await workOf(ns)).metadata.annotations["policy.karmada.io/applied-overrides"]).toContain("release");
  });

  test("gives way to the real generation when the template takes the release, with no restart", async () => {
    const ns = await deploy([override("release", [setImage(V2), setToken(TOKEN)]), ...smallApp()]);
    const witness = ns.witness();
    await ns.apply([...smallApp({ image: V2 }), override("release", [setImage(V2)])]);
    const { generation } = (await ns.get("Deployment", APP)).metadata;
    await expect.poll(() => echoOf(ns)).toMatchObject({ health: "Healthy", resourceTemplateGeneration: generation });
    await ns.remove("OverridePolicy", "release");
    await ns.settled();
    expect(witness.report().member1).toMatchObject({ started: [], removed: [] });
  });
});

describe("dependencies", () => {
  const envFrom = [{ configMapRef: { name: "settings" } }];

  test("follow templates, never overrides, and a suspended copy carries them with no pod", async () => {
    const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } };
    const [policy, base] = smallApp({ replicas: 1, propagateDeps: true });
    const ns = await deploy([settings, policy, base]);
    const inMember = async () =>
      (await fleet.memberRequest("member1", "GET", pathOf("ConfigMap", ns.name, "settings"))).status;
    const requiredBy = async () =>
      (await ns.get("ResourceBinding", "settings-configmap"))?.spec.requiredBy?.map((b: any) => b.name);
    await ns.apply(override("release", [add(`${CONTAINER}/envFrom`, envFrom), setToken(TOKEN)]));
    await expect.poll(() => echoOf(ns)).toMatchObject({ resourceTemplateGeneration: TOKEN });
    expect(await inMember()).toBe(404);

    const [carrierPolicy, carrier] = smallApp({ name: "carrier", propagateDeps: true });
    carrierPolicy.spec.suspension = { dispatching: true };
    carrier.spec.template.spec.containers[0].envFrom = envFrom;
    await ns.apply([carrierPolicy, carrier]);
    await expect.poll(inMember).toBe(200);
    expect(await echoOf(ns, "carrier")).toEqual({ health: undefined });
    expect(ns.pods("member1").filter(({ labels }) => labels.app === "carrier")).toEqual([]);

    await ns.remove("Deployment", "carrier");
    await expect.poll(inMember, { message: "it goes with the copy, though the base uses it" }).toBe(404);
    expect((await ns.get("ResourceBinding", "settings-configmap"))?.spec).not.toHaveProperty("requiredBy");

    await ns.apply(carrier);
    await expect.poll(inMember).toBe(200);
    base.spec.template.spec.containers[0].envFrom = envFrom;
    await ns.apply(base);
    await expect.poll(requiredBy).toContain(`${APP}-deployment`);
    await ns.remove("Deployment", "carrier");
    await expect.poll(requiredBy).toEqual([`${APP}-deployment`]);
    expect(await inMember()).toBe(200);
  });
});

describe("a late writer", () => {
  test.for(["OverridePolicy", "Deployment"] as const)("cannot change or revive a newer %s", async (kind) => {
    const ns = await fleet.namespace();
    const object = kind === "Deployment" ? smallApp()[1] : override(APP, [setImage(V2)]);
    const path = pathOf(kind, ns.name, APP);
    const status = async (method: string, body?: unknown) => (await fleet.request(method, path, body)).status;
    await ns.apply(object);
    const stale = await ns.get(kind, APP);
    const { uid, resourceVersion } = stale.metadata;
    expect((await fleet.request("POST", pathOf(kind, ns.name), object)).body.reason).toBe("AlreadyExists");

    await ns.patch(kind, APP, { metadata: { labels: { edited: "yes" } } });
    expect(await status("PUT", stale)).toBe(409);
    expect(await status("PATCH", [{ op: "test", path: "/metadata/resourceVersion", value: resourceVersion }])).toBe(
      422,
    );
    expect(await status("DELETE", { preconditions: { uid, resourceVersion } })).toBe(409);
    expect(await status("DELETE", { preconditions: { uid } })).toBe(200);
    expect(await status("PUT", { ...stale, metadata: { ...stale.metadata, uid: undefined } })).toBe(404);
    expect(await status("PUT", stale)).toBe(404);

    await ns.apply(object);
    expect(await status("PUT", stale)).toBe(409);
    expect(await status("DELETE", { preconditions: { uid } })).toBe(409);
  });
});
