// The Jobs of `before`, judged by what the members were let run.
import { expect, it } from "vitest";
import { buttonsOf } from "../../src/sandbox/slack/index.js";
import { header } from "../../src/sandbox/karmada/objects.js";
import { jobFile, openWithJobs } from "../support/before.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { notice } from "../support/guard.js";
import { probeApp } from "../support/probe-app.js";
import { DEPLOYER } from "../support/world.js";

const NOT_REVERSED = "Undoing does not reverse what Job";
const small = probeApp({ replicas: 2, clusters: ["member1", "member2"] });

it("run in order with the release's image before each first pod, and not for a restart or a rollback", async () => {
  const mirror = { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] };
  const world = await openWithJobs(
    { migrate: "one", seed: "each" },
    {
      objects: [
        {
          ...header("OverridePolicy"),
          metadata: { name: "mirror" },
          spec: {
            resourceSelectors: [{ ...header("Deployment"), name: APP }],
            overrideRules: [{ targetCluster: { clusterNames: ["member2"] }, overriders: mirror }],
          },
        },
        {
          ...header("PropagationPolicy"),
          metadata: { name: "all-jobs" },
          spec: { priority: 100, resourceSelectors: [header("Job")], placement: {} },
        },
        ...small,
      ],
    },
  );
  const witness = world.ns.witness();
  const started = (member: string) => witness.report()[member]!.started.filter(({ labels }) => labels.app === APP);
  expect(await world.ask("plan rolling all --tag v2")).toMatch(
    /first Job migrate, in one cluster\n• first Job seed, in member1, member2/,
  );

  await world.type("canary member1 --tag v2");
  await world.shows("Waiting for Job migrate to complete in member1");
  await expect.poll(world.ran).toEqual(["migrate member1 v2"]);
  world.outcomes.migrate = "Complete";
  await expect.poll(world.ran).toEqual(["migrate member1 v2", "seed member1 v2"]);
  expect(started("member1")).toEqual([]);
  world.outcomes.seed = "Complete";
  await world.offered(/Finalize/);
  world.outcomes.seed = undefined;
  await world.click(/Finalize/);
  await expect
    .poll(() => world.runs[2])
    .toMatchObject({ image: "mirror.example/shop/http-probe:v2", args: ["member2"] });
  expect(started("member2")).toEqual([]);
  world.outcomes.seed = "Complete";
  expect(await world.ends("finalized")).toContain("Job seed: completed in member1, member2");
  expect(JSON.stringify(world.card())).toContain(`before this one? ${NOT_REVERSED}s migrate, seed did.`);
  await expect.poll(world.jobs).toEqual([]);

  await world.type("restart");
  await expect.poll(() => world.cards()).toHaveLength(2);
  await world.ends("finalized");
  expect(await world.ask("rollback")).toContain(NOT_REVERSED);
  expect(await world.ends("rolled back")).toContain(NOT_REVERSED);
  expect(world.ran()).toEqual(["migrate member1 v2", "seed member1 v2", "seed member2 v2"]);
});

it("runs again only for `retry` or a replacement, not when it fails or its member loses it, and abort stops it", async () => {
  const world = await openWithJobs({ migrate: "one" }, { objects: small, config: { onFailure: "pause" } });
  const witness = world.ns.witness();
  const started = () => witness.report().member1!.started;
  // Only a real member has a Job's pods.
  const isReal = !world.fleet.sandbox;
  world.outcomes.migrate = "Failed";

  await world.type("canary member1 --tag v2");
  const failure = await world.shows("Job migrate did not succeed in member1: the Job failed (BackoffLimitExceeded)");
  expect(failure.includes("container migrate ended in Error with exit code 3 (no such table)")).toBe(isReal);
  expect(buttonsOf(world.card())).toEqual(["Retry", "Show logs", "Abort"]);
  expect(await world.ask("resume")).toContain("Use `retry` to run it again");
  expect([world.ran(), started().length]).toEqual([["migrate member1 v2"], Number(isReal)]);

  world.outcomes.migrate = "Complete";
  await world.click(/Retry/);
  await world.offered(/Promote member1/);
  world.outcomes.migrate = undefined;
  const question = await world.answerTo(DEPLOYER, () => world.type("canary member1 --tag v3"));
  await world.slack.click(DEPLOYER, question, /Replace/);
  await expect.poll(world.ran).toEqual(["migrate member1 v2", "migrate member1 v2", "migrate member1 v3"]);

  const { name } = world.runs[2]!;
  const work = async () =>
    (await world.ns.list("Work")).find(({ spec }) => spec.workload.manifests[0].metadata.name === name);
  await expect
    .poll(async () => (await work()).status.conditions)
    .toContainEqual(expect.objectContaining({ reason: "SuspendDispatching" }));
  const path = pathOf("Job", world.ns.name, name);
  await world.fleet.memberRequest("member1", "DELETE", path, { propagationPolicy: "Background" });
  if (isReal) await world.shows("did not succeed in member1: its pod is gone from the cluster");
  else await world.ns.remove("Job", name);
  await world.offered(/Retry/);
  expect(world.runs).toHaveLength(3);

  await world.click(/Retry/);
  await expect.poll(() => world.runs).toHaveLength(4);
  await world.shows("Waiting for Job migrate");
  expect(JSON.stringify(world.card())).toContain(`The running Job is stopped part way. ${NOT_REVERSED} migrate did.`);
  expect(await world.ask("abort")).toContain(NOT_REVERSED);
  expect(await world.ends("aborted")).toContain(NOT_REVERSED);
  await expect.poll(world.jobs).toEqual([]);
  await expect.poll(() => world.pods("member1")).toEqual({ v1: 1 });
  expect(started().filter(({ labels, image }) => labels.app === APP && image.endsWith("v3"))).toEqual([]);
});

