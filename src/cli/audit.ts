import { pipeline } from "node:stream/promises";
import { stringify } from "csv-stringify";
import { pino } from "pino";
import { z } from "zod";
import { readStorageSettings } from "../config/environment.js";
import { readAudit } from "../store/audit.js";
import { connect } from "../store/redis.js";
import { duration } from "../common/values.js";

interface AuditOptions {
  app?: string;
  user?: string;
  since?: string;
  until?: string;
  format: "jsonl" | "csv";
}

const COLUMNS = ["time", "app", "context", "rollout", "kind", "by", "text"];

/** A time without a zone is ambiguous, and so is a bare number. */
const moment = z.union([
  z
    .union([z.iso.datetime({ offset: true }), z.iso.datetime({ offset: true, precision: -1 }), z.iso.date()])
    .transform(Date.parse),
  z
    .string()
    .regex(/[a-z]$/i)
    .transform((text): string | number => text)
    .pipe(duration)
    .transform((ago) => Date.now() - ago),
]);

function momentOf(option: string, text: string | undefined): number | undefined {
  const parsed = moment.optional().safeParse(text);
  if (!parsed.success)
    throw new Error(
      `${option}: expected a time with its zone (2026-05-01T08:00Z), a date, or a duration such as 24h, not "${text}"`,
    );
  return parsed.data;
}

export async function audit({ app, user, since, until, format }: AuditOptions): Promise<void> {
  const filter = { app, by: user, since: momentOf("--since", since), until: momentOf("--until", until) };
  const redis = await connect(readStorageSettings(process.env), pino({ level: "silent" }));
  async function* rows(): AsyncGenerator<object | string> {
    for await (const { at, offer: _, ...entry } of readAudit(redis, filter)) {
      const row = { time: new Date(at).toISOString(), ...entry };
      yield format === "csv" ? row : `${JSON.stringify(row)}\n`;
    }
  }
  try {
    if (format === "csv")
      await pipeline(rows, stringify({ header: true, columns: COLUMNS, escape_formulas: true }), process.stdout);
    else await pipeline(rows, process.stdout);
  } catch (error) {
    // The reader, such as `head`, has had enough.
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
  } finally {
    redis.disconnect();
  }
}
