// The release that CI has staged for an app, or that the app which it follows has finalized.
import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import type { Origin } from "../release/propose.js";
import type { Commit, Operation } from "./commit.js";
import { key } from "./redis.js";

const CANDIDATE_FORMAT = 1;

/** `mayStart`: `autoStart` has yet to start it. */
type Staged = Origin & { id: string; at: number; mayStart?: boolean };
export type Candidate = Staged & { format: typeof CANDIDATE_FORMAT };

export async function candidateOf(redis: Redis, app: string): Promise<Candidate | undefined> {
  const json = await redis.hget(key("candidates"), app);
  return json ? parseRecord<Candidate>(json, CANDIDATE_FORMAT) : undefined;
}

/** The part of a commit that replaces or removes `before`, unless someone has done so. */
export function replaceCandidate(
  app: string,
  before: Candidate | undefined,
  after: Staged | undefined,
): Required<Pick<Commit, "expect" | "operations">> {
  return {
    expect: [[key("candidates"), app, before ? JSON.stringify(before) : ""]],
    operations: [after ? setCandidate(app, after) : ["HDEL", key("candidates"), app]],
  };
}

export function setCandidate(app: string, candidate: Staged): Operation {
  return ["HSET", key("candidates"), app, JSON.stringify({ format: CANDIDATE_FORMAT, ...candidate })];
}
