// A Job of `before` starts once, whatever happens to the bot, to Redis or to a write.
import { expect, it } from "vitest";
import { key } from "../../src/store/redis.js";
import { openWithJobs } from "../support/before.js";
import { APP } from "../support/fleet-objects.js";
import { notice, push } from "../support/guard.js";
import { end } from "../support/programs.js";
import { holdNext, isWrite, type KarmadaRequest, runCli, STABLE, startProcess } from "./support.js";

const ONCE = ["migrate member1 v2"];
const onJobs =
  (wanted: string) =>
  ({ method, path }: KarmadaRequest) =>
    method === wanted && path.includes("/jobs");

it.each(["POST", "PATCH"])("with its worker killed in the middle of the %s of the Job", async (method) => {
  const world = await openWithJobs({ migrate: "one" }, { noBot: true });
  const [worker] = await Promise.all([startProcess(world.env, "worker"), world.runBot("slack")]);
  const write = holdNext(world, onJobs(method));
  world.outcomes.migrate = "Complete";
  await world.type("canary member1 --tag v2");
  await write.arrived;

  await end(worker.child);
  await world.runBot("worker");
  await world.offered(/Finalize/);
  await world.click(/Finalize/);
  await world.ends("finalized");
  // It lands when its Job has long been removed.
  write.release();

  await world.type("restart");
  await expect.poll(() => world.cards()).toHaveLength(2);
  await world.ends("finalized");
  expect(world.ran()).toEqual(ONCE);
});

it("with its creation refused for a conflict that left no Job", async () => {
  const world = await openWithJobs({ migrate: "one" });
  const conflicts = [{ status: 409 }, { status: 409 }];
  world.fleet.sandbox!.intercept((request) =>
    onJobs("POST")(request) && isWrite(request) ? conflicts.pop() : undefined,
  );
  world.outcomes.migrate = "Complete";
  await world.type("canary member1 --tag v2");
  await world.offered(/Finalize/);
  expect(conflicts).toEqual([]);
  expect(world.ran()).toEqual(ONCE);
});

it("with Redis lost while it runs, and again when it has completed", async () => {
  const world = await openWithJobs({ migrate: "one", seed: "one" });
  const recover = async () => {
    await world.redis.flushall();
    await world.shows("Redis lost this rollout");
    await world.click(/Resume/);
    await world.type("canary member2");
  };
  await world.type("canary member1 --tag v2");
  await expect.poll(world.ran).toEqual(ONCE);

  await recover();
  await world.shows("Waiting for Job migrate to complete in member1");
  world.outcomes.migrate = "Complete";
  await expect.poll(() => world.runs).toHaveLength(2);
  world.outcomes.seed = "Complete";
  await world.offered(/Promote member2/);
  await world.redis.flushall();
  await world.click(/Resume/);
  await world.click(/Finalize/);

  await world.ends("finalized");
  expect(world.ran()).toEqual([...ONCE, "seed member2 v2"]);
});

it("with Redis back at a time before it started, and the Job deleted since", async () => {
  const world = await openWithJobs({ migrate: "one" }, { config: { onFailure: "pause" } });
  const write = holdNext(world, onJobs("POST"));
  await world.type("canary member1 --tag v2");
  await write.arrived;
  const record = key("rollout", (await world.redis.hget(key("open"), APP))!);
  const earlier = await world.redis.hgetall(record);
  write.release();
  await expect.poll(world.ran).toEqual(ONCE);
  await world.bot.stop();

  await world.ns.remove("Job", world.runs[0]!.name);
  await world.redis.hset(record, earlier);
  await world.redis.del(key("probes", record.split(":").at(-1)!));
  await world.runBot();

  await world.shows("it is gone from Karmada, so it is unknown how far it came");
  expect([world.ran(), world.fleetPods()]).toEqual([ONCE, STABLE]);
});

it("and `rollout-bot abort` stops it without Redis", async () => {
  const world = await openWithJobs({ migrate: "one" });
  await world.type("canary member1 --tag v2");
  await expect.poll(world.ran).toEqual(ONCE);
  await world.bot.stop();

  const abort = runCli({ KUBECONFIG: world.env.KUBECONFIG }, "abort", "--app", APP);

  expect(await abort.exited, abort.output()).toBe(0);
  expect(abort.output()).toContain("Undoing does not reverse what Job migrate did.");
  await expect.poll(world.jobs).toEqual([]);
});

it("and its failure undoes a release that started by itself under a guard, for good", async () => {
  const world = await openWithJobs({ migrate: "one" }, { config: { guard: true, autoStart: true } });
  await notice(world, /is guarded/);
  world.outcomes.migrate = "Failed";

  await push(world, "v2");

  const card = await world.ends("failed and was undone");
  expect(card).toContain("Job migrate did not succeed in member1: the Job failed");
  expect(card).toContain("Undoing does not reverse what Job migrate did.");
  expect(await world.ask("status")).toContain("rejected");
  expect([world.ran(), world.fleetPods()]).toEqual([ONCE, STABLE]);
});
