// The current bot takes over what the released one left. `npm run test:upgrade` does the same with its process.
import { describe, expect, it } from "vitest";
import { started } from "../support/witness.js";
import { fixtures } from "./fixtures.js";
import { fleetRests } from "./rest.js";
import { restore } from "./restore.js";
import { SITUATIONS } from "./situations.js";
import { expectUpgrade } from "./upgrade.js";

const saved = new Map(fixtures().map(({ name, content }) => [name, content]));

it("has a fixture for each situation, and no other", () => {
  expect([...saved.keys()].sort()).toEqual(SITUATIONS.map(({ name }) => name).sort());
});

describe("restored from format 1", () => {
  for (const situation of SITUATIONS) {
    it(`${situation.name}: ${situation.behaviour}`, async () => {
      const world = await situation.open();
      await restore(world, saved.get(situation.name)!);
      await fleetRests(world, situation.pods);
      await expectUpgrade(world, situation);
    });
  }
});

it("takes a rollout up from the format-1 record on its policies when Redis is lost", async () => {
  const wave = SITUATIONS.find(({ name }) => name === "wave")!;
  const world = await wave.open();
  await restore(world, { ...saved.get(wave.name)!, redis: {} });
  await fleetRests(world, wave.pods);
  const witness = world.ns.witness();

  await world.runBot();
  await world.click(/Resume/);
  await world.offered(/to 75%/);
  await fleetRests(world, wave.pods);
  expect(started(witness)).toEqual([0, 0, 0]);
  await world.click(/Abort/);
  await world.ends("aborted");
  await fleetRests(world, [{ v1: 4 }, {}, {}]);
});
