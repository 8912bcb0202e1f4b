// What a new user reads needs no docs.
import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { card } from "../../src/slack/views/card.js";
import { APP, cardStates, NOW } from "../slack/card-states.js";
import { DEPLOYER, openWorld, SECOND, VIEWER } from "../support/world.js";
import { clicked, expectUntouched, prompted } from "./support.js";

const PRIVATE = /\b(the (copy|template|gates)|settling|promoted|stable|straight to it|Nothing of the bot's)\b/i;

it("says none of the bot's private words on a card or in a thread", () => {
  const cards = Object.values(cardStates(3)).flatMap((rollout) => JSON.stringify(card(rollout, APP, NOW)).split("\\n"));
  const lines = readdirSync("test/planner/transcripts")
    .flatMap((name) => readFileSync(`test/planner/transcripts/${name}`, "utf8").split("\n"))
    .filter((line) => /^ *[\d.]+s /.test(line));
  expect(lines.length).toBeGreaterThan(1000);
  expect([...cards, ...lines].filter((line) => PRIVATE.test(line))).toEqual([]);
});

it("has a key to its dots, and says before a finalize that every pod will be replaced", () => {
  const shown = JSON.stringify(card(cardStates(3).canary, APP, NOW));
  expect(shown).toContain("● new pod  ◐ new, not ready  ○ old pod");
  expect(shown).toContain("Every pod in member1, member2, member3 will be replaced");
});

it("explains each verb's options, names who may act, and shows a plan's policies on request", async () => {
  const world = await openWorld();
  expect(await world.ask("help canary")).toMatch(/`--wait 10m` go on by itself[^]*`--replicas 2` canary pods/);
  expect(await world.ask("wave --help")).toMatch(/^(?![^]*--replicas)[^]*`--across-fleet` percentages/);
  expect(await world.ask("abort", VIEWER)).toContain(`Ask <@${DEPLOYER}>, <@${SECOND}>.`);

  const plan = await prompted(world, "plan canary member1 --tag v2");
  expect([textOf(plan).includes("overrideRules"), buttonsOf(plan)]).toEqual([false, ["Start", "Show policies"]]);
  expect(await clicked(world, plan, /Show policies/)).toContain("overrideRules");
  expect(await world.ask("canary member1 --tag v2 --policies")).toContain("goes with `plan`");
  await expectUntouched(world);
});

it("shows a refusal under its field, and takes the same form once that is mended", async () => {
  const world = await openWorld();
  await world.type("canary member1");
  await expect.poll(() => world.slack.modal(DEPLOYER)).toBeDefined();
  const errorsOf = async (values: Record<string, string>) => (await world.slack.submit(DEPLOYER, values)).errors;
  expect(await errorsOf({ tag: "v2", env: "DEBUG=1" })).toEqual({ env: expect.stringContaining("does not let DEBUG") });
  expect(await errorsOf({ tag: "v2", container: "db" })).toEqual({
    container: expect.stringContaining("no container"),
  });
  expect(await errorsOf({ tag: "v1" })).toEqual({ tag: expect.stringContaining("changes nothing") });
  expect(await errorsOf({ tag: "v2" })).toBeUndefined();
  await world.offered(/Promote member1/);
});
