// What Karmada alone is enough for: a Redis that is lost, and `rollout-bot abort`.
import { describe, expect, it } from "vitest";
import { buttonsOf } from "../../src/sandbox/slack/index.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { end } from "../support/programs.js";
import { CHANNEL, DEPLOYER, MEMBERS, type World } from "../support/world.js";
import {
  CANARY,
  expectWholeThread,
  holdNext,
  isWrite,
  openFastWorld,
  runCli,
  STABLE,
  startCanary,
  recordWrites,
} from "./support.js";

const LOST = "Redis lost this rollout";
const texts = async (world: World) => (await world.audit()).map(({ text }) => text);
const abortByHand = (world: World, app = APP) => runCli({ KUBECONFIG: world.env.KUBECONFIG }, "abort", "--app", app);

/** Returns once pods are moving in a wave's second step, with Redis emptied under the next write. */
async function loseRedisInMidWave() {
  const world = await openFastWorld({ objects: probeApp({ scheduling: "Duplicated" }) });
  const witness = world.ns.witness();
  await world.type("wave all 20,80 --tag v2");
  await world.offered(/to 80%/);
  const write = holdNext(world, (request) => isWrite(request) && world.pods("member1").v2 === 3);
  await world.click(/to 80%/);
  await write.arrived;
  await world.redis.flushall();
  write.release();
  await world.shows(LOST);
  const expectWithinLimits = () => {
    for (const { fewestReady, mostPods } of Object.values(witness.report()))
      expect([fewestReady, mostPods]).toEqual([6, 7]);
  };
  return { world, expectWithinLimits };
}

describe("when Redis is lost", () => {
  it("the bot says so on the same card, changes nothing unasked, and takes no old button", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    const [old, writes] = [world.card(), recordWrites(world)];
    await world.redis.flushall();

    await world.shows(LOST);
    await expect.poll(world.thread).toContain(LOST);
    expect(buttonsOf(world.card())).toEqual(["Resume", "Abort"]);
    expect(world.cards().map(({ ts }) => ts)).toEqual([old!.ts]);
    await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, old, /Promote/));
    expect(await world.ask("canary member2")).toContain("paused");
    expect([writes, world.fleetPods()]).toEqual([[], CANARY]);
  });

  it("in mid-wave, Resume finishes the step within the limits", async () => {
    const { world, expectWithinLimits } = await loseRedisInMidWave();
    await world.click(/Resume/);
    await world.offered(/Finalize/);
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v1: 1, v2: 5 })));
    expectWithinLimits();
  });

  it("in mid-wave, Abort undoes it within the limits", async () => {
    const { world, expectWithinLimits } = await loseRedisInMidWave();
    await world.click(/Abort/);
    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v1: 6 })));
    expectWithinLimits();
  });

  it("and the channel is closed as well, the rollout is still not undone unasked", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    world.slack.deleteMessage(CHANNEL, world.card()!.ts);
    world.slack.archive(CHANNEL);
    await world.redis.flushall();
    await expect.poll(() => texts(world)).toEqual([expect.stringContaining(LOST)]);
    await expect
      .poll(async () => Number((await world.redis.zrange("rollout-bot:undelivered", 0, 0, "WITHSCORES"))[1]))
      .toBeGreaterThan(Date.now() + 5000);
    expect([await texts(world), world.fleetPods()]).toEqual([[expect.stringContaining(LOST)], CANARY]);
  });

  it("only in its latest part, as a failover may do, the bot notices that Karmada is ahead", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    const [record] = await world.redis.keys("rollout-bot:rollout:*");
    const earlier = await world.redis.hgetall(record!);
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await world.redis.hset(record!, earlier);
    await world.runBot("worker");

    await world.shows(LOST);
    await world.click(/Abort/);
    await world.ends("aborted");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("and Karmada's record cannot be read, the channel is told once how to remove the objects", async () => {
    const world = await openFastWorld();
    const labels = { "rollout-bot/rollout": "abc123" };
    const [, , policy] = probeApp({ name: `${APP}-rollout-abc123` });
    await world.ns.apply({
      ...policy,
      metadata: { ...policy.metadata, labels, annotations: { "rollout-bot/record": "torn" } },
    });
    const notices = () => world.slack.messages(CHANNEL).map(({ text }) => text);
    await expect.poll(notices).toEqual([expect.stringContaining("-l rollout-bot/rollout=abc123")]);
    expect(await world.ask("canary member1 --tag v2")).toContain("abc123");

    const cli = abortByHand(world);
    expect(await cli.exited).toBe(1);
    expect(cli.output()).toMatch(/Passing over .*abc123[^]*no open rollout of http-probe-app/);
    expect([notices().length, await world.leftovers()]).toEqual([1, [policy.metadata.name]]);
  });
});

describe("rollout-bot abort", () => {
  const BY_HAND = "aborted the rollout with `rollout-bot abort`";
  async function expectRecorded(world: World, state: string) {
    await world.shows(/^.*: aborted\n/);
    await expect.poll(world.leftovers).toEqual([]);
    expect((await texts(world)).filter((text) => text.includes(BY_HAND))).toEqual([expect.stringContaining(state)]);
    expect([world.fleetPods(), world.cards().length]).toEqual([STABLE, 1]);
  }

  it("undoes a rollout with only a kubeconfig, through Karmada's errors, and a later bot records it", async () => {
    const world = await openFastWorld();
    await world.type("wave all 50 --tag v2");
    await world.offered(/Finalize/);
    await world.bot.stop();
    await world.redis.flushall();
    const witness = world.ns.witness();
    const faults = [{ status: 503 }];
    world.fleet.sandbox!.intercept(({ method }) => (method === "DELETE" ? faults.shift() : undefined));

    const cli = abortByHand(world);
    expect(await cli.exited, cli.output()).toBe(0);
    expect([world.fleetPods(), await world.leftovers()]).toEqual([STABLE, [expect.stringMatching(/-aborted$/)]]);
    expect(Object.values(witness.report()).map(({ fewestReady }) => fewestReady)).toEqual([2, 2, 2]);
    await world.runBot();
    await expectRecorded(world, "The old version is back");
  });

  it("is left alone by workers that are in the middle of a step", async () => {
    const world = await openFastWorld();
    await world.type("rolling all --tag v2 --wait 10m");
    await world.shows("Soaking member1");
    const witness = world.ns.witness();

    const cli = abortByHand(world);
    expect(await cli.exited, cli.output()).toBe(0);
    await expectRecorded(world, "The old version is back");
    expect(MEMBERS.flatMap((member) => witness.report()[member]!.started.map(({ image }) => image.slice(-2)))).toEqual([
      "v1",
      "v1",
    ]);
    await expectWholeThread(world);
  });

  it("is finished by the workers if it is interrupted", async () => {
    const world = await openFastWorld();
    await world.type("wave all 50 --tag v2");
    await world.offered(/Finalize/);
    const write = holdNext(world, ({ method }) => method === "DELETE");
    const cli = abortByHand(world);
    await write.arrived;
    await end(cli.child);
    write.release();

    const mark = (await world.leftovers()).find((name) => name.endsWith("-aborted"));
    const annotations = { "rollout-bot/busy-until": String(Date.now() + 500) };
    await world.ns.patch("OverridePolicy", mark!, { metadata: { annotations } });
    await expectRecorded(world, "That was interrupted");
    expect(await world.redis.hgetall("rollout-bot:open")).toEqual({});
  });
});
