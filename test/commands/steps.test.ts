import { describe, expect, it, onTestFinished, vi } from "vitest";
import { commandsOf } from "../../src/commands/steps.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { CANARY, openFastWorld, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, notice } from "../support/guard.js";
import { API_ENV } from "../support/incident.js";
import { started } from "../support/witness.js";
import { DEPLOYER, SECOND, type World } from "../support/world.js";
import { expectAnswers, prompted } from "./support.js";

const withSteps = (...steps: string[]) => openFastWorld({ config: { steps } });

const stage = (world: World, tag: string) =>
  fetch(`http://127.0.0.1:${world.bot.port}/api/v1/stage`, {
    method: "POST",
    headers: { authorization: `Bearer ${API_ENV.ROLLOUT_API_TOKEN_CI}`, "content-type": "application/json" },
    body: JSON.stringify({ app: APP, tag }),
  });

describe("steps", () => {
  it.each([
    [["abort"], "steps[0]: a step is one of"],
    [["canary member1", "rolling all --tag v2"], "steps[1]: a step cannot have --tag"],
    [["rolling all --emergency --reason x"], "a step cannot have --"],
    [["finalize", "rolling all"], "it is the last step"],
    [["promote"], "name the clusters"],
    [["canary member1", "canary any"], "`any` is for a canary that is the first step"],
    [["wave all 50,25"], "Steps are rising"],
    [["canary member1 --wiat 1m"], "--wait"],
  ])("%j are refused as the configuration loads", (steps, cause) => {
    const workload = { kind: "Deployment" };
    expect(() => commandsOf({ name: "a", steps, inherited: [], workload, workloads: [workload] } as any)).toThrow(
      cause,
    );
  });

  it("keep the bot from starting when one is wrong", async () => {
    await expect(withSteps("canray member1")).rejects.toThrow(/steps\[0\]: There is no command `canray`/);
  });

  it("soak after a step with --wait, ask after one without, and show the whole path", async () => {
    const world = await withSteps("canary member1 --wait 1s", "wave member1 50", "rolling all --wait 0", "finalize");
    expect(await world.ask("plan start --tag v2")).toMatch(
      /Step 2: 50%[^]*after 1s in good health[^]*Step 3[^]*waits for a click/,
    );
    await world.type("start --tag v2");
    await world.offered(/Promote member1, member2, member3/);
    expect(textOf(world.card())).toMatch(
      /✓ Start a canary in member1\n✓ Shift member1 to 50%\n▸ \*Promote .*, on a click\*\n◦ Finalize, after 0s/,
    );
    expect(world.fleetPods()).toEqual([{ v1: 1, v2: 1 }, { v1: 2 }, { v1: 2 }]);
    const at = async (text: string) => (await world.audit()).find((entry) => entry.text.startsWith(text))!.at;
    expect((await at("Shift member1")) - (await at("member1 is healthy (canary)"))).toBeGreaterThanOrEqual(1000);
    expect(await world.ask("start", SECOND)).toContain("under way already");

    await world.click(/Promote/);
    await world.ends("finalized");
    expect(world.fleetPods()).toEqual(everywhere({ v2: 2 }));
  });

  it("give way to a typed step, and are taken up again by start", async () => {
    const world = await withSteps("canary member1 --wait 1h", "rolling member2", "finalize");
    await world.type("start --tag v2");
    await world.shows(/soaking/);
    await expectAnswers(world, { "canary member1": "Nothing to do", "canary member3": "steps is cancelled" });
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual([{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2, v2: 1 }]);
    await world.ask("start");
    expect(await world.shows(/soaking/)).toContain("Promote member2");
    await world.ask("abort");
    await world.ends("aborted");
  });

  it("are one canary by default", async () => {
    const world = await openFastWorld();
    await world.type("start --tag v2");
    await world.offered(/Promote member1/);
    expect([world.fleetPods(), await world.ask("start")]).toEqual([CANARY, expect.stringContaining("past all")]);
    expect(await world.ask("start v3")).toContain("/rollout start --tag v3");
  });

  it.each([true, false])("run for a staged release, with autoStart %s", async (autoStart) => {
    const world = await openFastWorld({
      env: API_ENV,
      config: { autoStart, steps: ["rolling all --wait 0", "finalize"] },
    });
    await stage(world, "v2");
    if (!autoStart) await world.slack.click(DEPLOYER, await notice(world, /staged a release/), /^Start$/);
    await world.ends("finalized");
    await world.ask("rollback");
    await world.ends("rolled back");
    await world.ask("status");
    expect([world.fleetPods(), world.cards().length]).toEqual([STABLE, 2]);
  });
});

describe("start --at", () => {
  const users = [{ id: DEPLOYER, name: "deployer", tz: "Asia/Kolkata" }];

  it("goes by the person's clock, and can be called off", async () => {
    const world = await openFastWorld({ slack: { users, userGroups: {} } });
    const witness = world.ns.witness();
    await world.type("start --tag v2 --at 02:00");
    expect(await world.shows(/scheduled/)).toContain("20:30");
    await expectAnswers(world, { "start --at 2:00": "under way already", "start --at 2am": "24-hour clock" });
    await world.click(/Call off/);
    await world.ends("aborted");
    expect(started(witness)).toEqual([0, 0, 0]);
  });

  it("starts at its time, on a bot that has been restarted", async () => {
    const world = await openFastWorld();
    const time = new Date(Date.now() + 120_000).toISOString().slice(11, 16);
    await world.type(`start --tag v2 --at ${time}`);
    await world.shows(/scheduled/);
    await world.bot.stop();
    expect(world.fleetPods()).toEqual(STABLE);
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true, now: Date.now() + 121_000 });
    onTestFinished(() => void vi.useRealTimers());
    await world.runBot();
    await expect.poll(world.fleetPods).toEqual(CANARY);
  });
});

describe("restart", () => {
  it("replaces every pod once and ends by itself, and rollback passes over it", async () => {
    const world = await withSteps("rolling all --wait 0", "finalize");
    await world.type("start --tag v2");
    await world.ends("finalized");
    const witness = world.ns.witness();
    await world.type("restart --wait 0");
    await expect.poll(() => world.cards().length).toBe(2);
    await world.ends("finalized");
    expect([started(witness), world.fleetPods()]).toEqual([[2, 2, 2], everywhere({ v2: 2 })]);
    await world.ask("rollback");
    await world.ends("rolled back");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("takes only the clusters that are named, once", async () => {
    const world = await openFastWorld();
    const witness = world.ns.witness();
    expect(textOf(await prompted(world, "plan restart member2"))).toContain("member2 (2 new, 0 old)");
    await world.type("restart member2");
    await world.offered(/Finalize/);
    expect([await world.ask("restart member2"), started(witness)]).toEqual([
      expect.stringContaining("a restart already"),
      [0, 2, 0],
    ]);
  });
});
