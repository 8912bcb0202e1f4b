// The release that CI has staged for an app, or that the app which it follows has finalized.
import type { Redis } from "ioredis";
import type { Origin } from "../release/propose.js";
import { type Operation, recordIn, type Swap, swapIn } from "./commit.js";
import { key } from "./redis.js";

const CANDIDATE_FORMAT = 1;

/** `mayStart`: `autoStart` has yet to start it. */
export type Staged = Origin & { id: string; at: number; mayStart?: boolean };
export type Candidate = Staged & { format: typeof CANDIDATE_FORMAT };

export function candidateOf(redis: Redis, app: string): Promise<Candidate | undefined> {
  return recordIn(redis, "candidates", app, CANDIDATE_FORMAT);
}

export function replaceCandidate(app: string, before: Candidate | undefined, after: Staged | undefined): Swap {
  return swapIn("candidates", app, before, after && { format: CANDIDATE_FORMAT, ...after });
}

export function setCandidate(app: string, candidate: Staged): Operation {
  return ["HSET", key("candidates"), app, JSON.stringify({ format: CANDIDATE_FORMAT, ...candidate })];
}
