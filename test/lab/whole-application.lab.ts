// A Helm chart of two Deployments, a CronJob and a ConfigMap, with a migration, from staging to production.
import { resolve } from "node:path";
import { expect, it } from "vitest";
import { textOf } from "../../src/sandbox/slack/read.js";
import { openFastWorld } from "../faults/support.js";
import { jobFile } from "../support/before.js";
import { pathOf } from "../support/fleet-api.js";
import { openFollower } from "../support/follows.js";
import { everywhere, notice, notices } from "../support/guard.js";
import { reportPod } from "../support/incident.js";
import { shop, shopImage, watchReads } from "../support/shop.js";
import { DEPLOYER, MEMBERS, OTHER_CHANNEL, type World } from "../support/world.js";
import { runJobs } from "../workloads/jobs.js";
import { run } from "./pipeline.js";

const WORKLOADS = ["deployment/web", "deployment/worker", "cronjob/report"];

const helm = (site: Parameters<typeof run>[0], values: string) =>
  run(site, "helm", "upgrade", "--install", "shop", resolve("test/lab/shop-chart"), "--set", values);

/** The tag that each member's CronJob has. */
const cronJobTags = ({ fleet, ns }: World) =>
  Promise.all(
    MEMBERS.map(async (member) => {
      const { body } = await fleet.memberRequest(member, "GET", `/apis/batch/v1/namespaces/${ns.name}/cronjobs/report`);
      return body.spec?.jobTemplate.spec.template.spec.containers[0].image.split(":").at(-1);
    }),
  );

it("goes from `helm upgrade` in staging to finalized in production with one click", async () => {
  const common = {
    workloads: WORKLOADS,
    guard: true,
    before: [{ name: "migrate", job: "migrate.yaml" }],
    steps: ["canary member1 --wait 3s", "wave all 50,100 --wait 0", "finalize"],
  };
  const world = await openFollower({
    objects: [],
    stagingObjects: [],
    noBot: true,
    config: common,
    staging: { ...common, autoStart: true },
    files: { "migrate.yaml": jobFile("migrate", {}, "registry.example/shop/app") },
  });
  const staging = { ...world, ns: world.stagingNs };
  await Promise.all([helm(staging, "tag=v1"), helm(world, "environment=production,mode=steady")]);
  await Promise.all([staging.ns.settled(), world.ns.settled()]);
  const [inStaging, inProduction] = [await watchReads(staging), await watchReads(world)];
  const migrations = [await runJobs(staging, "Job", () => "Complete"), await runJobs(world, "Job", () => "Complete")];
  await world.runBot();
  await notice(world, /is guarded/);
  await expect.poll(() => world.slack.messages(OTHER_CHANNEL).map(textOf).join()).toContain("is guarded");

  await helm(staging, "tag=v2,mode=brisk");
  const offer = await expect
    .poll(() => notices(world, /staging has finalized/).length, { timeout: 180_000 })
    .toBe(1)
    .then(() => notice(world, /staging has finalized/));
  expect(inStaging.running()).toEqual(everywhere({ "web v2 brisk": 2, "worker v2 undefined": 1 }));
  expect([await cronJobTags(staging), await cronJobTags(world)]).toEqual([
    ["v2", "v2", "v2"],
    ["v1", "v1", "v1"],
  ]);

  await world.slack.click(DEPLOYER, offer, /Start/);
  await world.shows(/: soaking\n/);
  expect(await cronJobTags(world)).toEqual(["v1", "v1", "v1"]);
  await world.ends("finalized");
  expect(world.cards()).toHaveLength(1);
  expect(inProduction.running()).toEqual(everywhere({ "web v2 steady": 2, "worker v2 undefined": 1 }));
  expect(new Set(MEMBERS.flatMap((member) => world.ns.pods(member).map(({ env }) => env.ENVIRONMENT)))).toEqual(
    new Set(["production"]),
  );
  expect(await cronJobTags(world)).toEqual(["v2", "v2", "v2"]);
  expect(migrations.map((runs) => runs.map(({ image }) => image))).toEqual([[shopImage("v2")], [shopImage("v2")]]);
  expect(migrations[1]![0]!.pods).toEqual({ v1: 3 });

  // Helm can still write what the bot has written, and then has nothing new.
  await helm(world, "environment=production,mode=steady,tag=v2");
  await run(world, "kubectl", "rollout", "status", "deployment/web", "--timeout=60s");
  expect(notices(world, /holds a new revision/)).toEqual([]);
  inStaging.expectSound();
  inProduction.expectSound();
}, 420_000);

