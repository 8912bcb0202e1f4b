// Puts a fixture into a fresh world, as if it had been saved there a moment ago.
import { gunzipSync, gzipSync } from "node:zlib";
import type { Redis } from "ioredis";
import { expect } from "vitest";
import type { Message } from "../../src/sandbox/slack/index.js";
import type { World } from "../support/world.js";
import type { Fixture, StoredKey } from "./fixtures.js";

const RECORD = "rollout-bot/record";
const YEAR = 365 * 24 * 3_600_000;

/** Rewrites the namespace and every time in a text, so that no deadline or reminder has come due. */
function mover({ savedAt, namespace }: Fixture, world: World) {
  const shift = Date.now() - savedAt;
  return (text: string) =>
    text
      .replaceAll(namespace, world.ns.name)
      .replace(/\b\d{13}\b/g, (time) => (Math.abs(Number(time) - savedAt) < YEAR ? `${Number(time) + shift}` : time));
}

/** Returns each message's new `ts` by its old one. */
async function post({ slack }: World, messages: Message[]) {
  const posted = new Map<string, string>();
  for (const { ts, channel, text, blocks, metadata, thread_ts: parent } of messages) {
    const reply = parent && { thread_ts: posted.get(parent), reply_broadcast: true };
    const response = await fetch(`${slack.apiUrl}chat.postMessage`, {
      method: "POST",
      headers: { authorization: `Bearer ${slack.botToken}`, "content-type": "application/json" },
      body: JSON.stringify({ channel, text, blocks, metadata, ...reply }),
    });
    const answer: any = await response.json();
    expect(answer).toMatchObject({ ok: true });
    posted.set(ts, answer.ts);
  }
  return posted;
}

async function store(redis: Redis, key: string, stored: StoredKey) {
  if ("string" in stored) await redis.set(key, stored.string);
  if ("hash" in stored) await redis.hset(key, stored.hash);
  if ("list" in stored) await redis.rpush(key, ...stored.list);
  if ("zset" in stored) for (const [member, score] of Object.entries(stored.zset)) await redis.zadd(key, score, member);
  if ("stream" in stored) for (const [id, fields] of stored.stream) await redis.xadd(key, id, ...fields);
  if (stored.ttl) await redis.pexpire(key, stored.ttl);
}

export async function restore(world: World, fixture: Fixture) {
  const move = mover(fixture, world);
  const { redis, objects, messages }: Fixture = JSON.parse(move(JSON.stringify(fixture)));

  for (const { metadata } of objects) {
    const packed = metadata.annotations?.[RECORD];
    if (!packed) continue;
    const record = move(gunzipSync(Buffer.from(packed, "base64")).toString());
    metadata.annotations[RECORD] = gzipSync(record).toString("base64");
  }
  await world.ns.apply(objects);

  const posted = await post(world, messages);
  for (const [key, stored] of Object.entries(redis)) {
    if ("hash" in stored) {
      if (stored.hash.card) stored.hash.card = posted.get(stored.hash.card)!;
      // Resource versions of another control plane, which this one's watches would wait for in vain.
      delete stored.hash.horizon;
    }
    await store(world.redis, key, stored);
  }
}
