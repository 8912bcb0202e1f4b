import { expect } from "vitest";
import { cli } from "../install/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { MEMBERS } from "../support/world.js";
import { openCheck } from "../workloads/job-check.js";
import { type Outcome, runJobs } from "../workloads/jobs.js";
import { scenario } from "../workloads/world.js";

async function withCheck(kind: "Job") {
  const world = await openCheck(kind, { backoffLimit: 0 });
  const controller: { outcome?: Outcome } = {};
  return { ...world, controller, runs: await runJobs(world, kind, () => controller.outcome) };
}

const abortOffline = ({ ns, env }: Awaited<ReturnType<typeof withCheck>>) =>
  cli(["abort", "--app", APP, "--namespace", ns.name], { env: { KUBECONFIG: env.KUBECONFIG } }).done;

scenario(["Job"], "runs once, in the canary's cluster alone, holds it until complete, and is removed", async (kind) => {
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
});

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

  const { code, output } = await abortOffline(world);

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

  const { code, output } = await abortOffline(world);

  expect(code, output).toBe(0);
  expect(await world.leftovers()).toEqual([expect.stringMatching(/-aborted$/)]);
  await expect.poll(world.jobs).toEqual([]);
});
