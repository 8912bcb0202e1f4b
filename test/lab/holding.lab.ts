// How Helm and kubectl behave towards a template that an override holds. No bot runs here.
import { describe, expect, it } from "vitest";
import { configMap } from "../commands/support.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import { APP, CONTAINER, echoOf, hold, replace, setImage, setToken, smallApp, V2 } from "../support/fleet-objects.js";
import { openWorld } from "../support/world.js";
import { helmUpgrade, rolloutStatus } from "./pipeline.js";

async function install(objects: object[] = smallApp()) {
  const world = await openWorld({ objects: [], noBot: true });
  await helmUpgrade(world, objects);
  await world.ns.settled();
  const { metadata, spec } = await world.ns.get("Deployment", APP);
  return { ...world, approved: replace("/spec/template", spec.template), generation: metadata.generation as number };
}

describe("`kubectl rollout status`", () => {
  it("succeeds for a `helm upgrade` that is held and has started no pod", async () => {
    const world = await install();
    const witness = world.ns.witness();
    await world.ns.apply(hold([world.approved]));
    await helmUpgrade(world, smallApp({ image: V2 }));
    await rolloutStatus(world).succeeds();
    expect(witness.report().member1).toMatchObject({ started: [], removed: [] });
  });

  it("waits from the write, through a pinned generation and a negative token, until the real one is back", async () => {
    const world = await install();
    const { ns, approved } = world;
    await ns.apply(hold([approved, setToken(world.generation)]));
    await helmUpgrade(world, smallApp({ image: V2 }));
    const status = rolloutStatus(world);
    await status.waits();

    const annotationsOverrider = [{ operator: "add", value: { "resourcetemplate.karmada.io/generation": "-7" } }];
    await ns.apply(hold([approved, setImage(V2), setToken(0)], { annotationsOverrider }));
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
    await expect.poll(() => echoOf(ns)).toMatchObject({ resourceTemplateGeneration: -7, replicas: 2 });
    await status.waits();

    await ns.apply(hold([approved, setImage(V2)]));
    await status.succeeds();
  });
});

describe("a ConfigMap that held pods name, and that Helm renames", () => {
  function reading(name: string) {
    const [policy, deployment] = smallApp({ replicas: 1, propagateDeps: true });
    deployment.spec.template.spec.containers[0].envFrom = [{ configMapRef: { name } }];
    return [configMap(name, { colour: name }), policy, deployment];
  }

  async function openHeld(keeper?: object) {
    const world = await install(reading("old"));
    const { fleet, ns } = world;
    const inMember = async (name: string) =>
      (await fleet.memberRequest("member1", "GET", pathOf("ConfigMap", ns.name, name))).status;
    await expect.poll(() => inMember("old")).toBe(200);
    await ns.apply(hold([world.approved]));
    if (keeper) {
      const [policy] = smallApp({ name: "keep" });
      Object.assign(policy.spec, keeper, { resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap", name: "old" }] });
      await ns.apply(policy);
    }
    await expect
      .poll(async () => (await ns.get("ResourceBinding", "old-configmap")).spec)
      .toMatchObject(
        keeper ? { ...keeper, clusters: [{ name: "member1" }] } : { requiredBy: [{ name: `${APP}-deployment` }] },
      );
    return {
      ns,
      inMember,
      rename: async () => {
        await helmUpgrade(world, reading("new"));
        await expect.poll(() => inMember("new")).toBe(200);
        await expect.poll(async () => (await ns.get("ResourceBinding", "old-configmap"))?.spec.requiredBy).toBeFalsy();
        expect(ns.pods("member1")).toMatchObject([
          { spec: { containers: [{ envFrom: [{ configMapRef: { name: "old" } }] }] } },
        ]);
      },
    };
  }

  it("leaves the members", async () => {
    const { rename, inMember } = await openHeld();
    await rename();
    await expect.poll(() => inMember("old")).toBe(404);
  });

  it("stays with a finalizer and a policy of its own, until the finalizer goes", async () => {
    const { ns, rename, inMember } = await openHeld({});
    await ns.patch("ConfigMap", "old", { metadata: { finalizers: ["shop.example/keep"] } });
    await rename();
    await ns.settled();
    expect((await ns.get("ConfigMap", "old")).metadata.deletionTimestamp).toBeDefined();
    expect((await ns.get("ResourceBinding", "old-configmap")).metadata.deletionTimestamp).toBeUndefined();
    expect(await inMember("old")).toBe(200);

    await ns.patch("ConfigMap", "old", { metadata: { finalizers: null } });
    await expect.poll(() => inMember("old")).toBe(404);
  });

  it("stays as an orphan with `preserveResourcesOnDeletion`", async () => {
    const { ns, rename, inMember } = await openHeld({ preserveResourcesOnDeletion: true });
    await rename();
    const carried = async () => (await ns.list("Work")).map(({ spec }) => spec.workload.manifests[0].metadata.name);
    await expect.poll(carried).not.toContain("old");
    expect(await ns.get("ConfigMap", "old")).toBeUndefined();
    expect(await inMember("old")).toBe(200);
  });
});

describe("Helm 4", () => {
  it("meets a conflict on a field that someone else wrote, until that manager's entry is removed", async () => {
    const world = await install();
    const patch = async (path: string, value: unknown) => {
      const url = `${pathOf("Deployment", world.ns.name, APP)}?fieldManager=someone`;
      return bodyOf(await world.fleet.request("PATCH", url, [{ op: "replace", path, value }]));
    };
    const upgrade = () => helmUpgrade(world, smallApp({ image: `${V2}-next` }));
    const { managedFields } = (await patch(`${CONTAINER}/image`, V2)).metadata;
    await expect(upgrade()).rejects.toThrow(/conflict with "someone"/);

    const others = managedFields.filter(({ manager }: any) => manager !== "someone");
    await patch("/metadata/managedFields", others);
    await upgrade();
    await expect.poll(() => world.pods("member1")).toEqual({ "v2-next": 2 });
  });

  it("times out with `--wait` on a Deployment that has rolled out", async () => {
    const world = await install();
    await rolloutStatus(world).succeeds();
    await expect(helmUpgrade(world, smallApp(), "--wait", "--timeout", "5s")).rejects.toThrow(
      /ReplicaSet not Available/,
    );
  });
});
