import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import type { Operation } from "./commit.js";
import { key } from "./redis.js";

const FREEZE_FORMAT = 1;

/** Each person has a freeze of their own, so that setting a short one cannot lift someone else's. */
export interface Freeze {
  format: typeof FREEZE_FORMAT;
  by: string;
  reason: string;
  until?: number;
  /** When it was set, which tells it from an earlier one with the same reason. */
  at?: number;
}

export async function freezesOf(redis: Redis, app: string): Promise<Freeze[]> {
  const stored = await redis.hvals(key("freezes", app));
  return stored.map((json) => parseRecord<Freeze>(json, FREEZE_FORMAT));
}

export function setFreeze(app: string, freeze: Omit<Freeze, "format">): Operation {
  return ["HSET", key("freezes", app), freeze.by, JSON.stringify({ format: FREEZE_FORMAT, ...freeze })];
}

export function liftFreeze(app: string, { by }: Freeze): Operation {
  return ["HDEL", key("freezes", app), by];
}
