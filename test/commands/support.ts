import { expect } from "vitest";
import { type Message, textOf } from "../../src/sandbox/slack/index.js";
import { DEPLOYER, type World } from "../support/world.js";

/** Clicks, and returns the text of the private answer. */
export async function clicked(world: World, message: Message | undefined, label: RegExp, user = DEPLOYER) {
  return textOf(await world.answerTo(user, () => world.slack.click(user, message, label)));
}

/** Types a command whose answer has buttons. */
export const prompted = (world: World, text: string, user = DEPLOYER) =>
  world.answerTo(user, () => world.type(text, user));

export async function expectAnswers(world: World, answers: Record<string, string | RegExp>, user = DEPLOYER) {
  for (const [text, answer] of Object.entries(answers)) expect.soft(await world.ask(text, user), text).toMatch(answer);
}

export async function expectUntouched(world: World) {
  expect(world.cards()).toEqual([]);
  expect(await world.leftovers()).toEqual([]);
}

export const recorded = async (world: World, kind: string) =>
  (await world.audit()).filter((entry) => entry.kind === kind).map(({ text }) => text);

/** Everything that the bot has sent to Slack. */
export const sent = (world: World) => JSON.stringify(world.slack.calls.map(({ args }) => args));

export const configMap = (name: string, data: object) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});
