// What can go wrong between the writes of several workloads.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { yamlOf } from "../lab/pipeline.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, notice, openGuarded } from "../support/guard.js";
import { end } from "../support/programs.js";
import { at, shop, watchReads, WEB_AND_WORKER } from "../support/shop.js";
import type { World } from "../support/world.js";
import {
  holdNext,
  isWrite,
  openFastWorld,
  recordWrites,
  runCli,
  startProcess,
  type KarmadaRequest,
} from "./support.js";

const writesWorker = (request: KarmadaRequest) => isWrite(request) && request.path.endsWith("/deployments/worker");

const createsConfigMap = (request: KarmadaRequest) => isWrite(request) && request.path.endsWith("/configmaps");

const tagsInKarmada = ({ ns }: World) =>
  Promise.all(
    ["web", "worker"].map(async (name) =>
      (await ns.get("Deployment", name)).spec.template.spec.containers[0].image.split(":").at(-1),
    ),
  );

async function halfFinalized() {
  const world = await openFastWorld({ objects: shop(), config: WEB_AND_WORKER });
  const reads = await watchReads(world);
  const allow = world.fleet.sandbox!.intercept((request) => (writesWorker(request) ? { status: 403 } : undefined));
  await world.type("rolling all --tag v2 --wait 0");
  await world.click(/Finalize/);
  await world.shows(/Karmada refused a write/);
  expect(await tagsInKarmada(world)).toEqual(["v2", "v1"]);
  return { world, reads, allow };
}

it("takes a half-written finalize for its own, and finishes it once Karmada allows", async () => {
  const { world, reads, allow } = await halfFinalized();
  allow();
  await world.click(/Resume/);
  await world.click(/Finalize/);
  await world.ends("finalized");
  expect(await tagsInKarmada(world)).toEqual(["v2", "v2"]);
  expect(reads.started()).toEqual({ "web v2 calm": 6, "worker v2 calm": 3 });
  expect(world.thread()).not.toContain("Someone else");
});

it("aborts a half-written finalize in every workload, while Karmada still refuses the one", async () => {
  const { world, reads } = await halfFinalized();
  await world.click(/Abort/);
  await world.ends("rolled back");
  expect(await tagsInKarmada(world)).toEqual(["v1", "v1"]);
  expect(reads.running()).toEqual(everywhere(at("v1 calm")));
});

it.for([
  [
    "the approval of the second guard",
    (request: KarmadaRequest) =>
      request.method === "PATCH" && /overridepolicies\/zzzzzz-worker-guard-\w{6}$/.test(request.path),
  ],
  ["the second template", writesWorker],
  ["the ConfigMap", (request: KarmadaRequest) => isWrite(request) && request.path.endsWith("/configmaps/settings")],
] as const)("finishes a guarded finalize after a kill at %s", async ([, matches]) => {
  const world = await openGuarded(
    { ...WEB_AND_WORKER, manifest: "shop.yaml" },
    { objects: shop(), noBot: true, files: { "shop.yaml": yamlOf(shop({ tag: "v2", mode: "wild" }).slice(2)) } },
  );
  const first = await startProcess(world.env);
  await notice(world, /is guarded/);
  const reads = await watchReads(world);
  await world.type("rolling all --wait 0");
  await world.offered(/Finalize/);
  const write = holdNext(world, matches);
  await world.type("finalize");
  await write.arrived;
  first.child.kill("SIGKILL");
  await first.exited;
  write.release({ reset: true });

  await world.runBot();
  await world.ends("finalized");
  expect(await tagsInKarmada(world)).toEqual(["v2", "v2"]);
  expect((await world.ns.get("ConfigMap", "settings")).data).toEqual({ mode: "wild" });
  expect(reads.started()).toEqual({ "web v2 wild": 6, "worker v2 wild": 3 });
  expect(await world.ask("status")).toContain("Guarded.");
  reads.expectSound();
});

it.for([
  ["a template", writesWorker],
  ["the ConfigMap", (request: KarmadaRequest) => isWrite(request) && request.path.endsWith("/configmaps/settings")],
] as const)("takes its own write-back for no release when Karmada refuses %s", async ([, matches]) => {
  const files = { "shop.yaml": yamlOf(shop({ tag: "v2", mode: "wild" }).slice(2)) };
  const world = await openGuarded(
    { ...WEB_AND_WORKER, manifest: "shop.yaml", autoStart: true },
    { objects: shop(), files },
  );
  world.fleet.sandbox!.intercept((request) => (matches(request) ? { status: 403 } : undefined));
  await world.type("rolling all --wait 0");
  await world.click(/Finalize/);
  await world.shows(/Karmada refused|: finalized/);
  await expect.poll(() => world.ask("status"), { interval: 600 }).toContain("It lacks the last release");
  expect(world.cards()).toHaveLength(1);
  expect(world.fleetPods()).toEqual(everywhere({ v2: 3 }));
});

