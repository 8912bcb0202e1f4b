// What is remembered of each staged release, to tell later which rollout was its own.
import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import type { Operation } from "../store/commit.js";
import { key } from "../store/redis.js";

const STAGING_FORMAT = 1;
const REMEMBER_SECONDS = 30 * 24 * 3600;

export interface Staging {
  id: string;
  source: string;
  fingerprint: string;
  /** As it was posted. */
  text: string;
  /** The last rollout that had ended by then. Ids are compared and not times, because replicas' clocks differ. */
  after?: string;
  /** The rollout that was open then, and how many of its releases were past. */
  during?: { rollout: string; past: number };
}

/** Without an id, the latest. */
export async function stagingOf(redis: Redis, app: string, id?: string): Promise<Staging | undefined> {
  const json = await redis.get(id === undefined ? key("staging", app) : key("staging", app, id));
  return json ? parseRecord<Staging & { format: typeof STAGING_FORMAT }>(json, STAGING_FORMAT) : undefined;
}

export function setStaging(app: string, staging: Staging): Operation[] {
  const json = JSON.stringify({ format: STAGING_FORMAT, ...staging });
  return [
    ["SET", key("staging", app), json],
    ["SET", key("staging", app, staging.id), json, "EX", REMEMBER_SECONDS],
  ];
}
