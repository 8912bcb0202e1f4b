import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { namesOf, RECORD_ANNOTATION } from "../../src/karmada/names.js";
import { pack, unpack } from "../../src/karmada/packing.js";
import { unpackGuard, unpackRollout } from "../../src/karmada/record-shapes.js";
import { guardSpec } from "../../src/karmada/write/guard.js";
import { encodeRecord, progress } from "../../src/karmada/write/records.js";
import { abortOffline, recover } from "../../src/planner/actions/recovery.js";
import { draftOf } from "../../src/planner/context.js";
import { standingOf } from "../../src/planner/model/guard.js";
import { card } from "../../src/slack/views/card.js";
import { World } from "../planner/model/world.js";
import { SCENARIOS } from "../planner/scenarios.js";
import { fixtures } from "../upgrade/fixtures.js";
import { capped, fuzz, TIMEOUT } from "./support.js";

const REFUSAL = /^a stored record (is damaged: \S|has format .*: upgrade the bot)/;
const zipped = (text: string | Uint8Array) => gzipSync(text, { level: 1 }).toString("base64");

/** Every record of every scenario. */
const written = Object.values(SCENARIOS).flatMap(({ script, ...setup }) => {
  const world = new World(setup);
  const records = new Set<string>();
  world.bot.onPlan = ({ rollout, writes }) => {
    if (writes.length > 0) records.add(encodeRecord(rollout));
  };
  world.play(...script);
  return [...records];
});
const released: string[] = fixtures()
  .flatMap(({ content }) => content.objects)
  .flatMap(({ metadata }) => metadata.annotations?.[RECORD_ANNOTATION] ?? []);
const { workload, spec } = unpackRollout(released[0]!);
const approved = { ...spec.releases[0].approved, overrides: [{ overriders: {} }] };
const guard = pack({ format: 2, app: "web", workload, approved, generation: 3, rejected: ["abc"] });

function placesIn(value: any): [parent: any, key: string][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key] as [any, string], ...placesIn(value[key])]);
}

/** A sound record with one value replaced or taken out, one that is torn, and what never was a record. */
function spoiled(records: string[]) {
  const sound = fc.constantFrom(...records);
  const other = fc.oneof(
    fc.constantFrom(undefined, null, -1, 1e300, "", "constructor", {}, [], [null], true),
    fc.jsonValue(),
  );
  const edited = fc.tuple(sound, fc.nat(), other).map(([packed, place, value]) => {
    const record = JSON.parse(unpack(packed));
    const places = placesIn(record);
    const [parent, key] = places[place % places.length]!;
    parent[key] = value;
    return pack(record);
  });
  const garbage = fc.oneof(
    fc.tuple(sound, fc.nat()).map(([packed, length]) => packed.slice(0, length % packed.length)),
    fc.string(),
    fc.oneof(fc.json(), fc.string(), fc.uint8Array()).map(zipped),
    fc.record({ format: fc.oneof(fc.nat(3), other), spec: other, status: other }).map(pack),
  );
  return fc.oneof({ arbitrary: edited, weight: 5 }, { arbitrary: garbage, weight: 1 });
}

const refusal = ({ message }: Error) => expect(message).toMatch(REFUSAL);

it("reads every record that this release and the last one write", () => {
  for (const packed of written) expect(unpackRollout(packed)).toEqual(JSON.parse(unpack(packed)));
  for (const packed of released) expect(unpackRollout(packed).format).toBe(2);
});

it(
  "refuses a spoiled rollout in words, or else can abort it, recover it and draw its card",
  () => {
    const met = fuzz(spoiled([...written, ...released]), unpackRollout, {
      refusal,
      result(rollout) {
        expect(progress(rollout)).toBeGreaterThanOrEqual(0);
        namesOf(rollout);
        for (const act of [recover, (draft: ReturnType<typeof draftOf>) => abortOffline(draft, "someone")]) {
          const draft = draftOf(rollout, Date.now());
          act(draft);
          card(draft.rollout, undefined, draft.now);
        }
      },
    });
    expect(met).toEqual(["refusal", "result"]);
  },
  TIMEOUT,
);

it(
  "refuses a spoiled guard in words, or else can judge a revision by it and write it again",
  () => {
    const met = fuzz(spoiled([guard]), unpackGuard, {
      refusal,
      result(record) {
        standingOf(record, "abc");
        guardSpec(record);
      },
    });
    expect(met).toEqual(["refusal", "result"]);
  },
  TIMEOUT,
);

it.each([
  ["more than 32 MiB", () => Buffer.concat(Array(200).fill(gzipSync(Buffer.alloc(1 << 20)))).toString("base64")],
  ["too many values", () => zipped(`[${"{},".repeat(10_000_000)}{}]`)],
  ["nested too deeply", () => zipped("[".repeat(5_000_000) + "]".repeat(5_000_000))],
])("refuses a compression bomb: %s", (cause, make) => {
  const bomb = make();
  for (const read of [unpackRollout, unpackGuard]) capped(() => expect(() => read(bomb)).toThrow(cause));
});

it("takes brackets and quotes in a string for text", () => {
  const record = { data: '\\"[{,'.repeat(400_000) };
  expect(JSON.parse(unpack(pack(record)))).toEqual(record);
});
