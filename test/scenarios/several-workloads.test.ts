// One release, one card and one undo for several workloads.
import { expect, it } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { pathOf } from "../support/fleet-api.js";
import { everywhere } from "../support/guard.js";
import { at, shop, watchReads, WEB_AND_WORKER, type Shop } from "../support/shop.js";
import { yamlOf } from "../lab/pipeline.js";
import type { World } from "../support/world.js";

async function openShop(given: Shop = {}, config = {}) {
  const world = await openFastWorld({
    objects: shop(given),
    config: { ...WEB_AND_WORKER, ...config },
    files: { "shop.yaml": "" },
  });
  return { world, reads: await watchReads(world) };
}

const tagsInKarmada = ({ ns }: World) =>
  Promise.all(
    ["web", "worker"].map(async (name) =>
      (await ns.get("Deployment", name)).spec.template.spec.containers[0].image.split(":").at(-1),
    ),
  );

it("takes a tag through canary, wave and finalize in workloads of different placement, and rolls all of it back", async () => {
  const { world, reads } = await openShop({ workerClusters: ["member1", "member2"] });
  const witness = world.ns.witness();
  const fleetAt = (tag: string) => [at(`${tag} calm`), at(`${tag} calm`), { [`web ${tag} calm`]: 2 }];

  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  expect(reads.running()).toEqual([
    { ...at("v1 calm"), "web v2 calm": 1, "worker v2 calm": 1 },
    ...fleetAt("v1").slice(1),
  ]);
  expect(await world.shows(/\*worker\* +1 new, 2 old/)).toMatch(/image `v1` → `v2` \(web, worker\)/);
  expect(await world.ask("status")).toMatch(/3 `v1`, 2 `v2`.*member1/);

  await world.type("wave member2,member3 50");
  await expect.poll(() => reads.running()[1]).toEqual({ "web v1 calm": 1, "web v2 calm": 1, "worker v2 calm": 1 });
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect(world.cards()).toHaveLength(1);
  expect(reads.running()).toEqual(fleetAt("v2"));
  expect(await tagsInKarmada(world)).toEqual(["v2", "v2"]);

  await world.type("rollback");
  await world.ends("rolled back");
  expect(reads.running()).toEqual(fleetAt("v1"));
  expect(await tagsInKarmada(world)).toEqual(["v1", "v1"]);
  expect(Object.values(witness.report()).map(({ fewestReady }) => fewestReady)).toEqual([3, 3, 2]);
  expect((await world.audit()).filter(({ text }) => /changed the pod template/.test(text))).toEqual([]);
});

it("undoes every workload when one fails, names that one, and writes nothing for one that does not change", async () => {
  const { world, reads } = await openShop({}, { manifest: "shop.yaml" });
  await world.write("shop.yaml", yamlOf(shop({ tag: "v2", workerTag: "missing" }).slice(-2)));
  await world.type("rolling member1 --deadline 8s");
  expect(await world.ends("failed and was undone")).toMatch(/member1 failed.*worker: ImagePullBackOff/);
  expect(reads.running()).toEqual(everywhere(at("v1 calm")));

  const before = (await world.audit()).length;
  await world.write("shop.yaml", yamlOf(shop({ workerTag: "v3" }).slice(-2)));
  await world.type("canary any");
  await world.shows(/Unchanged: web/);
  await world.offered(/Finalize/);
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect(reads.running()).toEqual(everywhere({ "web v1 calm": 2, "worker v3 calm": 1 }));
  const writes = (await world.audit()).slice(before).filter(({ kind }) => kind === "write");
  expect(new Set(writes.map(({ text }) => /\((\w+)\)/.exec(text)?.[1]))).toEqual(new Set(["worker"]));
  expect(await world.ask("canary member1 --tag v4")).toMatch(/runs several images.*Which one is meant/);
});

it("ships a manifest's ConfigMap without a guard: one start for each pod, and the old content on abort and rollback", async () => {
  const { world, reads } = await openShop({}, { manifest: "shop.yaml" });
  const inKarmada = async () => (await world.ns.get("ConfigMap", "settings")).data.mode;
  await world.write("shop.yaml", yamlOf(shop({ mode: "wild" }).filter(({ kind }) => kind === "ConfigMap")));

  await world.type("canary member1");
  await world.offered(/Promote member1/);
  await world.shows(/ConfigMap settings: mode `calm` → `wild` \(web, worker\)/);
  expect(reads.running()[0]).toEqual({ ...at("v1 calm"), "web v1 wild": 1, "worker v1 wild": 1 });
  await world.type("abort");
  await world.ends("aborted");
  await expect.poll(reads.objects).toEqual(["ConfigMap/settings"]);

  await world.write("shop.yaml", yamlOf(shop({ mode: "brisk" }).filter(({ kind }) => kind === "ConfigMap")));
  await world.type("rolling all --wait 0");
  await world.click(/Finalize/);
  await world.ends("finalized");
  expect(reads.running()).toEqual(everywhere(at("v1 brisk")));
  expect(await inKarmada()).toBe("brisk");
  await expect
    .poll(
      async () =>
        (await world.fleet.memberRequest("member1", "GET", pathOf("ConfigMap", world.ns.name, "settings"))).body.data,
    )
    .toEqual({ mode: "brisk" });
  expect(reads.started()).toEqual({ "web v1 wild": 1, "worker v1 wild": 1, "web v1 brisk": 6, "worker v1 brisk": 3 });

  await world.type("rollback");
  await world.ends("rolled back");
  expect(reads.running()).toEqual(everywhere(at("v1 calm")));
  expect(await inKarmada()).toBe("calm");

  // The next release goes back to the ConfigMap itself, and nothing of the bot's is left.
  await world.type("rolling all --tag v2 --wait 0");
  await world.click(/Finalize/);
  await world.ends("finalized");
  await expect.poll(reads.objects).toEqual(["ConfigMap/settings"]);
  await expect
    .poll(
      async () => (await world.ns.list("PropagationPolicy")).length + (await world.ns.list("OverridePolicy")).length,
    )
    .toBe(2);
  expect(reads.running()).toEqual(everywhere(at("v2 calm")));
  reads.expectSound();
});
