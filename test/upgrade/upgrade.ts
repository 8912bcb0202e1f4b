// What must hold when the current bot takes over, whether from a process of the released one or from a fixture.
import { expect } from "vitest";
import { started } from "../support/witness.js";
import { CHANNEL, type World } from "../support/world.js";
import { botRests, fleetRests, makeDue } from "./rest.js";
import type { Situation } from "./situations.js";

export async function expectUpgrade(world: World, situation: Situation) {
  const drawn = world.slack.messages(CHANNEL);
  const entries = (await world.redis.xrange("rollout-bot:audit", "-", "+")).map(([, [, json]]) => {
    const { format: _, ...entry } = JSON.parse(json!);
    return entry;
  });
  const cards = world.cards().length;
  const witness = world.ns.witness();
  const atRest = !situation.killedIn;

  if (atRest && situation.record) await makeDue(world);
  await world.runBot();
  if (atRest) {
    await botRests(world);
    await fleetRests(world, situation.pods);
    const moved = Object.values(witness.report()).flatMap((seen) => [...seen.started, ...seen.removed]);
    expect(moved, "pods started or removed by the upgrade alone").toEqual([]);
  }

  await situation.goOn(world, drawn);
  await fleetRests(world, situation.end);
  expect(await world.leftovers()).toEqual([]);
  expect(started(witness), "pods started since the upgrade").toEqual(situation.starts);
  if (situation.record) expect(world.cards(), "the rollout keeps its card").toHaveLength(cards);
  expect(entries).not.toEqual([]);
  expect((await world.audit()).slice(0, entries.length)).toMatchObject(entries);
}
