// Paced calls to Slack, and posting at most once without an idempotency key.
import { type WebClient, WebAPIPlatformError, WebAPIRateLimitedError } from "@slack/web-api";
import type { Services } from "../services.js";
import { type Bucket, drain, take } from "../store/buckets.js";
import { CALL_TIMEOUT_MS } from "./client.js";
import { postsIn } from "./limits.js";
import type { Message } from "./views/kit.js";

export const BAD_TOKEN = [
  "invalid_auth",
  "not_authed",
  "account_inactive",
  "token_revoked",
  "token_expired",
  "not_allowed_token_type",
];
const EVENT_TYPE = "rollout_bot_post";
/** Slack's clock and the bot's may differ by this much. */
const CLOCK_SKEW_MS = 300_000;
/** A worker that was held up for longer since it marked its attempt does not make it. */
const SEND_WITHIN_MS = 1000;
/** Slack documents that after these, the call may have taken effect all the same. */
const UNSURE_ERRORS = ["fatal_error", "internal_error", "request_timeout", "service_unavailable", "update_failed"];
/** The card is gone, or the bot may not read threads: some editions of Slack's reference ask for a user token. */
const NO_THREAD = [
  "thread_not_found",
  "missing_scope",
  "not_allowed_token_type",
  "no_permission",
  "method_not_supported_for_channel_type",
];
/** A rate limit may also come as a plain error, which names no time. */
const RATE_LIMITED = ["rate_limited", "ratelimited"];
const RATE_LIMITED_MS = 2000;

/** After these no message of the bot's gets into the channel, whatever its size or thread. */
export const CLOSED_CHANNEL = [
  "not_in_channel",
  "channel_not_found",
  "is_archived",
  "restricted_action",
  "restricted_action_read_only_channel",
  "ekm_access_denied",
  "missing_scope",
  "no_permission",
  "access_denied",
  "team_access_not_granted",
  "message_limit_exceeded",
  "accesslimited",
  "app_access_restricted",
  "enterprise_is_restricted",
  "two_factor_setup_required",
  "team_not_found",
  "org_login_required",
  "team_added_to_org",
  ...BAD_TOKEN,
];

/** Not a failure: the delivery goes on later. */
export class Deferred extends Error {
  constructor(readonly wait: number) {
    super(`deferred for ${wait} ms`);
  }
}

export function slackErrorOf(error: unknown): string | undefined {
  return error instanceof WebAPIPlatformError ? error.data.error : undefined;
}

/** Slack's reason, where it is certain that the call did nothing. */
export function refusalOf(error: unknown): string | undefined {
  const code = slackErrorOf(error);
  return code && !UNSURE_ERRORS.includes(code) ? code : undefined;
}

export function didNothing(error: unknown): boolean {
  return error instanceof WebAPIRateLimitedError || refusalOf(error) !== undefined;
}

/** The milliseconds to wait, if this is a rate limit. */
export function retryAfter(error: unknown): number | undefined {
  if (error instanceof WebAPIRateLimitedError) return error.retryAfter * 1000;
  return RATE_LIMITED.includes(slackErrorOf(error) ?? "") ? RATE_LIMITED_MS : undefined;
}

export async function paced<T>(
  { redis }: Services,
  bucket: Bucket,
  reserve: number,
  call: () => Promise<T>,
): Promise<T> {
  const wait = await take(redis, bucket, reserve);
  if (wait > 0) throw new Deferred(wait);
  try {
    return await call();
  } catch (error) {
    const pause = retryAfter(error);
    if (pause === undefined) throw error;
    await drain(redis, bucket, pause);
    throw new Deferred(pause);
  }
}

