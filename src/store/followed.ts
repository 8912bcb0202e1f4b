// How far each app has followed the one upstream.
import type { Redis } from "ioredis";
import { recordIn, type Swap, swapIn } from "./commit.js";

const FOLLOWED_FORMAT = 2;

export interface Followed {
  format: typeof FOLLOWED_FORMAT;
  upstream: string;
  /** Names the last finalize or rollback there that was acted on. */
  verdict: string;
  /** The images of the last offer, until that is withdrawn, and its candidate. */
  offer?: { images: string[]; candidate?: string };
}

export function followedOf(redis: Redis, app: string): Promise<Followed | undefined> {
  return recordIn(redis, "followed", app, FOLLOWED_FORMAT);
}

export function setFollowed(app: string, before: Followed | undefined, after: Omit<Followed, "format">): Swap {
  return swapIn("followed", app, before, { ...after, format: FOLLOWED_FORMAT });
}
