// Under a guard, the ConfigMaps that the pods read are part of the revision, and what they name stays in the members.
import { expect, it } from "vitest";
import { pathOf } from "../support/fleet-api.js";
import { APP, replace } from "../support/fleet-objects.js";
import { everywhere, notice, notices, openGuarded } from "../support/guard.js";
import { runCli } from "../faults/support.js";
import { at, shop, watchReads, WEB_AND_WORKER, type Shop } from "../support/shop.js";
import { textOf } from "../../src/sandbox/slack/read.js";
import { MEMBERS, type World } from "../support/world.js";

async function openShop(given: Shop = {}, more: object[] = []) {
  const world = await openGuarded(WEB_AND_WORKER, { objects: [...more, ...shop(given)] });
  return { world, reads: await watchReads(world) };
}

async function restartStablePod({ fleet, ns }: World) {
  const pod = ns.pods("member1").find(({ labels }) => labels.app === "web" && !labels["rollout-bot/copy"])!;
  await fleet.memberRequest("member1", "DELETE", pathOf("Pod", ns.name, pod.name));
  await expect.poll(() => ns.pods("member1").map(({ name }) => name)).not.toContain(pod.name);
}

async function ship(world: World, command = "rolling all --wait 0") {
  const before = world.card()?.ts;
  await world.type(command);
  await expect.poll(() => world.card()?.ts).not.toBe(before);
  await world.click(/Finalize/);
  await world.ends("finalized");
}

const unguard = ({ fleet, ns }: World) =>
  runCli({ KUBECONFIG: fleet.kubeconfig }, "unguard", "--app", APP, "--namespace", ns.name, "--yes");

it("holds a ConfigMap's change as a release, which only new pods read, and which abort and rollback take back", async () => {
  const { world, reads } = await openShop();
  await world.ns.patch("ConfigMap", "settings", {
    data: { mode: "wild", "app.ini": "retries = 3\npassword = hunter2 hunter3" },
  });
  const offer = textOf(await notice(world, /holds a new revision/));
  expect(offer).toMatch(/ConfigMap settings: mode \(web, worker\) `calm` → `wild`/);
  expect(offer).toContain("retries = 3 ⏎ password = [hidden]");

  await world.type("canary member1");
  await world.offered(/Promote member1/);
  // A later write joins no revision that was started.
  await world.ns.patch("ConfigMap", "settings", { data: { mode: "later" } });
  await notice(world, /`later`/);
  await restartStablePod(world);
  await expect.poll(() => reads.running()[0]).toEqual({ ...at("v1 calm"), "web v1 wild": 1, "worker v1 wild": 1 });
  await world.type("abort");
  await world.ends("aborted");
  await expect.poll(reads.objects).toEqual(["ConfigMap/settings"]);

  await ship(world);
  expect(reads.running()).toEqual(everywhere(at("v1 later")));
  expect(reads.started()).toEqual({
    "web v1 calm": 1,
    "web v1 wild": 1,
    "worker v1 wild": 1,
    "web v1 later": 6,
    "worker v1 later": 3,
  });
  expect(await world.ask("status")).toContain("Guarded.");

  await world.type("rollback");
  await world.ends("rolled back");
  expect(reads.running()).toEqual(everywhere(at("v1 calm")));
  expect(await world.ask("status")).toContain("It was rejected");
  expect(JSON.stringify([await world.audit(), notices(world, /./), world.cards()])).not.toContain("hunter");
  reads.expectSound();
});

