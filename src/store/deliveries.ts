// What Slack has been told of each rollout or channel, and what is still to be posted.
import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import { AUDIT_FORMAT, type AuditEntry, type Operation } from "./commit.js";
import { key, script } from "./redis.js";

export interface Delivery {
  /** Rises with every change that Slack should hear of. */
  changes?: string;
  card?: string;
  permalink?: string;
  /** Hash of the card as drawn, what it asked of people, and when. */
  drawn?: string;
  attention?: string;
  drawnAt?: string;
  /** The turn whose next step the card offers. */
  offered?: string;
  /** When to draw the card once more, in case an unconfirmed edit has landed on top of it. */
  redrawAt?: string;
  /** Set while a post may have been made without its answer arriving: when it was tried. */
  unsureCard?: string;
  unsurePost?: string;
  /** Entries posted so far. */
  posted?: string;
  /** After a refusal: the count of `posted` that it was at, and how the next message is to be tried. */
  fallback?: string;
  /** Why Slack refused the first card, which called the rollout off. */
  refused?: string;
  /** Where to tell the asker if the card cannot be posted. */
  responseUrl?: string;
}

/**
 * KEYS[1] the delivery, KEYS[2] its outbox
 * ARGV[1] entries posted before, ARGV[2] entries posted now
 * Drops them from the outbox, unless another worker already has.
 */
const markPosted = script(
  "rolloutBotPosted",
  `
if (redis.call("HGET", KEYS[1], "posted") or "0") ~= ARGV[1] then return 0 end
redis.call("LTRIM", KEYS[2], ARGV[2], -1)
redis.call("HINCRBY", KEYS[1], "posted", ARGV[2])
return redis.call("HDEL", KEYS[1], "unsurePost")`,
);

/**
 * KEYS[1] the delivery, KEYS[2] the undelivered
 * ARGV[1] the id, ARGV[2] `changes` when the delivery began, ARGV[3] when to go on, or "" if all is done, ARGV[4] now
 * After a change since then it is due, even if another worker has settled that: this one may have drawn over it.
 */
const settle = script(
  "rolloutBotSettle",
  `
if (redis.call("HGET", KEYS[1], "changes") or "") ~= ARGV[2] then return redis.call("ZADD", KEYS[2], ARGV[4], ARGV[1]) end
if ARGV[3] == "" then return redis.call("ZREM", KEYS[2], ARGV[1]) end
return redis.call("ZADD", KEYS[2], ARGV[3], ARGV[1])`,
);

/**
 * KEYS[1] the delivery
 * ARGV[1] JSON: the fields as they were read, ARGV[2…] fields and values to set
 * Returns 1 having set them, or 0 if another worker has come between.
 */
const swap = script(
  "rolloutBotSwap",
  `
for field, value in pairs(cjson.decode(ARGV[1])) do
  if (redis.call("HGET", KEYS[1], field) or "") ~= value then return 0 end
end
redis.call("HSET", KEYS[1], unpack(ARGV, 2))
return 1`,
);

/** The outbox of messages that belong to a channel and to no rollout. */
export function channelOutbox(channel: string): string {
  return `#${channel}`;
}

export function answerTo(id: string, responseUrl: string): Operation {
  return ["HSET", key("delivery", id), "responseUrl", responseUrl];
}

export function cardRefused(id: string, refusal: string): Operation {
  return ["HSET", key("delivery", id), "refused", refusal];
}

/** Has the card looked for, from this time on, before one is posted. */
export function cardMayExist(id: string, since: number): Operation {
  return ["HSET", key("delivery", id), "unsureCard", since];
}

export class Deliveries {
  constructor(private readonly redis: Redis) {}

  get(id: string): Promise<Delivery> {
    return this.redis.hgetall(key("delivery", id));
  }

  /** An empty value stands for none. */
  async update(id: string, fields: Delivery): Promise<void> {
    await this.redis.hset(key("delivery", id), fields);
  }

  /** Updates only if the `expected` fields are still as given. */
  async swap(id: string, expected: Delivery, fields: Delivery): Promise<boolean> {
    const args = [JSON.stringify(expected), ...Object.entries<string>({ ...fields }).flat()];
    return (await swap(this.redis, [key("delivery", id)], args)) === 1;
  }

  /** Read after `get`, so that a claim on what was read there also covers these. */
  async outbox(id: string, count: number): Promise<AuditEntry[]> {
    const stored = await this.redis.lrange(key("outbox", id), 0, count - 1);
    return stored.map((json) => parseRecord<AuditEntry>(json, AUDIT_FORMAT));
  }

  async markPosted(id: string, before: number, count: number): Promise<void> {
    await markPosted(this.redis, [key("delivery", id), key("outbox", id)], [before, count]);
  }

  async settle(id: string, { changes = "" }: Delivery, goOnAt: number | undefined): Promise<void> {
    await settle(this.redis, [key("delivery", id), key("undelivered")], [id, changes, goOnAt ?? "", Date.now()]);
  }

  /** How many rollouts and channels have something to deliver. */
  backlog(): Promise<number> {
    return this.redis.zcard(key("undelivered"));
  }

  due(time: number): Promise<string[]> {
    return this.redis.zrangebyscore(key("undelivered"), "-inf", time);
  }
}
