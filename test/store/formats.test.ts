// The files in format-1 were saved from a run of the bot. They stand for what users have stored, and never change.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { Redis } from "ioredis";
import { describe, expect, it, onTestFinished } from "vitest";
import { RECORD_ANNOTATION } from "../../src/karmada/names.js";
import { snapshotsIn } from "../../src/karmada/snapshots.js";
import { readAudit } from "../../src/store/audit.js";
import { freezesOf } from "../../src/store/freezes.js";
import { Rollouts } from "../../src/store/rollouts.js";
import { APP } from "../support/fleet-objects.js";
import { startRedis } from "../support/programs.js";
import { openWorld } from "../support/world.js";

const saved = (name: string) => JSON.parse(readFileSync(new URL(`format-1/${name}.json`, import.meta.url), "utf8"));
const [rollout, entry, ending, freeze, policy] = ["rollout", "audit-entry", "ending", "freeze", "policy-metadata"].map(
  saved,
);

async function storeRollout(redis: Redis, record: object) {
  await redis.hset(`rollout-bot:rollout:${rollout.id}`, { version: 7, record: JSON.stringify(record) });
  await redis.hset("rollout-bot:open", APP, rollout.id);
}

/** Stores each record as of this format, and returns the ways to read them. */
async function readers(format: number) {
  const server = await startRedis();
  const redis = new Redis(server.url);
  onTestFinished(() => (redis.disconnect(), server.close()));
  const json = (record: object) => JSON.stringify({ ...record, format });
  await storeRollout(redis, { ...rollout, format });
  await redis.xadd("rollout-bot:audit", "*", "entry", json(entry));
  await redis.lpush(`rollout-bot:endings:${APP}`, json(ending));
  await redis.hset(`rollout-bot:freezes:${APP}`, freeze.by, json(freeze));
  const rollouts = new Rollouts(redis);
  return [
    async () => (await rollouts.open(APP))?.rollout,
    async () => (await readAudit(redis).next()).value,
    async () => (await rollouts.endings(APP))[0],
    async () => (await freezesOf(redis, APP))[0],
  ];
}

const snapshotsOf = (...policies: object[]) =>
  snapshotsIn({ client: { request: async () => ({ items: policies.map((metadata) => ({ metadata })) }) } } as any);

describe("records of format 1", () => {
  it("open whole from Redis", async () => {
    expect(await Promise.all((await readers(1)).map((read) => read()))).toEqual([rollout, entry, ending, freeze]);
  });

  it("open whole from a policy's annotation", async () => {
    const { id, app, workload, releases } = rollout;
    const clusters = { member1: { stage: { kind: "canary", replicas: 1 }, copy: { replicas: 1, release: 1 } } };
    expect((await snapshotsOf(policy)).latest.get(id)).toMatchObject({ id, app, workload, releases, clusters });
  });

  it("are enough for the bot to take a rollout up and end it", async () => {
    const world = await openWorld({ noBot: true });
    await storeRollout(world.redis, { ...rollout, workload: { ...rollout.workload, namespace: world.ns.name } });
    await world.runBot();
    await world.type("abort");
    expect(await world.ends("aborted")).toContain(`rollout ${rollout.id}`);
  });
});

describe("records of a later format", () => {
  const REFUSAL = "a stored record has format 2, and this release reads 1: upgrade the bot";

  it("are refused in Redis", async () => {
    for (const read of await readers(2)) await expect(read()).rejects.toThrow(REFUSAL);
  });

  it("are refused in an annotation, which leaves the others readable", async () => {
    const record = gzipSync(JSON.stringify({ ...rollout, id: "later0", format: 2 })).toString("base64");
    const later = { ...policy, name: "later", annotations: { [RECORD_ANNOTATION]: record } };
    const { latest, unreadable } = await snapshotsOf(later, policy);
    expect([[...latest.keys()], unreadable[0]]).toEqual([[rollout.id], `${policy.namespace}/later: ${REFUSAL}`]);
  });
});
