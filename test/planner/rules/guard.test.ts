import { describe, expect, test } from "vitest";
import { type GuardInput, planGuard } from "../../../src/planner/guard.js";
import {
  approving,
  generationFor,
  type Guard,
  mayOverwrite,
  newlyRejected,
  rejecting,
  standingOf,
} from "../../../src/planner/model/guard.js";
import type { Reason } from "../../../src/planner/model/reasons.js";
import type { RolloutSpec } from "../../../src/planner/model/spec.js";
import { given, release } from "./context.js";

const revision = (fingerprint: string, image = fingerprint) => ({
  fingerprint,
  template: { spec: { containers: [{ name: "a", image }] } },
});
const guard = (more: Partial<Guard> = {}) =>
  ({ app: "a", approved: revision("old"), generation: 5, rejected: [], ...more }) as Guard;
const rollout = (spec: Partial<RolloutSpec> = {}) => given({ spec }).context.rollout;
const aborted = (code?: Reason["code"]) => ({ outcome: { kind: "aborted" as const, reason: code && { code } } });

describe("the guard's record", () => {
  test("tells how a revision stands", () => {
    const record = guard({ rejected: ["bad", "old"], outdated: "git" });
    expect(["old", "bad", "git", "new"].map((each) => standingOf(record, each))).toEqual([
      "approved",
      "rejected",
      "outdated",
      "held",
    ]);
  });

  test("lets the bot write over its own template or the approved one, but not take back someone else's", () => {
    const back = rollout({ rollbackOf: "r0" });
    expect([mayOverwrite(guard(), rollout(), "old"), mayOverwrite(guard({ written: "old" }), back, "old")]).toEqual([
      true,
      true,
    ]);
    expect([mayOverwrite(guard(), rollout(), "newer"), mayOverwrite(guard(), back, "old")]).toEqual([false, false]);
  });

  test.each<[string, Partial<RolloutSpec>, string[]]>([
    ["an aborted release", aborted(), ["new"]],
    ["no finalized one", { outcome: { kind: "finalized" } }, []],
    ["none that was withdrawn", aborted("Withdrawn"), []],
    ["none that never had a card", aborted("CardNotPosted"), []],
    ["not what a cancelled rollback led to", { ...aborted(), rollbackOf: "r0" }, []],
    [
      "those that were replaced, but for the approved and the known",
      { releases: [release("a"), release("old"), release("known"), release("new")] },
      ["a"],
    ],
  ])("rejects %s", (_, spec, rejected) => {
    expect(newlyRejected(guard({ rejected: ["known"] }), rollout(spec))).toEqual(rejected);
  });

  test("keeps the latest hundred that were rejected", () => {
    const { rejected } = rejecting(guard({ rejected: Array.from({ length: 100 }, (_, index) => `${index}`) }), [
      "new",
      "5",
    ]);
    expect([rejected.length, rejected[0], rejected.at(-1)]).toEqual([100, "1", "new"]);
  });

  test("approves a held release with its generation, a typed one ahead of Git, and a rollback against the bad one", () => {
    const before = guard({ rejected: ["new", "bad"], outdated: "git", written: "old" });
    const approved = (more: object, fingerprint: string, spec = {}, overwrites?: string) => {
      const after = approving(
        before,
        rollout({ releases: [release("new", more)], ...spec }),
        { fingerprint, generation: 6 },
        overwrites,
      );
      return [
        after.approved.fingerprint,
        after.generation,
        after.rejected,
        after.outdated,
        after.written,
        after.overwrites,
      ];
    };
    expect(approved({ inKarmada: "new" }, "new")).toEqual(["new", 6, ["bad"], undefined, undefined, undefined]);
    expect(approved({ inKarmada: "old" }, "old", {}, "old")).toEqual(["new", 5, ["bad"], "old", "new", "old"]);
    expect(approved({}, "old", { rollbackOf: "r0" })).toEqual(["new", 5, ["bad", "old"], "git", undefined, undefined]);
  });

  test("pins a generation below that of a revision which is not approved", () => {
    expect([9, 5, 1].map((inKarmada) => generationFor(guard(), false, inKarmada))).toEqual([5, 4, 1]);
  });
});

describe("the guard", () => {
  const clusters = (...flags: boolean[]) =>
    flags.map((flag, index) => ({ name: `m${index}`, runsLive: flag, isUnaffected: flag }));
  const live = (fingerprint: string, generation = 5, image = fingerprint) => ({
    ...revision(fingerprint, image),
    generation,
  });
  const planned = (more: Partial<GuardInput>) =>
    planGuard({
      app: "a",
      workload: rollout().workload,
      wanted: true,
      hasOpenRollout: false,
      live: live("old"),
      clusters: clusters(true),
      age: 0,
      ...more,
    });

  test("is set only where it is wanted, no rollout is open, and all clusters run the revision", () => {
    expect(planned({}).next).toMatchObject({ approved: revision("old"), generation: 5 });
    const others = [
      { wanted: false },
      { hasOpenRollout: true },
      { clusters: clusters(true, false) },
      { clusters: [] },
      { live: undefined },
    ];
    expect(others.map((more) => planned(more).next)).toEqual(others.map(() => undefined));
  });

  test("asks once clusters have differed for 30 s, and says at once that there is no workload", () => {
    const differing = (age: number) => planned({ clusters: clusters(true, false), age });
    expect([differing(29_000), differing(30_000).notice]).toEqual([
      { wakeAfter: 1000 },
      { asks: true, text: expect.stringContaining(": m1 does not") },
    ]);
    expect(planned({ clusters: clusters(false, false), age: 30_000 }).notice?.text).toContain("m0, m1 do not");
    expect(planned({ live: undefined, clusters: [] }).notice).toEqual({
      text: expect.stringContaining("runs nowhere"),
    });
  });

  test("is lifted only while nothing is held and no rollout is open, or with its workload", () => {
    const next = (more: object) => planned({ guard: guard(), wanted: false, clusters: clusters(false), ...more }).next;
    expect([next({}), next({ live: undefined, wanted: true })]).toEqual([null, null]);
    const others = [
      { wanted: true },
      { hasOpenRollout: true },
      { live: live("new", 6) },
      { live: undefined, hasOpenRollout: true },
    ];
    expect(others.map(next)).toEqual(others.map(() => undefined));
  });

  test("says why it stays although it is not wanted", () => {
    const notice = (more: object) =>
      planned({ guard: guard(), wanted: false, live: live("new", 6), ...more }).notice?.text;
    expect([notice({}), notice({ wanted: true }), notice({ live: live("old"), hasOpenRollout: true })]).toEqual([
      expect.stringContaining("stays"),
      undefined,
      undefined,
    ]);
  });

  test("follows scaling, and forgets an outdated revision once Karmada has the approved one", () => {
    expect(planned({ guard: guard(), live: live("old", 8), hasOpenRollout: true }).next?.generation).toBe(8);
    expect(planned({ guard: guard({ outdated: "git" }) }).next).toEqual(guard());
    expect(planned({ guard: guard(), live: live("new", 2) }).next).toEqual(guard({ generation: 1 }));
  });

  test("approves by itself only overrides that change no pod, while no rollout is open", () => {
    const approved = (more: object) =>
      planned({ guard: guard(), live: live("other", 5, "old"), ...more }).next?.approved.fingerprint;
    const others = [
      { hasOpenRollout: true },
      { clusters: [] },
      { clusters: clusters(true, false) },
      { live: live("other") },
    ];
    expect([approved({}), ...others.map(approved)]).toEqual(["other", "old", "old", "old", "old"]);
  });
});
