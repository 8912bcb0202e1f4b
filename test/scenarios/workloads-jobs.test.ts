import { dump } from "js-yaml";
import { expect } from "vitest";
import { header } from "../../src/sandbox/karmada/objects.js";
import { cli } from "../install/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { MEMBERS, openWorld } from "../support/world.js";
import { type Outcome, runJobs } from "../workloads/jobs.js";
import { scenario } from "../workloads/world.js";

async function withCheck(kind: "Job" | "BroadcastJob", config: object = {}) {
  const args = ["{{app}} in {{ cluster }}", "{{.metadata.name}}"];
  const spec = { restartPolicy: "Never", containers: [{ name: "smoke", image: "registry.example/smoke:smoke", args }] };
  const world = await openWorld({
    config: { checks: [{ name: "smoke", job: "smoke.yaml" }], ...config },
    files: {
      "smoke.yaml": dump({
        ...header(kind),
        metadata: { name: "smoke" },
        spec: { template: { spec }, ...(kind === "Job" && { backoffLimit: 0 }) },
      }),
    },
  });
  await world.ns.apply({
    ...header("PropagationPolicy"),
    metadata: { name: "all-jobs" },
    spec: { priority: 100, resourceSelectors: [header(kind)], placement: {} },
  });
  const controller: { outcome?: Outcome } = {};
  const runs = await runJobs(world, kind, () => controller.outcome);
  async function jobs() {
    const path = pathOf(kind, world.ns.name);
    const lists = await Promise.all(MEMBERS.map((member) => world.fleet.memberRequest(member, "GET", path)));
    const { body: pods } = await world.fleet.memberRequest("member1", "GET", pathOf("Pod", world.ns.name));
    const theirPods = pods.items.filter(({ spec }: any) => spec.containers[0].name === "smoke");
    return [...(await world.ns.list(kind)), ...lists.flatMap(({ body }) => body.items), ...theirPods];
  }
  return { ...world, controller, runs, jobs };
}

scenario(
  ["Job", "BroadcastJob"],
  "runs once, in the canary's cluster alone, holds it until complete, and is removed",
  async (kind) => {
    const world = await withCheck(kind);

    await world.type("canary member1 --tag v2");
    await expect.poll(() => world.runs).toHaveLength(1);
    expect(await world.shows(`smoke: the ${kind} is running`)).not.toContain("healthy at canary");
    world.controller.outcome = "Complete";
    await world.shows(`smoke: the ${kind} completed`);
    await expect.poll(world.jobs).toEqual([]);
    world.controller.outcome = undefined;

    // The gate runs the checks again, and takes the result that it has.
    await world.click(/Promote member1/);
    await expect.poll(() => world.pods("member1").v1).toBeUndefined();
    expect(world.runs[0]).toMatchObject({
      member: "member1",
      args: ["http-probe-app in member1", "{{.metadata.name}}"],
      pods: { v1: 2, v2: 1 },
    });
    await expect.poll(() => world.runs.map(({ member }) => member)).toEqual(["member1", "member1"]);

    await world.type("abort");
    await world.ends("aborted");
    await expect.poll(world.jobs).toEqual([]);
    const writes = (await world.audit()).filter(({ text }) => text.includes("for check smoke in member1"));
    const once = [`create ${kind}`, `start ${kind}`, `delete ${kind}`, "delete the"];
    expect(writes.map(({ text }) => text.split(" ", 2).join(" ")).sort()).toEqual([...once, ...once].sort());
  },
);

scenario(["Job"], "that fails undoes the rollout", async () => {
  const world = await withCheck("Job");
  world.controller.outcome = "Failed";

  await world.type("rolling all --tag v2 --wait 0");

  expect(await world.ends("failed and was undone")).toContain(
    "check smoke failed: the Job failed (BackoffLimitExceeded)",
  );
  expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v1: 2 })));
  expect(world.runs.map(({ member }) => member)).toEqual(["member1"]);
  await expect.poll(world.jobs).toEqual([]);
});

scenario(["BroadcastJob"], "that completes with a failure on one node fails", async (kind) => {
  const world = await withCheck(kind);
  world.controller.outcome = "FailedOnANode";

  await world.type("canary member1 --tag v2");

  expect(await world.ends("failed and was undone")).toContain("the BroadcastJob failed on 1 of its nodes");
});

scenario(["BroadcastJob"], "that fits no node is no pass", async (kind) => {
  const world = await withCheck(kind);
  world.controller.outcome = "NoNodeFits";

  await world.type("canary member1 --tag v2");

  expect(await world.shows("completed without running a pod")).toContain("inconclusive");
  await world.type("abort");
  await world.ends("aborted");
});

scenario(["Job"], "that never ends fails the rollout at the deadline", async () => {
  const world = await withCheck("Job");

  await world.type("canary member1 --tag v2 --deadline 10s");

  expect(await world.ends("failed and was undone")).toContain("check smoke did not finish within 10s");
  await expect.poll(world.jobs).toEqual([]);
});

scenario(["Job"], "that is still running is removed by `rollout-bot abort`", async () => {
  const world = await withCheck("Job");
  await world.type("canary member1 --tag v2");
  await expect.poll(() => world.runs).toHaveLength(1);
  await world.bot.stop();

  const { code, output } = await cli(["abort", "--app", APP], { env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

  expect(code, output).toBe(0);
  expect(await world.leftovers()).toEqual([expect.stringMatching(/-aborted$/)]);
  await expect.poll(world.jobs).toEqual([]);
});

/** As an edit by hand might. */
async function damage({ fleet, ns, runs }: Awaited<ReturnType<typeof withCheck>>, value: string) {
  const patch = { metadata: { annotations: { "rollout-bot/check": value } } };
  const { status } = await fleet.request("PATCH", pathOf("PropagationPolicy", ns.name, runs.at(-1)!.name), patch);
  expect(status).toBe(200);
}

scenario(["Job"], "whose policy has a damaged annotation is run anew, and holds up no abort", async () => {
  const world = await withCheck("Job");
  await world.type("canary member1 --tag v2");
  await expect.poll(() => world.runs).toHaveLength(1);
  await damage(world, '{"check":"smoke","cluster":7,"kind":"Pod"}');
  await expect.poll(() => world.runs).toHaveLength(2);
  await world.bot.stop();
  await damage(world, '{"check":');

  const { code, output } = await cli(["abort", "--app", APP], { env: { KUBECONFIG: world.env.KUBECONFIG } }).done;

  expect(code, output).toBe(0);
  expect(await world.leftovers()).toEqual([expect.stringMatching(/-aborted$/)]);
  await expect.poll(world.jobs).toEqual([]);
});