it("stops a bad ConfigMap at one canary pod, and `helm rollback` then changes nothing", async () => {
  const config = {
    workloads: WORKLOADS,
    guard: true,
    autoStart: true,
    steps: ["canary member1 --wait 10m", "finalize"],
  };
  const world = await openFastWorld({ objects: [], noBot: true, config });
  await helm(world, "mode=calm");
  await world.ns.settled();
  await world.runBot();
  await notice(world, /is guarded/);
  const reads = await watchReads(world);

  await helm(world, "mode=bad");
  await world.shows(/: soaking\n[^]*`calm` → `bad`[^]*Unchanged: worker, report/);
  // As its node would: the program cannot start with these settings.
  const [canary] = world.ns.pods("member1").filter(({ labels }) => labels["rollout-bot/copy"]);
  await reportPod(world, "member1", canary!.name, false, {
    restartCount: 3,
    state: { waiting: { reason: "CrashLoopBackOff" } },
  });
  expect(await world.ends("failed and was undone")).toContain("web: CrashLoopBackOff");

  await run(world, "helm", "rollback", "shop");
  await expect.poll(() => world.ask("status"), { interval: 600 }).toContain("Guarded.");
  await expect.poll(() => reads.objects().length).toBe(1);
  expect(reads.started()).toEqual({ "web v1 bad": 1 });
  expect(reads.running()).toEqual(everywhere({ "web v1 calm": 2, "worker v1 undefined": 1 }));
  reads.expectSound();
});

it("splits a StatefulSet beside a Deployment, and has a DaemonSet wait for promotion", async () => {
  const objects = shop();
  const [policy, worker] = [objects[1], objects.at(-1)];
  const { selector, template } = worker.spec;
  const agent = JSON.parse(
    JSON.stringify({ ...worker, kind: "DaemonSet", spec: { selector, template } }).replaceAll('"worker"', '"agent"'),
  );
  Object.assign(worker, { kind: "StatefulSet", spec: { selector, template, replicas: 2 } });
  policy.spec.resourceSelectors = [worker, agent].map(({ apiVersion, kind, metadata }) => ({
    apiVersion,
    kind,
    name: metadata.name,
  }));
  const world = await openFastWorld({
    objects: [],
    noBot: true,
    config: { guard: true, workloads: ["daemonset/agent", "statefulset/worker", "deployment/web"] },
  });
  await world.ns.apply([...objects, agent]);
  const all = (mode: string) => ({ [`agent v1 ${mode}`]: 1, [`worker v1 ${mode}`]: 2, [`web v1 ${mode}`]: 2 });
  await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 5 }));
  const reads = await watchReads(world);
  await world.runBot();
  await notice(world, /is guarded/);

  await world.ns.patch("ConfigMap", "settings", { data: { mode: "wild" } });
  await world.slack.click(DEPLOYER, await notice(world, /holds a new revision/), /Start/);
  await world.offered(/Promote member1/);
  expect(reads.running()[0]).toEqual({ ...all("calm"), "worker v1 calm": 1, "worker v1 wild": 1, "web v1 wild": 1 });
  await world.click(/Promote member1/);
  await world.offered(/Promote member2/);
  expect(reads.running()).toEqual([all("wild"), all("calm"), all("calm")]);
  await world.click(/Abort/);
  await world.ends("aborted");
  expect(reads.running()).toEqual(everywhere(all("calm")));
  const inMember = await world.fleet.memberRequest("member1", "GET", pathOf("ConfigMap", world.ns.name, "settings"));
  expect(inMember.body.data).toEqual({ mode: "calm" });
  reads.expectSound();
});
