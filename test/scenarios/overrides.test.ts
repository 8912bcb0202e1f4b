// What was tested is what ships, among the user's own policies.
import { describe, expect, it } from "vitest";
import { dump } from "js-yaml";
import { add, APP, CONTAINER, override, setImage, V1 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { started } from "../support/witness.js";
import { MEMBERS, openWorld, type World } from "../support/world.js";

const informer = { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] };
const region = [add(`${CONTAINER}/env/-`, { name: "REGION", value: "eu" })];

describe("a user's overrides", () => {
  it("reach canary, promoted and final pods alike, and finalize restarts none", async () => {
    const world = await openWorld({
      objects: [override("mirror", informer), override("region", region), ...probeApp()],
    });
    const newPods = () => world.ns.pods("member1").filter(({ image }) => image.endsWith(":v2"));

    await world.type("canary member1 --tag v2 --env ROLLOUT_LABEL=v2");
    await world.offered(/Promote member1/);
    const [canary] = newPods();
    expect(canary).toMatchObject({
      image: "mirror.example/shop/http-probe:v2",
      env: { ROLLOUT_LABEL: "v2", REGION: "eu" },
    });
    expect(canary!.spec.containers[0].env).toHaveLength(2);
    expect(Object.keys(canary!.labels).sort()).toEqual(["app", "pod-template-hash", "rollout-bot/copy"]);

    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await expect.poll(() => newPods().map(({ spec }) => spec)).toEqual([canary!.spec, canary!.spec]);

    const witness = world.ns.witness();
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    await world.ns.settled();
    expect(started(witness)).toEqual([0, 2, 2]);
    expect(world.ns.pods("member2")[0]).toMatchObject({
      image: "registry.example/shop/http-probe:v2",
      env: { ROLLOUT_LABEL: "v2" },
    });
  });

  it("are applied in Karmada's order, which is not the order of their names", async () => {
    const broad = override("z-broad", [add(`${CONTAINER}/env/-`, { name: "FIRST", value: "broad" })]);
    delete broad.spec.resourceSelectors[0].name;
    const named = override("a-named", [add(`${CONTAINER}/env/-`, { name: "SECOND", value: "named" })]);
    const world = await openWorld({ objects: [broad, named, ...probeApp()] });

    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    const names = world.ns.pods("member1").map(({ env }) => Object.keys(env).join());
    expect(names).toEqual(Array(3).fill("ROLLOUT_LABEL,FIRST,SECOND"));
  });

  it("are followed when they change in mid-rollout", async () => {
    const world = await openWorld();
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);

    await world.ns.apply(override("mirror", informer));
    await expect
      .poll(() => world.pods("member1", ({ image }) => image))
      .toEqual({ "mirror.example/shop/http-probe:v2": 2 });
  });

  it("refuse a release that they would mask, and nothing is written", async () => {
    const world = await openWorld({ objects: [override("pin", [setImage(V1)]), ...probeApp()] });

    expect(await world.ask("canary member2 --tag v2")).toMatch(
      /In member1, OverridePolicy pin sets image itself, which masks the release/,
    );
    expect([world.cards(), await world.leftovers()]).toEqual([[], []]);
  });

  it("set the count that a wave divides", async () => {
    const world = await openWorld({ objects: probeApp() });
    await world.ns.apply(override("bigger", [add("/spec/replicas", 4)]));
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 4 });

    await world.type("wave member1 25,100 --tag v2");
    await world.offered(/to 100%/);
    expect(world.pods("member1")).toEqual({ v1: 3, v2: 1 });
    await world.click(/Abort/);
    await world.ends("aborted");
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 4 });
  });
});

describe("a broad PropagationPolicy of high priority", () => {
  it("does not take the canary to other clusters", async () => {
    const [deployment, service, policy] = probeApp({ scheduling: "Duplicated", replicas: 2 });
    policy.spec.priority = 1000;
    policy.spec.resourceSelectors = [
      { apiVersion: "apps/v1", kind: "Deployment" },
      { apiVersion: "v1", kind: "Service" },
    ];
    const world = await openWorld({ objects: [policy, deployment, service] });
    const witness = world.ns.witness();

    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    expect(started(witness)).toEqual([1, 0, 0]);
    await world.click(/Abort/);
    await world.ends("aborted");
    expect(started(witness)).toEqual([1, 0, 0]);
  });
});

describe("a ConfigMap that only the release names", () => {
  const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings-v2" }, data: { level: "2" } };

  function worldWithRelease() {
    const [release] = probeApp();
    release.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "settings-v2" } }];
    return openWorld({
      objects: [configMap, ...probeApp({ propagateDeps: true })],
      config: { manifest: "app.yaml" },
      files: { "app.yaml": dump(release) },
    });
  }
  const pathIn = (world: World) => `/api/v1/namespaces/${world.ns.name}/configmaps/settings-v2`;
  const uids = (world: World) =>
    Promise.all(
      MEMBERS.map(async (member) => (await world.fleet.memberRequest(member, "GET", pathIn(world))).body.metadata?.uid),
    );

  it("arrives before the pods of a rolling update and stays through finalize", async () => {
    const world = await worldWithRelease();
    const witness = world.ns.witness();

    await world.type("rolling member1");
    await world.until(() => expect(started(witness)[0]).toBeGreaterThan(0));
    const [first, ...others] = await uids(world);
    expect([typeof first, ...others]).toEqual(["string", undefined, undefined]);

    await world.offered(/Promote member2/);
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    await world.ns.settled();
    expect(await uids(world)).toEqual([first, expect.any(String), expect.any(String)]);
    expect(started(witness)).toEqual([2, 2, 2]);
  });

  it("leaves with an abort", async () => {
    const world = await worldWithRelease();
    await world.type("canary member1");
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await world.click(/Abort/);

    await world.ends("aborted");
    await expect.poll(() => uids(world)).toEqual([undefined, undefined, undefined]);
  });
});

describe("a manifest", () => {
  it("is defaulted before it is tested, so that finalize restarts nothing", async () => {
    const [release] = probeApp({ image: "registry.example/shop/http-probe:latest" });
    const world = await openWorld({ config: { manifest: "app.yaml" }, files: { "app.yaml": dump(release) } });

    await world.type("rolling all --wait 0");
    await world.offered(/Finalize/);
    const witness = world.ns.witness();
    await world.click(/Finalize/);
    await world.ends("finalized");
    await world.ns.settled();
    expect(started(witness)).toEqual([0, 0, 0]);
    const { metadata, spec } = await world.ns.get("Deployment", APP);
    expect(spec.template.spec.containers[0].imagePullPolicy).toBe("Always");
    expect(metadata.annotations["kubernetes.io/change-cause"]).toMatch(
      /^rollout-bot \w{6}, finalized by U0DEPLOYER: image \S+:latest/,
    );
  });
});
