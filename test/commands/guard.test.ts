// Setting and lifting the guard, and what doctor says of it.
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { guardName } from "../../src/karmada/names.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { runCli, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, notice, notices, offered, openGuarded, push, says } from "../support/guard.js";
import { probeApp } from "../support/probe-app.js";
import { started } from "../support/witness.js";
import { CHANNEL, DEPLOYER, VIEWER, type World } from "../support/world.js";
import { clicked } from "./support.js";

const NAME = guardName({ kind: "Deployment", name: APP });
const guardIn = (world: World) => world.ns.get("OverridePolicy", NAME);

async function doctor(world: World) {
  const run = runCli(world.env, "doctor");
  await run.exited;
  return run.output();
}

describe("the guard", () => {
  it("is not set on a workload that runs nowhere, whose first revision passes", async () => {
    const world = await openGuarded({}, { objects: [], noBot: true });
    await world.runBot();
    await notice(world, /runs nowhere yet/);
    await world.ns.apply(probeApp());
    await notice(world, /is guarded/);
    await expect.poll(world.fleetPods).toEqual(STABLE);
    expect(notices(world, /runs nowhere|outside the bot/)).toHaveLength(1);
  });

  it("asks before it approves a revision that the members do not all run", async () => {
    const world = await openGuarded({}, { noBot: true });
    await push(world, "missing");
    await expect.poll(world.fleetPods).toEqual(everywhere({ v1: 2, "missing unready": 1 }));
    const bot = await world.runBot();
    await says(world, /Not guarded yet/);
    await expect.poll(() => world.redis.hexists("rollout-bot:sightings", APP)).toBe(1);
    await bot.stop();
    vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true, now: Date.now() + 31_000 });
    onTestFinished(() => void vi.useRealTimers());
    await world.runBot();
    const question = await notice(world, /not guarded yet: member1, member2, member3/);
    expect([await clicked(world, question, /Guard it now/, VIEWER), await guardIn(world)]).toEqual([
      expect.stringContaining("not among"),
      undefined,
    ]);
    expect(await clicked(world, question, /Guard it now/)).toContain("is guarded");
    expect(await clicked(world, question, /Guard it now/)).toContain("guarded already");
    await offered(world, "v2");
  });

  it("outlasts its key while it holds a revision, and is lifted with no pod started once that is reverted", async () => {
    const world = await openGuarded();
    const witness = world.ns.witness();
    await offered(world, "v2");
    await world.bot.stop();
    await world.write(
      "rollout.yaml",
      JSON.stringify({ apps: { [APP]: { namespace: world.ns.name, channel: CHANNEL, deployers: [DEPLOYER] } } }),
    );
    await world.runBot();
    await notice(world, /the guard stays/);
    await push(world, "v1");
    await notice(world, /no longer guarded/);
    await world.ns.settled();
    expect([await guardIn(world), started(witness), world.cards()]).toEqual([undefined, [0, 0, 0], []]);
  });

  it("approves an override that changes no pod, and offers one that does", async () => {
    const world = await openGuarded();
    const mirror = (cluster: string) => ({
      apiVersion: "policy.karmada.io/v1alpha1",
      kind: "OverridePolicy",
      metadata: { name: "mirror" },
      spec: {
        resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment", name: APP }],
        overrideRules: [
          {
            targetCluster: { clusterNames: [cluster] },
            overriders: { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] },
          },
        ],
      },
    });
    const witness = world.ns.witness();
    await world.ns.apply(mirror("member9"));
    await expect.poll(async () => JSON.stringify((await guardIn(world)).spec)).toContain("member9");
    await world.ns.apply(mirror("member2"));
    expect(textOf(await notice(world, /holds a new revision/))).toMatch(/image in member2 .*→ `mirror\.example/);
    expect([notices(world, /holds a new revision/).length, started(witness)]).toEqual([1, [0, 0, 0]]);
  });

  it("is checked by doctor", async () => {
    const world = await openGuarded({ steps: ["canary member9"] });
    await offered(world, "v2");
    expect(await doctor(world)).toMatch(/its guard holds, and the revision in Karmada is held[^]*member9/);
    await world.ns.patch("OverridePolicy", NAME, { spec: { overrideRules: [] } });
    expect(await doctor(world)).toContain("is not as the bot wrote it");
  });
});
