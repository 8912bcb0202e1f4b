// Rate limits that all replicas share.
import type { Redis } from "ioredis";
import { key, script } from "./redis.js";

export interface Bucket {
  name: string;
  size: number;
  /** Milliseconds until a used token is back. */
  refill: number;
}

/**
 * KEYS[1] when the bucket will be full again
 * ARGV[1] now, ARGV[2] ms a token, ARGV[3] the most ms of tokens that may be out afterwards
 * Returns 0 having taken a token, else the ms to wait.
 */
const takeToken = script(
  "rolloutBotTake",
  `
local now = tonumber(ARGV[1])
local owed = math.max(0, tonumber(redis.call("GET", KEYS[1]) or "0") - now) + tonumber(ARGV[2])
if owed > tonumber(ARGV[3]) then return owed - tonumber(ARGV[3]) end
redis.call("SET", KEYS[1], string.format("%.0f", now + owed), "PX", string.format("%.0f", owed))
return 0`,
);

/** Leaves `reserve` tokens for more urgent callers. Returns 0, or how long to wait. */
export function take(redis: Redis, { name, size, refill }: Bucket, reserve = 0): Promise<number> {
  return takeToken(redis, [key("bucket", name)], [Date.now(), refill, (size - reserve) * refill]);
}

/** Empties the bucket so that its next token comes after `pause`. */
export async function drain(redis: Redis, { name, size, refill }: Bucket, pause: number): Promise<void> {
  const owed = pause + (size - 1) * refill;
  await redis.set(key("bucket", name), Date.now() + owed, "PX", owed);
}
