// Without a guard, the bot can only tell of a change and take it back.
import { expect, it } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { clicked, prompted } from "../commands/support.js";
import { openFastWorld, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { everywhere, push } from "../support/guard.js";
import { ship } from "../support/incident.js";
import { probeApp } from "../support/probe-app.js";
import { OTHER_CHANNEL, VIEWER, type World, type WorldOptions } from "../support/world.js";

async function openWatched(options: WorldOptions = {}) {
  const world = await openFastWorld(options);
  await expect.poll(() => world.redis.hexists("rollout-bot:sightings", APP)).toBe(1);
  return world;
}

async function changed(world: World, tag: string) {
  await push(world, tag);
  await world.shows(new RegExp(`changed outside the bot\\n.*→ \`${tag}\``));
}

it("posts a change from outside with its diff, records it, and rolls it back", async () => {
  const world = await openWatched();
  await changed(world, "v2");
  await expect.poll(world.fleetPods).toEqual(everywhere({ v2: 2 }));
  expect([buttonsOf(world.card()), await world.ask("history")]).toEqual([
    ["Roll back"],
    expect.stringMatching(/changed outside the bot.*`v1` → `v2`/),
  ]);
  await clicked(world, await prompted(world, "rollback"), /Roll back/);
  await world.ends("rolled back");
  expect([world.fleetPods(), world.cards().length]).toEqual([STABLE, 2]);
});

it("takes neither its own release nor scaling for one, and compares with the last release", async () => {
  const world = await openWatched();
  await ship(world, "v2");
  await world.bot.stop();
  await world.ns.patch("Deployment", APP, { spec: { replicas: 9 } });
  await push(world, "v3");
  await world.runBot();
  await world.shows(/changed outside the bot\n.*`v2` → `v3`/);
  expect(world.cards()).toHaveLength(2);
});

it("lists what changed across a person's apps, and no other's", async () => {
  const others = { second: { channel: OTHER_CHANNEL }, foreign: { channel: OTHER_CHANNEL, deployers: [VIEWER] } };
  const app = (name: string, tag = "v1") => probeApp({ name, replicas: 3, image: `registry.example/shop/a:${tag}` });
  const world = await openWatched({ objects: [...probeApp(), ...app("second"), ...app("foreign")], otherApps: others });
  await expect.poll(() => world.redis.hlen("rollout-bot:sightings")).toBe(3);
  expect(await world.ask("history --all --since 6h")).toContain("No change of your apps* in the last 6h");
  await world.ns.apply([app("second", "v7")[0], app("foreign", "v8")[0]]);
  await expect
    .poll(() => world.slack.messages(OTHER_CHANNEL).filter((each) => /outside the bot/.test(textOf(each))).length)
    .toBe(2);
  await changed(world, "v2");
  const listed = await world.ask("history --all --since 6 hours");
  expect(listed).toMatch(/\*http-probe-app\*.*`v2`.*\n.*\*second\*.*`v7`/);
  expect(listed).not.toContain("foreign");
});
