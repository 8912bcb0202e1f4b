// Commands that wait for a form or a confirmation. Buttons carry only the id, so nothing in them can be edited.
import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import { key } from "./redis.js";

const LIFETIME_SECONDS = 24 * 3600;

export async function saveDraft(redis: Redis, draft: object): Promise<string> {
  const id = randomUUID();
  await redis.set(key("draft", id), JSON.stringify(draft), "EX", LIFETIME_SECONDS);
  return id;
}

export async function loadDraft<T>(redis: Redis, id: string): Promise<T | undefined> {
  const json = await redis.get(key("draft", id));
  return json ? (JSON.parse(json) as T) : undefined;
}
