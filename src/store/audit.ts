import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import { AUDIT_FORMAT, type AuditEntry } from "./commit.js";
import { key } from "./redis.js";

const PAGE = 1000;
/** Entries are ordered by Redis's clock and stamped by the bot's. */
const CLOCK_SKEW = 3_600_000;

export interface AuditFilter {
  app?: string;
  by?: string;
  since?: number;
  until?: number;
}

/** Oldest first, a page in memory at a time. */
export async function* readAudit(
  redis: Redis,
  { app, by, since, until }: AuditFilter = {},
): AsyncGenerator<AuditEntry> {
  let start = since === undefined ? "-" : String(Math.max(0, since - CLOCK_SKEW));
  const end = until === undefined ? "+" : String(until + CLOCK_SKEW);
  for (;;) {
    const page = await redis.xrange(key("audit"), start, end, "COUNT", PAGE);
    for (const [id, [, json = ""]] of page) {
      start = `(${id}`;
      const entry = parseRecord<AuditEntry>(json, AUDIT_FORMAT);
      const inTime = entry.at >= (since ?? 0) && entry.at < (until ?? Infinity);
      if (inTime && (!app || entry.app === app) && (!by || entry.by === by)) yield entry;
    }
    if (page.length < PAGE) return;
  }
}
