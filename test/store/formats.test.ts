// Reads what the released bot stored, from the fixtures of the upgrade tests.
import { gunzipSync, gzipSync } from "node:zlib";
import { Redis } from "ioredis";
import { describe, expect, it, onTestFinished } from "vitest";
import { RECORD_ANNOTATION, ROLLOUT_LABEL } from "../../src/karmada/names.js";
import { recordsIn } from "../../src/karmada/write/records.js";
import { parseRollout } from "../../src/planner/model/formats.js";
import { explain } from "../../src/planner/model/reasons.js";
import { readAudit } from "../../src/store/audit.js";
import { candidateOf } from "../../src/store/candidates.js";
import { freezesOf } from "../../src/store/freezes.js";
import { Rollouts } from "../../src/store/rollouts.js";
import { APP } from "../support/fleet-objects.js";
import { startRedis } from "../support/programs.js";
import { fixtures } from "../upgrade/fixtures.js";

const saved = fixtures();
const stored = (prefix: string, keys = saved.flatMap(({ content }) => Object.entries<any>(content.redis))) =>
  keys.filter(([name]) => name.startsWith(`rollout-bot:${prefix}`)).map(([, value]) => value);
const policies = saved
  .flatMap(({ content: { objects, namespace } }) =>
    objects.map(({ metadata }) => ({ metadata: { ...metadata, namespace } })),
  )
  .filter(({ metadata }) => metadata.annotations?.[RECORD_ANNOTATION]);
const records: string[] = [
  ...stored("rollout:").map(({ hash }) => hash.record),
  ...policies.map(({ metadata }) =>
    gunzipSync(Buffer.from(metadata.annotations[RECORD_ANNOTATION], "base64")).toString(),
  ),
];

function leaves(value: unknown, path = ""): [path: string, value: unknown][] {
  if (typeof value !== "object" || value === null) return value === undefined ? [] : [[path, value]];
  return Object.entries(value).flatMap(([key, child]) => leaves(child, `${path}.${key}`));
}

const recordsOf = (...items: object[]) => recordsIn({ client: { request: async () => ({ items }) } } as any);

describe("a rollout of format 1", () => {
  it("keeps every value", () => {
    const words: Record<string, string> = { shifted: "wave", away: "unreachable" };
    expect(records.length).toBeGreaterThan(50);
    for (const json of records) {
      const { format: _, existing, ...old } = JSON.parse(json);
      const rollout = parseRollout(json);
      const left = leaves(rollout).map(([, value]) => value);
      const lost = leaves(old).filter(([, value]) => {
        const index = left.indexOf(words[String(value)] ?? value);
        return index < 0 || !left.splice(index, 1);
      });
      expect(lost).toEqual([]);
      expect(Object.values(rollout.status.objects).filter(({ exists }) => exists)).toHaveLength(existing.length);
    }
  });

  it("keeps none under a name that is no longer read", () => {
    const old =
      /\.(base|copy|(base|copy)Override|carries|stage|move|lastMove|steps|token|lastToken|floor|ceiling|held|heldSince|inspection|hopeless|awaySince|hopelessSince|revisions|signatures)(\.|$)/;
    const paths = records.flatMap((json) => leaves(parseRollout(json)).map(([path]) => path));
    expect(paths.filter((path) => old.test(path))).toEqual([]);
  });

  it("says what it said, and is stable once it is written back", () => {
    for (const json of records) {
      const [old, rollout] = [JSON.parse(json), parseRollout(json)];
      const said = [rollout.status.waiting, rollout.spec.paused?.reason, rollout.spec.outcome?.reason].map(explain);
      expect(said).toEqual([old.waiting?.text ?? "", old.paused?.reason ?? "", old.outcome?.reason ?? ""]);
      expect(parseRollout(JSON.stringify(rollout))).toEqual(rollout);
    }
  });

  it("opens from a policy's annotation", async () => {
    const { latest, unreadable } = await recordsOf(...policies);
    const ids = new Set(policies.map(({ metadata }) => metadata.labels[ROLLOUT_LABEL]));
    expect([new Set(latest.keys()), unreadable]).toEqual([ids, []]);
  });
});

describe("the other records", () => {
  const originals = [
    stored("audit").at(-1).stream[0][1][1],
    stored("endings:")[0].list[0],
    Object.values(stored("freezes:")[0].hash)[0],
    stored("candidates")[0].hash[APP],
  ].map((json) => JSON.parse(json));

  /** Stores one of each, and a rollout, as of this format. Returns the ways to read them. */
  async function readers(format: number) {
    const server = await startRedis();
    const redis = new Redis(server.url);
    onTestFinished(() => (redis.disconnect(), server.close()));
    const [entry, ended, freeze, candidate, rollout] = [...originals, JSON.parse(records[0]!)].map((record) =>
      JSON.stringify({ ...record, format }),
    );
    await redis.xadd("rollout-bot:audit", "*", "entry", entry!);
    await redis.lpush(`rollout-bot:endings:${APP}`, ended!);
    await redis.hset(`rollout-bot:freezes:${APP}`, "U1", freeze!);
    await redis.hset("rollout-bot:candidates", APP, candidate!);
    await redis.hset("rollout-bot:rollout:a", { version: 1, record: rollout! });
    const rollouts = new Rollouts(redis);
    return [
      async () => (await readAudit(redis).next()).value,
      async () => (await rollouts.history(APP))[0],
      async () => (await freezesOf(redis, APP))[0],
      () => candidateOf(redis, APP),
      () => rollouts.get("a"),
    ];
  }

  it("of format 1 open as they are", async () => {
    expect(await Promise.all((await readers(1)).slice(0, -1).map((read) => read()))).toEqual(originals);
  });

  it("of a later format are refused, as a rollout is", async () => {
    for (const read of await readers(3)) await expect(read()).rejects.toThrow(/has format 3, .*: upgrade the bot/);
  });
});

it("refuses a later format in an annotation, which leaves the others readable", async () => {
  const [{ metadata }] = policies;
  const annotations = { [RECORD_ANNOTATION]: gzipSync('{"format":3}').toString("base64") };
  const { latest, unreadable } = await recordsOf(
    { metadata: { ...metadata, name: "later", annotations } },
    { metadata },
  );
  expect([latest.size, unreadable[0]]).toEqual([1, expect.stringContaining("later: a stored record has format 3")]);
});
