import { expect, test } from "vitest";
import { transcribe } from "./model/transcript.js";
import { World } from "./model/world.js";
import { SCENARIOS } from "./scenarios.js";

test.each(Object.keys(SCENARIOS))("%s", async (name) => {
  const { script, outcome, ...setup } = SCENARIOS[name];
  const world = new World(setup);
  const lines = transcribe(world);
  world.play(...script);
  expect(world.rollout).toMatchObject({ status: { phase: "closed" }, spec: { outcome: { kind: outcome } } });
  world.judge.ended();
  const heading = `${name}: maxSurge ${world.limits.surge}, maxUnavailable ${world.limits.unavailable}`;
  await expect(`${[heading, ...lines].join("\n")}\n`).toMatchFileSnapshot(`transcripts/${name}.txt`);
});
