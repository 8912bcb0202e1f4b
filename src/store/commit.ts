// The one way in which anything is changed: together with its audit entries, or not at all.
import type { Redis } from "ioredis";
import { parseRecord } from "../planner/model/formats.js";
import type { RolloutEvent } from "../planner/model/rollout.js";
import { COMMAND_TIMEOUT_MS, key, script } from "./redis.js";

export const AUDIT_FORMAT = 1;
/** Slack redelivers within minutes, and a confirmation lives for a day. */
const REMEMBER_SECONDS = 2 * 24 * 3600;

export interface AuditEntry extends RolloutEvent {
  format: typeof AUDIT_FORMAT;
  at: number;
  app?: string;
  context?: string;
  rollout?: string;
  /** Buttons for an entry that is posted to a channel. */
  offer?: { action: string; label: string; value: unknown; confirm: string }[];
  link?: { url: string; label: string };
}

export type Operation = [command: string, key: string, ...args: (string | number)[]];

export interface Commit {
  /** Each is a hash field and the value that it must have; empty for none. */
  expect?: [key: string, field: string, value: string][];
  operations?: Operation[];
  entries: AuditEntry[];
  /** Where the entries are to be posted: a rollout's thread, or channels. */
  outbox?: string | string[];
  /** Identifies a person's request, which counts once. */
  request?: string;
}

export type Swap = Required<Pick<Commit, "expect" | "operations">>;

/** An app's record in a hash. */
export async function recordIn<T extends { format: number }>(
  redis: Redis,
  hash: string,
  app: string,
  format: T["format"],
): Promise<T | undefined> {
  const json = await redis.hget(key(hash), app);
  return json ? parseRecord<T>(json, format) : undefined;
}

/** The part of a commit that replaces or removes an app's record in a hash, unless someone has changed it since. */
export function swapIn(hash: string, app: string, before: object | undefined, after: object | undefined): Swap {
  return {
    expect: [[key(hash), app, before ? JSON.stringify(before) : ""]],
    operations: [after ? ["HSET", key(hash), app, JSON.stringify(after)] : ["HDEL", key(hash), app]],
  };
}

export type CommitResult = "done" | "conflict" | "duplicate" | "late";

/**
 * KEYS[1]  marks the request as seen
 * ARGV[1]  seconds to remember it, or 0 for no request
 * ARGV[2]  the time on Redis's clock, in ms, after which nothing is done; or 0
 * ARGV[3]  JSON: the hash fields expected
 * ARGV[4…] the commands, each after its number of words
 * Returns a CommitResult.
 */
const run = script(
  "rolloutBotCommit",
  `
if ARGV[1] ~= "0" and redis.call("EXISTS", KEYS[1]) == 1 then return "duplicate" end
if ARGV[2] ~= "0" then
  local time = redis.call("TIME")
  if time[1] * 1000 + time[2] / 1000 > tonumber(ARGV[2]) then return "late" end
end
for _, field in ipairs(cjson.decode(ARGV[3])) do
  if (redis.call("HGET", field[1], field[2]) or "") ~= field[3] then return "conflict" end
end
if ARGV[1] ~= "0" then redis.call("SET", KEYS[1], "1", "EX", ARGV[1]) end
local index = 4
while index <= #ARGV do
  local words = tonumber(ARGV[index])
  redis.call(unpack(ARGV, index + 1, index + words))
  index = index + words + 1
end
return "done"`,
);

/** Redis may or may not have made the change, and its answer cannot be had. */
export class UnsureError extends Error {}

export async function commit(
  redis: Redis,
  { expect = [], operations = [], entries, outbox = [], request }: Commit,
): Promise<CommitResult> {
  const all = [...operations];
  const outboxes = [outbox].flat();
  for (const entry of entries) {
    const json = JSON.stringify(entry);
    all.push(["XADD", key("audit"), "*", "entry", json]);
    for (const id of isPosted(entry) ? outboxes : []) all.push(["RPUSH", key("outbox", id), json]);
  }
  for (const id of outboxes)
    all.push(["HINCRBY", key("delivery", id), "changes", 1], ["ZADD", key("undelivered"), Date.now(), id]);

  // A request that sat in a socket past its timeout must not run after it was answered.
  const [seconds = 0, micros = 0] = request ? (await redis.time()).map(Number) : [];
  const deadline = request ? Math.round(seconds * 1000 + micros / 1000 + COMMAND_TIMEOUT_MS / 2) : 0;
  const args = [
    request ? REMEMBER_SECONDS : 0,
    deadline,
    JSON.stringify(expect),
    ...all.flatMap((words) => [words.length, ...words]),
  ];
  try {
    return await run<CommitResult>(redis, [key("seen", request ?? "")], args);
  } catch (error) {
    const wasRefused = (error as Error).name === "ReplyError";
    throw request && !wasRefused ? new UnsureError((error as Error).message) : error;
  }
}

export function isPosted({ kind }: AuditEntry): boolean {
  return kind !== "write" && kind !== "refusal";
}

export function entriesOf(
  events: RolloutEvent[],
  about: Pick<AuditEntry, "app" | "context" | "rollout">,
  at: number,
): AuditEntry[] {
  return events.map((event) => ({ format: AUDIT_FORMAT, at, ...about, ...event }));
}
