import fc from "fast-check";
import { expect, test } from "vitest";
import { World } from "./model/world.js";
import { RACES } from "./races.js";
import { SCENARIOS } from "./scenarios.js";
import { seeds, stories, tell } from "./stories.js";

const runs = Number(process.env.PLANNER_RUNS ?? 300);
const seed = Number(process.env.PLANNER_SEED ?? 1);
const options = { timeout: 60_000 + runs * 100 };

test.each(Object.keys(SCENARIOS))("%s ends the same under any lag", options, (name) => {
  const { script, outcome, ...setup } = SCENARIOS[name];
  const property = fc.property(seeds, (lags) => {
    const world = new World({ ...setup, seed: lags }).play(...script);
    expect([world.rollout.phase, world.rollout.outcome?.kind]).toEqual(["closed", outcome]);
    world.judge.ended();
  });
  fc.assert(property, { seed, numRuns: Math.ceil(runs / 100), endOnFailure: true });
});

test.each(Object.entries(RACES))("the guarantees hold when %s", (_, story) => {
  expect(() => tell(story)).not.toThrow();
});

test("the guarantees hold at every step under random commands, scaling, faults and lag", options, () => {
  const property = fc.property(stories, (story) => tell(story));
  expect(() => fc.assert(property, { seed, numRuns: runs, includeErrorInReport: true })).not.toThrow();
});
