// How far each app has followed the one upstream.
import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import { type Swap, swapIn } from "./commit.js";
import { key } from "./redis.js";

const FOLLOWED_FORMAT = 2;

export interface Followed {
  format: typeof FOLLOWED_FORMAT;
  upstream: string;
  /** Names the last finalize or rollback there that was acted on. */
  verdict: string;
  /** The images of the last offer, until that is withdrawn, and its candidate. */
  offer?: { images: string[]; candidate?: string };
}

export async function followedOf(redis: Redis, app: string): Promise<Followed | undefined> {
  const json = await redis.hget(key("followed"), app);
  return json ? parseRecord<Followed>(json, FOLLOWED_FORMAT) : undefined;
}

export function setFollowed(app: string, before: Followed | undefined, after: Omit<Followed, "format">): Swap {
  return swapIn("followed", app, before, { ...after, format: FOLLOWED_FORMAT });
}
