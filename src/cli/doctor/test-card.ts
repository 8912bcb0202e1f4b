// Does in a channel what the bot does with a rollout's card, through the same calls.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { WebClient } from "@slack/web-api";
import { pino } from "pino";
import { type Environment, readSettings } from "../../config/environment.js";
import { webClient } from "../../slack/client.js";
import { Deferred, editPost, findPost, retryAfter, sendPost, slackErrorOf } from "../../slack/post.js";
import { context, header, type Message, section, time } from "../../slack/views/kit.js";
import { fault, type Finding, ok, warning } from "./finding.js";

const MOST_TRIES = 4;
const LOOK_AGAIN_MS = 500;
const FIXES: Record<string, string> = {
  not_in_channel: "Invite the bot there with `/invite`.",
  channel_not_found: "Check the id. If the channel is private, invite the bot there with `/invite`.",
  is_archived: "Unarchive the channel, or use another.",
  missing_scope: "Give the app the scopes in app-manifest.yml, and reinstall it.",
};

export async function* checkCards(environment: Environment, channels: string[]): AsyncGenerator<Finding> {
  if (channels.length === 0) throw new Error("There is no app, so name a channel: `--test-card C0123456789`.");
  // Slack would post to a name or to a person, and then know of no such channel for the edit.
  const odd = channels.find((channel) => !/^[CG][A-Z0-9]+$/.test(channel));
  if (odd !== undefined) throw new Error(`--test-card: expected a channel id such as C0123456789, not "${odd}".`);
  const slack = webClient(readSettings(environment), pino({ level: "silent" }));
  for (const channel of new Set(channels)) yield await checkCard(slack, channel);
}

function testCard(state: string): Message {
  const note = context(`From \`rollout-bot doctor\`, ${time(Date.now())}`, "It is no rollout, and may be deleted.");
  return { text: `Test card: ${state}`, blocks: [header("Test card"), section(state), ...note] };
}

async function checkCard(slack: WebClient, channel: string): Promise<Finding> {
  const since = Date.now();
  let doing = "";
  const step = async <T>(what: string, call: () => Promise<T>): Promise<T> => {
    doing = what;
    for (let tries = 1; ; tries++) {
      try {
        const result = await call();
        if (result !== undefined || tries === MOST_TRIES) return result;
        // A new message may be late in the history.
        await sleep(LOOK_AGAIN_MS);
      } catch (error) {
        const pause = error instanceof Deferred ? error.wait : retryAfter(error);
        if (pause === undefined) throw error;
        if (tries === MOST_TRIES) throw new Error("Slack keeps limiting the rate", { cause: error });
        await sleep(pause);
      }
    }
  };
  try {
    const card = { channel, key: `test-${randomUUID()}`, count: 0 };
    const ts = await step("post a card", () => sendPost(slack, { ...card, message: testCard("Posted.") }));
    await step("edit its card", () => editPost(slack, channel, ts, testCard("Posted and edited.")).then(() => ts));
    const reply = { ...card, key: `${card.key}/reply`, thread: ts };
    const message = { text: "A reply to the test card.", blocks: [section("A rollout's events come here.")] };
    const replyTs = await step("reply to its card", () => sendPost(slack, { ...reply, message }));
    const { permalink } = await step("link to its card", () => slack.chat.getPermalink({ channel, message_ts: ts }));
    if ((await step("find its card again", () => findPost(slack, card, since)))?.ts !== ts)
      throw new Error("the history has no message with its metadata");
    if ((await step("find its reply again", () => findPost(slack, reply, since)))?.ts !== replyTs)
      return warning(
        `The bot posted, edited and threaded a card in ${channel}, but cannot find its reply again: ${permalink}`,
        "Rollouts work. Where Slack's answer to a reply is lost, that reply may be posted twice.",
      );
    return ok(`The bot posted, edited and threaded a card in ${channel}, and found both messages again: ${permalink}`);
  } catch (error) {
    const refusal = slackErrorOf(error);
    return fault(
      `The bot cannot ${doing} in ${channel}: ${refusal ?? (error as Error).message}.`,
      FIXES[refusal ?? ""] ?? "Run this again. If it stays, ask a workspace administrator what apps may do there.",
    );
  }
}