it("keeps a renamed and pruned ConfigMap and Secret for as long as a pod names them, and no longer", async () => {
  const { world, reads } = await openShop({ configMap: "settings-a", secret: "keys-a" });
  await world.ns.apply(shop({ configMap: "settings-b", secret: "keys-b", mode: "wild" }));
  await world.ns.remove("ConfigMap", "settings-a");
  await world.ns.remove("Secret", "keys-a");
  expect(textOf(await notice(world, /holds a new revision/))).toMatch(
    /ConfigMap settings-b: mode \(web, worker\) `calm` → `wild`/,
  );
  await world.type("canary member1");
  await world.offered(/Promote member1/);

  // Git moves on again while the canary runs.
  await world.ns.apply(shop({ configMap: "settings-c", secret: "keys-c", mode: "brisk" }));
  await world.ns.remove("ConfigMap", "settings-b");
  await world.ns.remove("Secret", "keys-b");
  await notice(world, /`brisk`/);
  await restartStablePod(world);
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect(reads.running()).toEqual(everywhere(at("v1 wild")));
  await expect.poll(() => world.ns.get("Secret", "keys-a")).toBeUndefined();

  await ship(world);
  await expect
    .poll(async () => (await world.ns.list("Secret")).map(({ metadata }) => metadata.name))
    .toEqual(["keys-c"]);
  expect(
    JSON.stringify(await Promise.all([world.ns.list("OverridePolicy"), world.ns.list("PropagationPolicy")])),
  ).not.toContain(btoa("of keys-c"));

  const cli = unguard(world);
  await world.bot.stop();
  expect(await cli.exited, cli.output()).toBe(0);
  expect(cli.output()).toContain("will be replaced");
  await expect.poll(reads.objects).toEqual(["ConfigMap/settings-c", "Secret/keys-c"]);
  expect((await world.ns.get("Secret", "keys-c")).metadata.finalizers ?? []).toEqual([]);
  expect(await world.ns.list("OverridePolicy")).toEqual([]);
  expect(reads.running()).toEqual(everywhere(at("v1 brisk")));
  reads.expectSound();
});

it("ships the whole of a large ConfigMap that is written before the workloads that name it", async () => {
  const { world, reads } = await openShop();
  const objects = shop({ configMap: "settings-b", mode: "wild" });
  objects.find(({ kind }) => kind === "ConfigMap").data.filler = "x".repeat(20_000);
  await world.ns.apply(objects);
  expect(textOf(await notice(world, /holds a new revision/))).toMatch(/ConfigMap settings-b: filler/);
  await ship(world);
  expect(reads.running()).toEqual(everywhere(at("v1 wild")));
  reads.expectSound();
});

it("sends a Secret only where its readers run, and lets `unguard` ship a held ConfigMap with its template", async () => {
  const objects = shop({ workerClusters: ["member1"] });
  objects.at(-1).spec.template.spec.containers[0].envFrom.push({ secretRef: { name: "ledger" } });
  const world = await openGuarded(WEB_AND_WORKER, {
    objects: [{ apiVersion: "v1", kind: "Secret", metadata: { name: "ledger" } }, ...objects],
  });
  await world.ns.apply(shop({ tag: "v2", mode: "wild", workerClusters: ["member1"] }));
  await notice(world, /holds a new revision/);
  const secrets = () =>
    Promise.all(
      MEMBERS.map(
        async (member) =>
          (await world.fleet.memberRequest(member, "GET", pathOf("Secret", world.ns.name, "ledger"))).status,
      ),
    );
  expect(await secrets()).toEqual([200, 404, 404]);

  await world.bot.stop();
  const cli = unguard(world);
  expect(await cli.exited, cli.output()).toBe(0);
  await world.ns.settled();
  const reads = await watchReads(world);
  await expect.poll(reads.running).toEqual([at("v2 wild"), { "web v2 wild": 2 }, { "web v2 wild": 2 }]);
  await expect
    .poll(async () => (await world.ns.list("PropagationPolicy")).map(({ metadata }) => metadata.name as string).sort())
    .toEqual(["web", "worker"]);
});

it("gives a copy the user's own overrides of the ConfigMap, and writes a typed release back to every workload", async () => {
  const local = {
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { name: "local" },
    spec: {
      resourceSelectors: [{ apiVersion: "v1", kind: "ConfigMap", name: "settings" }],
      overrideRules: [
        { targetCluster: { clusterNames: ["member2"] }, overriders: { plaintext: [replace("/data/mode", "local")] } },
      ],
    },
  };
  const { world, reads } = await openShop({}, [local]);
  await world.ns.patch("ConfigMap", "settings", { data: { mode: "wild" } });
  await notice(world, /holds a new revision/);
  await ship(world);
  expect(reads.running()).toEqual([at("v1 wild"), at("v1 local"), at("v1 wild")]);

  await ship(world, "rolling all --tag v2 --wait 0");
  expect(reads.running()).toEqual([at("v2 wild"), at("v2 local"), at("v2 wild")]);
  for (const name of ["web", "worker"]) {
    const [container] = (await world.ns.get("Deployment", name)).spec.template.spec.containers;
    expect(container).toMatchObject({
      image: expect.stringMatching(/v2$/),
      envFrom: [{ configMapRef: { name: "settings" } }],
    });
  }
  expect(await world.ask("status")).toContain("Guarded.");
  expect(notices(world, /holds a new revision/)).toHaveLength(1);
  reads.expectSound();
});