export interface Post {
  /** Whose delivery this is, and the field of it that marks an attempt without an answer. */
  delivery: string;
  mark: "unsureCard" | "unsurePost";
  /** The field that changes once it is posted, as it was read. */
  expect: { card: string } | { posted: string };
  /** Tells this post from any other in the same place. */
  key: string;
  /** How many entries it covers. */
  count: number;
  channel: string;
  thread?: string;
  broadcast?: boolean;
  reserve: number;
  message: Message;
}

export interface Posted {
  ts: string;
  count: number;
}

/** `tried` is the mark as it was read: when an earlier attempt was made, if its outcome is unknown. */
export async function postOnce(
  services: Services,
  slack: WebClient,
  post: Post,
  tried: string | undefined,
): Promise<Posted> {
  const { deliveries } = services;
  const { delivery, mark, count, channel } = post;
  if (tried) {
    // The attempt may still be on its way, so only a look that begins after its time is up can rule it out.
    const patience = Number(tried) + SEND_WITHIN_MS + CALL_TIMEOUT_MS - Date.now();
    const found = await findPost(slack, post, Number(tried));
    if (found) return found;
    if (patience > 0) throw new Deferred(patience);
  }
  return paced(services, postsIn(channel), post.reserve, async () => {
    const now = Date.now();
    const attempt = { [mark]: String(now) };
    const withdraw = (): Promise<boolean> => deliveries.swap(delivery, attempt, { [mark]: "" });
    if (!(await deliveries.swap(delivery, { ...post.expect, [mark]: tried ?? "" }, attempt))) throw new Deferred(100);
    if (Date.now() - now > SEND_WITHIN_MS) {
      await withdraw();
      throw new Deferred(0);
    }
    try {
      return { ts: await sendPost(slack, post), count };
    } catch (error) {
      if (didNothing(error)) await withdraw();
      throw error;
    }
  });
}

/** Returns the message's `ts`. */
export async function sendPost(
  slack: WebClient,
  { key, count, channel, thread, broadcast, message }: Omit<Post, "delivery" | "mark" | "expect" | "reserve">,
): Promise<string> {
  const place = thread ? { thread_ts: thread, reply_broadcast: broadcast === true } : {};
  const metadata = { event_type: EVENT_TYPE, event_payload: { key, count } };
  const unfurling = { unfurl_links: false, unfurl_media: false };
  const { ts = "" } = await slack.chat.postMessage({ channel, ...message, ...place, metadata, ...unfurling });
  return ts;
}

/** The metadata stays. Without `parse`, an edit would have its text parsed as if a person had typed it, unlike a post. */
export async function editPost(slack: WebClient, channel: string, ts: string, message: Message): Promise<void> {
  await slack.chat.update({ channel, ts, ...message, parse: "none" });
}

export async function findPost(
  slack: WebClient,
  post: Pick<Post, "channel" | "thread" | "key">,
  since: number,
): Promise<Posted | undefined> {
  const { channel, thread, key } = post;
  const range = {
    channel,
    oldest: ((since - CLOCK_SKEW_MS) / 1000).toFixed(6),
    include_all_metadata: true,
    limit: 200,
  };
  let cursor: string | undefined;
  try {
    do {
      const page = await (thread
        ? slack.conversations.replies({ ...range, ts: thread, cursor })
        : slack.conversations.history({ ...range, cursor }));
      for (const { ts = "", metadata } of page.messages ?? []) {
        const payload = metadata?.event_payload as { key?: string; count?: number } | undefined;
        if (metadata?.event_type === EVENT_TYPE && payload?.key === key) return { ts, count: Number(payload.count) };
      }
      cursor = page.response_metadata?.next_cursor;
    } while (cursor);
  } catch (error) {
    const pause = retryAfter(error);
    if (pause !== undefined) throw new Deferred(pause);
    if (!thread || !NO_THREAD.includes(slackErrorOf(error) ?? "")) throw error;
    // A reply to a deleted card lands in the channel, and so does an alert. Others may be doubled, but are never lost.
    return findPost(slack, { ...post, thread: undefined }, since);
  }
  return undefined;
}
