import fc from "fast-check";
import { expect, test } from "vitest";
import { sum } from "../../src/planner/model/targets.js";
import { World } from "./model/world.js";
import { RACES } from "./races.js";
import { SCENARIOS } from "./scenarios.js";
import { type Kind, KINDS, seeds, storiesOf, tell } from "./stories.js";

const runs = Number(process.env.PLANNER_RUNS ?? 2200);
const seed = Number(process.env.PLANNER_SEED ?? 1);
const shareOf = ({ share = 1 }: Kind) => share;
const options = { timeout: 60_000 + runs * 100 };

test.each(Object.keys(SCENARIOS))("%s ends the same under any lag", options, (name) => {
  const { script, outcome, ...setup } = SCENARIOS[name];
  const property = fc.property(seeds, (lags) => {
    const world = new World({ ...setup, seed: lags }).play(...script);
    expect([world.rollout.status.phase, world.rollout.spec.outcome?.kind]).toEqual(["closed", outcome]);
    world.judge.ended();
  });
  fc.assert(property, { seed, numRuns: Math.ceil(runs / 500), endOnFailure: true });
});

test.each(Object.entries(RACES))("the guarantees hold when %s", (_, story) => {
  expect(() => tell(story)).not.toThrow();
});

test.each(Object.entries(KINDS))("the guarantees hold at every step of random stories: %s", options, (_, kind) => {
  const numRuns = Math.ceil((runs * shareOf(kind)) / sum(Object.values(KINDS).map(shareOf)));
  const reached = new Map<string, number>();
  const property = fc.property(storiesOf(kind), (story) => {
    for (const feature of tell(story)) reached.set(feature, (reached.get(feature) ?? 0) + 1);
  });
  expect(() => fc.assert(property, { seed, numRuns, includeErrorInReport: true })).not.toThrow();
  for (const [feature, percent] of Object.entries(kind.reaches))
    expect
      .soft((100 * (reached.get(feature) ?? 0)) / numRuns, `percent that reach "${feature}"`)
      .toBeGreaterThanOrEqual(percent);
});
