// A replica of the released bot outlives the upgrade. It is a worker, because it may refuse a command that reaches it.
import { describe, expect, it } from "vitest";
import { CANARY, openFastWorld, recordWrites, STABLE, startCanary } from "../faults/support.js";
import { end } from "../support/programs.js";
import { expectWithinLimits, started } from "../support/witness.js";
import { MEMBERS, type World } from "../support/world.js";
import { openRecord, type Released, startReleased } from "./released.js";
import { botRests, fleetRests, isPlanned, makeDue } from "./rest.js";
import { objectsOf } from "./save.js";

const startWorker = (world: World) => startReleased(world, "--role", "worker");

describe("beside a released replica", () => {
  /** The released bot starts a canary, and its worker stays when the current bot takes over Slack. */
  async function upgradeOneReplica() {
    const world = await openFastWorld({ noBot: true });
    const [front, worker] = await Promise.all([startReleased(world, "--role", "slack"), startWorker(world)]);
    const witness = world.ns.witness();
    await startCanary(world);
    await end(front.child, "SIGTERM");
    await world.runBot();
    return { world, worker, witness };
  }

  it("a canary is promoted and finalized, and no pod starts twice", async () => {
    const { world, worker, witness } = await upgradeOneReplica();
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await world.type("finalize --wait 0");
    await world.ends("finalized");

    await fleetRests(
      world,
      MEMBERS.map(() => ({ v2: 2 })),
    );
    expect(started(witness)).toEqual([3, 2, 2]);
    expectWithinLimits(witness, 2, 4);
    expect([world.cards().length, worker.child.exitCode]).toEqual([1, null]);
  });

  it("a rollout is aborted, and so is the next, which the current bot starts", async () => {
    const { world, worker, witness } = await upgradeOneReplica();
    await world.click(/Abort/);
    await world.ends("aborted");
    await world.type("wave member2 50,100 --tag v3");
    await world.offered(/to 100%/);
    expect(world.fleetPods()).toEqual([{ v1: 2 }, { v1: 1, v3: 1 }, { v1: 2 }]);
    await world.click(/Abort/);
    await world.ends("aborted");

    await fleetRests(world, STABLE);
    expect(started(witness)).toEqual([1, 2, 0]);
    expectWithinLimits(witness, 2, 3);
    expect([world.cards().length, worker.child.exitCode]).toEqual([2, null]);
  });
});

describe("a released replica, alone with a rollout of the current bot's,", () => {
  /** It would not start on a record that it refuses, so it starts first and stands still while that is written. */
  async function leaveAlone(command: string, button: RegExp, pods: object[]) {
    const world = await openFastWorld({ noBot: true });
    const worker = await startWorker(world);
    worker.child.kill("SIGSTOP");
    const current = await world.runBot();
    await world.type(command);
    await world.offered(button);
    await fleetRests(world, pods);
    await botRests(world);
    await current.stop();
    return { world, worker };
  }

  /** Lets it run until it has refused the record or planned from it. */
  async function expectNoWrite(world: World, worker: Released) {
    const objects = await objectsOf(world);
    const writes = world.fleet.sandbox ? recordWrites(world) : [];
    const hasLooked = async () =>
      worker.output().includes("upgrade the bot") || ((await isPlanned(world)) && !(await world.isReconciling()));

    await makeDue(world);
    worker.child.kill("SIGCONT");
    await expect.poll(hasLooked).toBe(true);
    await end(worker.child, "SIGTERM");
    expect(writes).toEqual([]);
    expect(await objectsOf(world)).toEqual(objects);
  }

  it.each([
    ["canary member1 --tag v2", /Promote member1/, CANARY],
    ["rolling member1 --tag v2", /Promote member2/, [{ v2: 2 }, { v1: 2 }, { v1: 2 }]],
    ["wave member1 50,100 --tag v2", /to 100%/, [{ v1: 1, v2: 1 }, { v1: 2 }, { v1: 2 }]],
  ])("writes nothing to Karmada and leaves the record as it is: %s", async (command, button, pods) => {
    const { world, worker } = await leaveAlone(command, button, pods);
    const record = await openRecord(world);
    expect(record).toBeTruthy();

    await expectNoWrite(world, worker);
    expect(await openRecord(world)).toBe(record);

    await world.runBot();
    await world.click(/Abort/);
    await world.ends("aborted");
    await fleetRests(world, STABLE);
  });

  it("sweeps none of its objects when Redis has lost the record", async () => {
    const { world, worker } = await leaveAlone("canary member1 --tag v2", /Promote member1/, CANARY);
    await world.redis.flushdb();

    await expectNoWrite(world, worker);
    await world.runBot();
    await world.offered(/Resume/);
    expect(world.fleetPods()).toEqual(CANARY);
  });
});
