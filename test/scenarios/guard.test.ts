import { describe, expect, it } from "vitest";
import { textOf } from "../../src/sandbox/slack/index.js";
import { clicked, prompted } from "../commands/support.js";
import { CANARY, runCli, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, notice, notices, offered, openGuarded, push, says, tagInKarmada } from "../support/guard.js";
import { apiStatus } from "../support/incident.js";
import { started } from "../support/witness.js";
import { DEPLOYER, type World } from "../support/world.js";

const STEPS = ["canary member1 --wait 0", "rolling all --wait 0", "finalize"];

async function finalize(world: World) {
  await world.ask("finalize --wait 0");
  await world.ends("finalized");
}

async function canary(world: World, release = "") {
  await world.type(`canary member1 ${release}`);
  await world.offered(/Promote member1/);
}

describe("a write to a guarded app", () => {
  it("starts no pod, is offered with its diff and commit, and is the release of a bare command", async () => {
    const world = await openGuarded();
    const witness = world.ns.witness();
    await push(world, "v2", { "example.com/git-commit": "0123456789abcdef0123456789abcdef01234567" });
    expect(textOf(await notice(world, /holds a new revision/))).toMatch(/commit 0123456789ab[^]*v1` → `.*v2`/);
    const held = await apiStatus(world);
    expect([held.state, started(witness)]).toEqual(["staged", [0, 0, 0]]);

    await canary(world);
    expect([world.fleetPods(), (await apiStatus(world, `&id=${held.id}`)).state]).toEqual([CANARY, "open"]);
    await finalize(world);
    expect([world.fleetPods(), started(witness)]).toEqual([everywhere({ v2: 2 }), [3, 2, 2]]);
    expect((await apiStatus(world, `&id=${held.id}`)).state).toBe("finalized");
    await says(world, /Guarded\./);
  });

  it("supersedes the offer before it, whose button then starts nothing", async () => {
    const world = await openGuarded();
    const first = await offered(world, "v2");
    const { id } = await apiStatus(world);
    const second = await offered(world, "v3");
    expect(await clicked(world, first, /Start/)).toContain("no longer holds that revision");
    expect((await apiStatus(world, `&id=${id}`)).state).toBe("superseded");
    await world.slack.click(DEPLOYER, second, /Start/);
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual([{ v1: 2, v3: 1 }, { v1: 2 }, { v1: 2 }]);
  });

  it("over an open rollout is offered as a replacement, and is not what that rollout finalizes", async () => {
    const world = await openGuarded();
    await offered(world, "v2");
    await canary(world);
    const offer = await offered(world, "v3");
    const confirmation = await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, offer, /Replace/));
    expect(textOf(confirmation)).toMatch(/v3[^]*In place of the open release[^]*v2/);
    await finalize(world);
    expect([world.fleetPods(), await tagInKarmada(world)]).toEqual([everywhere({ v2: 2 }), "v3"]);
    await notice(world, /holds a new revision[^]*v2` → `.*v3`/);
  });

  it("replaces the open release once that is confirmed", async () => {
    const world = await openGuarded();
    await offered(world, "v2");
    await canary(world);
    const offer = await offered(world, "v3");
    await clicked(
      world,
      await world.answerTo(DEPLOYER, () => world.slack.click(DEPLOYER, offer, /Replace/)),
      /Replace/,
    );
    await expect.poll(world.fleetPods).toEqual([{ v1: 2, v3: 1 }, { v1: 2 }, { v1: 2 }]);
  });

  it("that returns to the approved revision withdraws the offer, or the open rollout", async () => {
    const world = await openGuarded();
    await offered(world, "v2");
    await push(world, "v1");
    await notice(world, /is withdrawn/);
    await offered(world, "v3");
    await canary(world);
    await push(world, "v1");
    expect(await world.shows(/was withdrawn[^]*old version is back\./)).not.toContain("differs");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("keeps its secrets out of the offer", async () => {
    const world = await openGuarded();
    const env = [{ name: "DB_PASSWORD", value: "plantedValue" }];
    await world.ns.patch("Deployment", APP, {
      spec: { template: { spec: { containers: [{ name: APP, image: "registry.example/a:1", env }] } } },
    });
    expect(textOf(await notice(world, /holds a new revision/))).toContain("DB_PASSWORD");
    await says(world, /holds a new revision/);
    expect(JSON.stringify([world.slack.calls, await world.audit()])).not.toContain("plantedValue");
  });
});

describe("the way back under a guard", () => {
  it("aborts although Karmada has the release, says so until a revert, and asks before that starts again", async () => {
    const world = await openGuarded();
    await offered(world, "v2");
    await canary(world);
    await world.ask("abort");
    expect(await world.ends("aborted")).toContain("differs");
    expect([world.fleetPods(), await tagInKarmada(world), (await apiStatus(world)).state]).toEqual([
      STABLE,
      "v2",
      "aborted",
    ]);
    await says(world, /differs[^]*rejected/);
    expect(textOf(await prompted(world, "canary member1"))).toContain("was undone");

    await push(world, "v1");
    await expect.poll(() => textOf(world.card())).not.toContain("differs");
    await says(world, /Guarded\./);
  });

  it("rolls back although Karmada has the release, and leaves that to its writer", async () => {
    const world = await openGuarded({ autoStart: true, steps: STEPS });
    await push(world, "v2");
    await world.ends("finalized");
    await world.ask("rollback");
    expect(await world.ends("rolled back")).toContain("differs");
    expect([world.fleetPods(), await tagInKarmada(world)]).toEqual([STABLE, "v2"]);
    await push(world, "v3");
    await expect.poll(world.fleetPods).toEqual(everywhere({ v3: 2 }));
    expect(world.cards()).toHaveLength(3);
  });

  it("needs only a kubeconfig to lift the guard, and shows first what will ship", async () => {
    const world = await openGuarded();
    await offered(world, "v2");
    await canary(world);
    await world.bot.stop();
    const env = { KUBECONFIG: world.env.KUBECONFIG };
    const asked = runCli(env, "unguard", "--app", APP, "--namespace", world.ns.name);
    expect([await asked.exited, world.fleetPods()]).toEqual([1, CANARY]);
    expect(asked.output()).toMatch(/v1` → `.*v2`[^]*will be aborted[^]*add --yes/);
    const done = runCli(env, "unguard", "--app", APP, "--namespace", world.ns.name, "--yes");
    expect(await done.exited, done.output()).toBe(0);
    await expect.poll(world.fleetPods).toEqual(everywhere({ v2: 2 }));
    expect([await world.ns.list("OverridePolicy"), await world.leftovers()]).toEqual([[], []]);
  });
});

describe("a release that is typed under a guard", () => {
  it("is written to Karmada, and so is its rollback", async () => {
    const world = await openGuarded();
    await canary(world, "--tag v2");
    await finalize(world);
    expect(await tagInKarmada(world)).toBe("v2");
    await world.ask("rollback");
    await world.ends("rolled back");
    expect([world.fleetPods(), await tagInKarmada(world), notices(world, /holds a new/)]).toEqual([STABLE, "v1", []]);
  });

  it("that is a restart leaves a held revision on offer, and Git nothing to carry", async () => {
    const world = await openGuarded({ gitops: true });
    await world.type("restart --wait 0");
    expect(await world.ends("finalized")).not.toContain("differs");
    await offered(world, "v2");
    await world.type("restart --wait 0");
    await expect.poll(() => world.cards().length).toBe(2);
    await world.ends("finalized");
    await says(world, /holds a new revision/);
    expect([world.fleetPods(), await tagInKarmada(world)]).toEqual([STABLE, "v2"]);
  });

  it("stays in force until Git carries it, and the older commit is no release", async () => {
    const world = await openGuarded({ gitops: true, autoStart: true, steps: STEPS });
    await canary(world, "--tag v2");
    await finalize(world);
    const witness = world.ns.witness();
    await push(world, "v1", { synced: "again" });
    await says(world, /differs[^]*lacks the last release/);
    await push(world, "v2");
    await says(world, /Guarded\./);
    expect([started(witness), world.cards().length, notices(world, /holds a new/)]).toEqual([[0, 0, 0], 1, []]);
    expect(world.fleetPods()).toEqual(everywhere({ v2: 2 }));
  });
});

describe("autoStart", () => {
  it("undoes a crashing commit at one pod, never starts it again, and ships the fix", async () => {
    const world = await openGuarded({ autoStart: true, steps: ["canary member1 --wait 8s", ...STEPS.slice(1)] });
    const witness = world.ns.witness();
    await push(world, "crash");
    await world.ends("failed and was undone");
    await push(world, "v1");
    await expect.poll(() => textOf(world.card())).not.toContain("differs");
    expect(textOf(await offered(world, "crash"))).toContain("rejected before");
    expect([started(witness), world.cards().length]).toEqual([[1, 0, 0], 1]);
    await push(world, "v3");
    await world.ends("finalized");
    expect(world.fleetPods()).toEqual(everywhere({ v3: 2 }));
  });

  it("waits out a freeze, and passes no approval that the app asks for", async () => {
    const world = await openGuarded({ autoStart: true, steps: STEPS, selfApproval: false });
    await world.ask("freeze --reason sale");
    expect(textOf(await offered(world, "v2"))).toContain("when the freeze ends: sale");
    expect(world.cards()).toEqual([]);
    await world.ask("unfreeze");
    await world.offered(/Approve/);
    expect(world.fleetPods()).toEqual(CANARY);
  });

  it("starts what was written while the bot was down, but nothing once Redis is lost", async () => {
    const world = await openGuarded({ autoStart: true });
    await world.bot.stop();
    await push(world, "v2");
    const bot = await world.runBot();
    await world.offered(/Promote member1/);
    await world.ask("abort");
    await world.ends("aborted");

    await bot.stop();
    await world.redis.flushall();
    const witness = world.ns.witness();
    const again = await world.runBot();
    await says(world, /differs[^]*rejected/);
    await again.stop();
    await push(world, "v3");
    await world.redis.flushall();
    await world.runBot();
    await notice(world, /holds a new revision[^]*v3`/);
    expect([started(witness), world.cards().length]).toEqual([[0, 0, 0], 1]);
  });
});