it("makes the copy of a ConfigMap again after a conflict that left none", async () => {
  const files = { "shop.yaml": yamlOf(shop({ tag: "v2", mode: "wild" }).slice(2)) };
  const world = await openFastWorld({ objects: shop(), config: { ...WEB_AND_WORKER, manifest: "shop.yaml" }, files });
  const reads = await watchReads(world);
  const conflicts = [{ status: 409 }];
  world.fleet.sandbox!.intercept((request) => (createsConfigMap(request) ? conflicts.pop() : undefined));
  await world.type("rolling all --wait 0");
  await world.offered(/Finalize/);
  expect(conflicts).toEqual([]);
  expect(reads.running()).toEqual(everywhere(at("v2 wild")));
});

it("removes a copy of a ConfigMap that a dead worker made after its rollout, along with the next one", async () => {
  const manifest = (mode: string) => yamlOf(shop({ tag: "v2", mode }).slice(2));
  const world = await openFastWorld({
    objects: shop(),
    config: { ...WEB_AND_WORKER, manifest: "shop.yaml" },
    files: { "shop.yaml": manifest("wild") },
    noBot: true,
  });
  const copies = async () =>
    (await world.ns.list("ConfigMap")).filter(({ metadata }) => /-revision-/.test(metadata.name));
  const abortedCanary = async (meanwhile = async () => {}) => {
    await world.type("canary member1");
    await meanwhile();
    await world.offered(/Finalize/);
    await world.click(/Abort/);
    await world.ends("aborted");
    await expect.poll(copies).toEqual([]);
  };
  const [worker] = await Promise.all([startProcess(world.env, "worker"), world.runBot("slack")]);
  const write = holdNext(world, createsConfigMap);
  await abortedCanary(async () => {
    await write.arrived;
    await end(worker.child);
    await world.runBot("worker");
  });
  write.release();
  await expect.poll(copies).toHaveLength(1);

  writeFileSync(join(dirname(world.env.ROLLOUT_CONFIG!), "shop.yaml"), manifest("tame"));
  await abortedCanary(() => expect.poll(() => world.cards()).toHaveLength(2));
});

it("aborts several workloads from the command line, and finds them again after Redis is lost", async () => {
  const world = await openFastWorld({ objects: shop(), config: WEB_AND_WORKER });
  const reads = await watchReads(world);
  await world.type("wave member1,member2 50 --tag v2");
  await world.offered(/Finalize/);
  await world.redis.flushall();
  await world.shows(/Redis lost this rollout/);
  await world.bot.stop();

  const cli = runCli({ KUBECONFIG: world.fleet.kubeconfig }, "abort", "--app", APP);
  expect(await cli.exited, cli.output()).toBe(0);
  expect(reads.running()).toEqual(everywhere(at("v1 calm")));
  await world.runBot();
  await expect.poll(world.leftovers).toEqual([]);
});

it("keeps apart workloads whose names are the same once shortened", async () => {
  const prefix = "a-helm-release-with-a-rather-long-name-and-chart";
  const objects = JSON.parse(JSON.stringify(shop()).replace(/"(web|worker)"/g, `"${prefix}-$1"`));
  const world = await openFastWorld({
    objects,
    config: { workloads: ["web", "worker"].map((name) => `deployment/${prefix}-${name}`) },
  });
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  expect(world.pods("member1")).toEqual({ v1: 3, v2: 2 });
  await world.type("abort");
  await world.ends("aborted");
});

it("refuses a release that no policy could hold, before any write", async () => {
  const large = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "settings" },
    data: { blob: randomBytes(200_000).toString("base64") },
  };
  const world = await openFastWorld({
    objects: shop(),
    config: { ...WEB_AND_WORKER, manifest: "shop.yaml" },
    files: { "shop.yaml": yamlOf([large]) },
  });
  const writes = recordWrites(world);
  expect(await world.ask("canary member1")).toMatch(
    /take \d+ KiB compressed, and a policy in Karmada can hold 200 KiB/,
  );
  expect(writes).toEqual([]);
});
