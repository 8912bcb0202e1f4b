// The files in format-1: what commit 4160eb1 left in Redis, Karmada and Slack. They are saved by a run, never edited.
import { readdirSync, readFileSync } from "node:fs";
import type { Message } from "../../src/sandbox/slack/index.js";

export const FOLDER = new URL("format-1/", import.meta.url);

/** Records are kept as the JSON text that Redis held. `ttl` is in milliseconds. */
export type StoredKey = { ttl?: number } & (
  | { string: string }
  | { hash: Record<string, string> }
  | { list: string[] }
  | { zset: Record<string, string> }
  | { stream: [id: string, fields: string[]][] }
);

export interface Fixture {
  savedAt: number;
  namespace: string;
  redis: Record<string, StoredKey>;
  /** The user's and the bot's, without what Karmada adds to them. */
  objects: any[];
  messages: Message[];
}

export function fixtures(): { name: string; content: Fixture }[] {
  return readdirSync(FOLDER)
    .filter((file) => file.endsWith(".json"))
    .map((file) => ({
      name: file.replace(/\.json$/, ""),
      content: JSON.parse(readFileSync(new URL(file, FOLDER), "utf8")),
    }));
}
