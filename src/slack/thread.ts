// Posts the audit entries that wait for a rollout's thread, or for a channel. No entry holds up those behind it.
import type { WebClient } from "@slack/web-api";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import type { AuditEntry } from "../store/commit.js";
import type { Delivery } from "../store/deliveries.js";
import { LIMITS, RESERVE } from "./limits.js";
import { CLOSED_CHANNEL, Deferred, postOnce, refusalOf } from "./post.js";
import { type Message, sizeOf } from "./views/kit.js";
import { entriesMessage, isLoud } from "./views/thread.js";

const ENTRIES_A_MESSAGE = 30;
const LOOK_AHEAD = 300;
const CLOSED_THREAD = [
  "restricted_action_thread_locked",
  "restricted_action_non_threadable_channel",
  "cannot_reply_to_message",
];

/** What is tried, in this order, for a message that Slack refuses. The audit log has what is dropped. */
const FALLBACKS = ["whole", "plain", "channel", "thread", "dropped"] as const;
type Fallback = (typeof FALLBACKS)[number];

function fallbackAfter(tried: Fallback, refusal: string, mayGoToChannel: boolean): Fallback {
  if (tried === "whole" && !CLOSED_THREAD.includes(refusal)) return "plain";
  if (tried === "channel") return "thread";
  return tried !== "thread" && mayGoToChannel ? "channel" : "dropped";
}

export async function postEntries(
  services: Services,
  slack: WebClient,
  id: string,
  rollout: Rollout | undefined,
  delivery: Delivery,
): Promise<void> {
  const { apps, deliveries, metrics, log } = services;
  const waiting = await deliveries.outbox(id, LOOK_AHEAD);
  const [first] = waiting;
  if (!first) return;
  const before = Number(delivery.posted ?? 0);
  const fallback = FALLBACKS.find((each) => delivery.fallback === `${before} ${each}`) ?? "whole";
  const draw = (entries: AuditEntry[]): Message => entriesMessage(entries, apps.get(first.app ?? ""), rollout);

  // What also goes to the channel, or has buttons, gets a message of its own.
  const differs = waiting.findIndex((entry, index) => index > 0 && (!rollout || isLoud(entry) !== isLoud(first)));
  const entries = waiting.slice(0, Math.min(ENTRIES_A_MESSAGE, differs < 0 ? Infinity : differs));
  while (entries.length > 1 && (fallback === "plain" || sizeOf(draw(entries).blocks) > LIMITS.message)) entries.pop();
  const message = draw(entries);
  const isUrgent = !rollout || waiting.some(({ kind }) => kind === "alert" || kind === "approval-request");
  const expect = { posted: delivery.posted ?? "" };

  let count = entries.length;
  try {
    const post = {
      delivery: id,
      mark: "unsurePost" as const,
      expect,
      key: `${id}/${before}/${first.at}`,
      count,
      channel: rollout?.channel ?? id.slice(1),
      thread: fallback === "channel" ? undefined : delivery.card,
      broadcast: isLoud(first) && fallback !== "thread",
      reserve: RESERVE.post[isUrgent ? "alert" : "routine"],
      message: fallback === "whole" ? message : { ...message, blocks: [] },
    };
    ({ count } = await postOnce(services, slack, post, delivery.unsurePost));
    for (const { kind, at } of waiting.slice(0, count))
      metrics.slackLagSeconds.observe({ kind }, (Date.now() - at) / 1000);
  } catch (error) {
    const refusal = refusalOf(error);
    // Nothing else would get through either, so the thread catches up later.
    if (!refusal || CLOSED_CHANNEL.includes(refusal)) throw error;
    const next = fallbackAfter(fallback, refusal, rollout !== undefined && isLoud(first));
    log.warn({ delivery: id, cause: refusal, next }, "Slack refused a post");
    if (next !== "dropped") {
      await deliveries.swap(id, expect, { fallback: `${before} ${next}` });
      throw new Deferred(0);
    }
  }
  await deliveries.markPosted(id, before, count);
  if (count < waiting.length) throw new Deferred(0);
}
