import { expect, it } from "vitest";
import { parseCommand } from "../../src/commands/parse/command.js";
import { openWorld } from "../support/world.js";
import { expectUntouched } from "./support.js";

it.each([
  ["wave all 25 %, 50 %", "wave all 25,50"],
  ["wave all 25/50/100", "wave all 25,50,100"],
  ["wave all 25% / 50%", "wave all 25,50"],
  ["canary member1 --wait 5 min --tag v2", "canary member1 --wait 5m --tag v2"],
  ["rolling --deadline 2 hours member1", "rolling member1 --deadline 2h"],
  ["canary member1 and member2", "canary member1,member2"],
  ["canary member1, member2, and member3", "canary member1,member2,member3"],
  ["canary --cluster member1 --cluster=member2", "canary member1,member2"],
  ["abort --cluster member1", "abort member1"],
  ["rolling all --dry-run", "plan rolling all"],
  ["rolling --dry-run all", "plan rolling all"],
  ["plan rolling all --dry-run=server", "plan rolling all"],
])("understands %j", (typed, clean) => {
  expect(parseCommand(typed)).toEqual(parseCommand(clean));
});

it.each([
  ["abort --cluster", "needs a value"],
  ["abort --cluster=", "needs a value"],
  ["finalize --dry-run", "Nothing was changed"],
  ["abort and", "Name the clusters"],
])("does not take %j for the whole fleet", (typed, answer) => {
  expect(() => parseCommand(typed)).toThrow(answer);
});

it("answers a slip with the person's own line put right, and starts nothing", async () => {
  const world = await openWorld();
  const corrections = {
    "canary member1 v2": "canary member1 --tag v2",
    "plan canary member1 1.42.0-RC1 --wait 1m": "plan canary member1 --tag 1.42.0-RC1 --wait 1m",
    "canary member1 tag=v2": "canary member1 --tag v2",
    "canary member1 --image v2": "canary member1 --tag v2",
    "canary member1 10% --tag v2": "wave member1 10% --tag v2",
    "plan rolling all 25,50,100": "plan wave all 25,50,100",
    "finalize member1": "promote member1",
  };
  for (const [typed, meant] of Object.entries(corrections))
    expect.soft(await world.ask(typed), typed).toContain(`Did you mean \`/rollout ${meant}\`?`);
  expect(await world.ask("canary al --tag v2")).not.toContain("Did you mean");
  await expectUntouched(world);
});