it("reads the ConfigMap of its own release, a replacement's too, under a guard of several workloads", async () => {
  const envFrom = [{ configMapRef: { name: "settings" } }];
  const settings = (schema: string) => ({ ...header("ConfigMap"), metadata: { name: "settings" }, data: { schema } });
  const [web, worker] = [APP, "worker"].map((name) =>
    probeApp({ name, replicas: 1, clusters: ["member1"], propagateDeps: true }),
  );
  worker![0].spec.template.spec.containers[0].envFrom = envFrom;
  const world = await openWithJobs(
    { migrate: "one" },
    {
      objects: [settings("1"), ...web!, ...worker!],
      config: { guard: true, workloads: [`deployment/${APP}`, "deployment/worker"] },
      files: { "migrate.yaml": jobFile("migrate", { envFrom }) },
    },
  );
  const inMember = async (kind: "Job" | "ConfigMap", name: string) =>
    (await world.fleet.memberRequest("member1", "GET", pathOf(kind, world.ns.name, name))).body;
  async function schemaOfRun(index: number) {
    await expect.poll(() => world.runs).toHaveLength(index + 1);
    const [container] = (await inMember("Job", world.runs[index]!.name)).spec.template.spec.containers;
    return (await inMember("ConfigMap", container.envFrom[0].configMapRef.name)).data.schema;
  }
  await notice(world, /is guarded/);
  world.outcomes.migrate = "Complete";

  await world.ns.apply(settings("2"));
  await world.slack.click(DEPLOYER, await notice(world, /holds a new revision/), /Start/);
  expect(await schemaOfRun(0)).toBe("2");
  await world.offered(/Finalize/);
  await world.ns.apply(settings("3"));
  const offer = await notice(world, /can replace its release/);
  await world.slack.click(
    DEPLOYER,
    await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, offer, /Replace/)),
    /Replace/,
  );

  expect(await schemaOfRun(1)).toBe("3");
  expect((await inMember("ConfigMap", "settings")).data.schema).toBe("1");
  await world.shows(/`3`[^]*Job migrate: completed/);
  await world.type("abort");
  await world.ends("aborted");
  expect(world.ran()).toEqual(["migrate member1 v1", "migrate member1 v1"]);
});

it("run once, and go with an abort, when their policies' annotations are damaged", async () => {
  const world = await openWithJobs({ migrate: "one", seed: "one" }, { objects: small });
  async function damage(index: number, value: string | null) {
    await expect.poll(() => world.runs).toHaveLength(index + 1);
    const path = pathOf("PropagationPolicy", world.ns.name, world.runs[index]!.name);
    const patch = { metadata: { annotations: { "rollout-bot/before": value } } };
    expect((await world.fleet.request("PATCH", path, patch)).status).toBe(200);
  }
  await world.type("canary member1 --tag v2");
  await damage(0, '{"name":');
  world.outcomes.migrate = "Complete";
  await damage(1, null);

  await world.type("abort");

  await world.ends("aborted");
  await expect.poll(world.jobs).toEqual([]);
  expect(world.ran()).toEqual(["migrate member1 v2", "seed member1 v2"]);
});
