// Saves a world whose bot has stopped as a fixture.
import { writeFile } from "node:fs/promises";
import type { Redis } from "ioredis";
import { format } from "prettier";
import { CHANNEL, type World } from "../support/world.js";
import { type Fixture, FOLDER, type StoredKey } from "./fixtures.js";

/** Policies come first, so that a workload that is restored after them lands where they say. */
const KINDS = ["OverridePolicy", "PropagationPolicy", "Deployment", "StatefulSet"] as const;

async function valueOf(redis: Redis, key: string): Promise<StoredKey> {
  const type = await redis.type(key);
  if (type === "string") return { string: (await redis.get(key))! };
  if (type === "hash") return { hash: await redis.hgetall(key) };
  if (type === "list") return { list: await redis.lrange(key, 0, -1) };
  if (type === "stream") return { stream: await redis.xrange(key, "-", "+") };
  if (type !== "zset") throw new Error(`${key} is a ${type}, which a fixture cannot hold`);
  const members = await redis.zrange(key, 0, -1);
  const scores = members.map(async (member) => [member, await redis.zscore(key, member)]);
  return { zset: Object.fromEntries(await Promise.all(scores)) };
}

async function keysOf(redis: Redis) {
  const saved: Fixture["redis"] = {};
  for (const key of (await redis.keys("rollout-bot:*")).sort()) {
    if (/^rollout-bot:(jobs|bucket):/.test(key)) continue;
    const ttl = await redis.pttl(key);
    saved[key] = { ...(await valueOf(redis, key)), ...(ttl > 0 && { ttl }) };
  }
  return saved;
}

const withoutMarks = (map?: object) =>
  map && Object.fromEntries(Object.entries(map).filter(([key]) => !key.includes("karmada.io/")));

/** Workloads and policies as their authors wrote them. */
export async function objectsOf({ ns }: World) {
  const lists = await Promise.all(KINDS.map((kind) => ns.list(kind)));
  return lists.flatMap((items, index) =>
    items.map(({ metadata: { name, labels, annotations }, spec }) => ({
      apiVersion: KINDS[index]!.endsWith("Policy") ? "policy.karmada.io/v1alpha1" : "apps/v1",
      kind: KINDS[index],
      metadata: { name, labels: withoutMarks(labels), annotations: withoutMarks(annotations) },
      spec,
    })),
  );
}

export async function save(world: World, name: string) {
  const fixture: Fixture = {
    savedAt: Date.now(),
    namespace: world.ns.name,
    redis: await keysOf(world.redis),
    objects: await objectsOf(world),
    messages: world.slack.messages(CHANNEL),
  };
  const text = await format(JSON.stringify(fixture), { parser: "json", printWidth: 120 });
  await writeFile(new URL(`${name}.json`, FOLDER), text);
}
