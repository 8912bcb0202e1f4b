// What the bot last saw of each app's template in Karmada, and what it has done about that.
import type { Redis } from "ioredis";
import type { Revision } from "../planner/model/revision.js";
import { recordIn, type Swap, swapIn } from "./commit.js";

const SIGHTING_FORMAT = 2;

export interface Sighting {
  format: typeof SIGHTING_FORMAT;
  fingerprint: string;
  at: number;
  /** Without a guard: the revision itself, for the diff of the next change and the way back from it. */
  revision?: Revision;
  /** When Karmada came to have `fingerprint`, while more of several workloads may follow. */
  changedAt?: number;
  /** Under a guard: the approved revision that it was compared with. */
  approved?: string;
  /** It has yet to be offered. */
  due?: boolean;
  /** The last that was offered, until that is withdrawn or approved. */
  offered?: string;
  /** `autoStart` may start it. Never so for the first that a Redis sees, which may have lost a freeze. */
  mayStart?: boolean;
  /** The last notice about the guard. */
  notice?: string;
}

export function sightingOf(redis: Redis, app: string): Promise<Sighting | undefined> {
  return recordIn(redis, "sightings", app, SIGHTING_FORMAT);
}

/** The part of a commit that replaces `before`, unless another worker has done so. */
export function setSighting(app: string, before: Sighting | undefined, after: Omit<Sighting, "format">): Swap {
  return swapIn("sightings", app, before, { ...after, format: SIGHTING_FORMAT });
}
