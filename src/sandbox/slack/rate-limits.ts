import { type Args, stringOf } from "./workspace.js";

/** A token bucket per method. `chat.postMessage` has one per channel; the others one for the workspace. */
type RateLimits = Record<string, { perMinute: number; burst: number }>;

export interface RateOptions {
  /** Laid over Slack's real limits, by method. `false` turns them all off. */
  rateLimits?: RateLimits | false;
  /** Refills the buckets this many times faster. Default 1. */
  rateScale?: number;
}

const tier = (perMinute: number): RateLimits[string] => ({ perMinute, burst: perMinute });
const SLACK_LIMITS: RateLimits = {
  "chat.postMessage": { perMinute: 60, burst: 5 },
  "chat.update": tier(50),
  "chat.postEphemeral": tier(100),
  "conversations.history": tier(50),
  "conversations.replies": tier(50),
  "apps.connections.open": tier(50),
  "usergroups.list": tier(20),
  "usergroups.users.list": tier(20),
  "users.info": tier(100),
  "views.open": tier(100),
  "views.publish": tier(100),
};

/** Returns a function that takes a token and gives 0, or else gives the seconds for `Retry-After`. */
export function rateLimiter({ rateLimits, rateScale = 1 }: RateOptions): (method: string, args: Args) => number {
  const limits = rateLimits === false ? {} : { ...SLACK_LIMITS, ...rateLimits };
  const buckets = new Map<string, { tokens: number; at: number }>();
  return (method, args) => {
    const limit = limits[method];
    if (!limit) return 0;
    const key = method === "chat.postMessage" ? `${method} ${stringOf(args.channel)}` : method;
    const now = Date.now();
    const perMs = (limit.perMinute * rateScale) / 60_000;
    const last = buckets.get(key) ?? { tokens: limit.burst, at: now };
    const tokens = Math.min(limit.burst, last.tokens + (now - last.at) * perMs);
    if (tokens < 1) return Math.ceil((1 - tokens) / perMs / 1000);
    buckets.set(key, { tokens: tokens - 1, at: now });
    return 0;
  };
}
