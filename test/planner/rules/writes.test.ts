import { describe, expect, test } from "vitest";
import type { Fleet } from "../../../src/planner/model/fleet.js";
import type { Guard } from "../../../src/planner/model/guard.js";
import type { Phase } from "../../../src/planner/model/status.js";
import { PROMOTED, STABLE, type Target } from "../../../src/planner/model/targets.js";
import { templateWrites } from "../../../src/planner/output/template.js";
import { planWrites } from "../../../src/planner/output/writes.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import { cluster, given, NOW, release } from "./context.js";

const desired = (more = {}) => ({ ...unmanaged(cluster("a"), 1, 5), sentAt: 1, ...more });
const [CANARY, STABLE_ONLY] = [{ a: { canary: desired() } }, { a: { stable: desired() } }];
const ALL = { placement: 1, canaryOverride: 1, canary: 1 };
const BOUND = { canaryBinding: { clusters: [], scheduled: true } };

function planned(made: Parameters<typeof given>[0], context = given(made).context) {
  planWrites(context);
  return { context, writes: context.writes.map(({ action, object }) => `${action} ${object}`) };
}
const writes = (made: Parameters<typeof given>[0]) => planned(made).writes;
/** As a record is after its objects were written once. */
const written = (members: object) => ({ objects: planned({ members: members as any }).context.rollout.status.objects });

describe("the bot's objects", () => {
  test("are created with the canary workload last, and not beside an earlier one's binding", () => {
    const seen = (objects: object, more = {}) => writes({ members: CANARY, fleet: { objects, ...more } });
    expect(seen({})).toEqual(["create placement", "create canaryOverride"]);
    expect(seen({ placement: 1, canaryOverride: 0 })).toEqual(["update canaryOverride"]);
    expect(seen({ placement: 1, canaryOverride: 1 })).toEqual(["create canary"]);
    expect([seen({ placement: 1, canaryOverride: 1 }, BOUND), seen(ALL)]).toEqual([[], []]);
  });

  test("are never written from an earlier record", () => {
    expect(writes({ members: STABLE_ONLY, fleet: { objects: { stableOverride: 2, canary: 9 } } })).toEqual([]);
  });

  test("are deleted with the canary workload first, and its placement is never emptied", () => {
    const left = (objects: object, more = {}) => writes({ status: written(CANARY), fleet: { objects, ...more } });
    expect(left(ALL)).toEqual(["update canaryOverride", "delete canary"]);
    expect(left({ placement: 1, canaryOverride: 2 }, BOUND)).toEqual([]);
    expect(left({ placement: 1, canaryOverride: 2 })).toEqual(["delete placement", "delete canaryOverride"]);
  });

  test("are deleted once, and at a finalize the placement goes with the canary workload's binding, but no override", () => {
    const going = { canaryBinding: { ...BOUND.canaryBinding, terminating: true } };
    const left = (kind: "finalized" | "aborted", fleet: Partial<Fleet>) =>
      writes({
        spec: { outcome: { kind } },
        status: written(CANARY),
        fleet: { objects: { placement: 1, canaryOverride: 2 }, ...fleet },
      });
    expect(left("finalized", going)).toEqual(["delete placement"]);
    expect(left("finalized", { terminating: ["placement"] })).toEqual(["delete canaryOverride"]);
    expect([left("finalized", BOUND), left("aborted", going)]).toEqual([[], []]);
  });

  test("keep the workload's override until the members have let go of it", () => {
    const inPhase = (phase: Phase) =>
      writes({
        members: STABLE_ONLY,
        status: { ...written(STABLE_ONLY), phase },
        fleet: { objects: { stableOverride: 1 } },
      });
    expect([inPhase("settling"), inPhase("releasing"), inPhase("removing")]).toEqual([
      [],
      ["update stableOverride"],
      ["delete stableOverride"],
    ]);
  });

  test("are known to exist once they were seen as written, for as long as they are wanted", () => {
    const exists = (members: object, objects: object, status = {}) =>
      planned({ members: members as any, status, fleet: { objects } }).context.rollout.status.objects.stableOverride;
    const seen = exists(STABLE_ONLY, { stableOverride: 1 })!;
    const later = { objects: { stableOverride: seen } };
    const all = [
      seen,
      exists(STABLE_ONLY, { stableOverride: 0 }),
      exists(STABLE_ONLY, {}, later),
      exists({}, { stableOverride: 2 }, later),
    ];
    expect(all.map((object) => object?.exists)).toEqual([true, undefined, true, undefined]);
  });
});

describe("a write", () => {
  test("is on record once however often it is tried, and again for a later sequence number", () => {
    const again = (logged: string[], objects = {}) => {
      const { context } = planned({
        members: STABLE_ONLY,
        status: { logged: { stableOverride: logged } },
        fleet: { objects },
      });
      return [
        context.events.map(({ text }) => text),
        context.rollout.status.logged.stableOverride,
        context.writes.length,
      ];
    };
    expect(again(["create 1"])).toEqual([[], ["create 1"], 1]);
    expect(again(["update 0"])).toEqual([["create the workload's OverridePolicy"], ["create 1"], 1]);
    expect(again(["create 1"], { stableOverride: 0 })).toEqual([
      ["update the workload's OverridePolicy: a 1 old"],
      ["create 1", "update 1"],
      1,
    ]);
  });

  test("of ConfigMaps is on record as that, and not as one of the workload", () => {
    const { context } = planned({
      spec: { outcome: { kind: "finalized" } },
      status: { phase: "settling" },
      fleet: { hasUnsavedConfigMaps: true },
    });
    expect(context.events.map(({ text }) => text)).toEqual(["save the ConfigMaps"]);
  });

  test("waits for the other clusters of its step only if all that is due may wait", () => {
    const members = { a: { stable: desired({ unwritten: true }) }, b: { stable: desired() } };
    const status = { writtenAt: 1, batchingSince: NOW };
    const outcome = (made: object) => {
      const { context, writes: sent } = planned({ members, status, ...made });
      return [sent, context.rollout.status.batchingSince, context.rollout.status.writtenAt];
    };
    expect(outcome({})).toEqual([[], NOW, 1]);
    expect(outcome({ fleet: { objects: { stableOverride: 1 } } })).toEqual([[], undefined, 1]);
    expect(outcome({ fleet: { objects: { canary: 0 } } })).toEqual([
      ["delete canary", "create stableOverride"],
      undefined,
      NOW,
    ]);
    expect(outcome({ status: { ...status, phase: "committing" } })[0]).toEqual([
      "create stableOverride",
      "commit template",
    ]);
  });
});

test("the writes of an undo wait half a second for each other, and those of a step a whole one", () => {
  const isHeld = (target: Target, waited: number) => {
    const members = { a: { target, stable: desired({ unwritten: true }) }, b: { target, stable: desired() } };
    return writes({ members, status: { writtenAt: 1, batchingSince: NOW - waited } }).length === 0;
  };
  expect([isHeld(STABLE, 499), isHeld(STABLE, 500)]).toEqual([true, false]);
  expect([isHeld(PROMOTED, 999), isHeld(PROMOTED, 1000)]).toEqual([true, false]);
});

describe("what is owed to the template and the guard", () => {
  const template = { fingerprint: "new", generation: 1, changes: [], hasBotsFields: true };
  const guard = (more = {}, live = "old") => ({
    record: { approved: release("new"), rejected: [], ...more } as unknown as Guard,
    live,
  });
  const owed = (phase: Phase, kind: "finalized" | "aborted" | undefined, fleet: Partial<Fleet>, status = {}) =>
    templateWrites(
      given({ spec: { outcome: kind && { kind } }, status: { phase, ...status }, fleet: { template, ...fleet } })
        .context,
    ).map(({ action }) => action);

  test("is the release while it is committed, and nothing before or after the end", () => {
    expect([owed("committing", undefined, {}), owed("committing", undefined, { guard: guard() })]).toEqual([
      ["commit"],
      ["approve"],
    ]);
    expect([
      owed("open", undefined, {}),
      owed("closed", "finalized", {}),
      owed("settling", "finalized", {}, { rejection: "no" }),
    ]).toEqual([[], [], []]);
  });

  test("is then the bot's fields, if it has any", () => {
    expect([owed("settling", "finalized", {}), owed("settling", "aborted", { template: undefined })]).toEqual([
      ["disown"],
      [],
    ]);
  });

  test("is the rejection of an aborted release, once", () => {
    const aborted = (rejected: string[]) =>
      owed("settling", "aborted", { template: undefined, guard: guard({ approved: release("old"), rejected }) });
    expect([aborted([]), aborted(["new"])]).toEqual([["reject"], []]);
  });

  test("is an approved release, over that template alone which it was meant to replace", () => {
    const over = (live: string, fingerprint = "new") =>
      owed("settling", "finalized", {
        guard: guard({ overwrites: "old" }, live),
        template: { ...template, fingerprint, hasBotsFields: false },
      });
    expect([over("old"), over("newer"), over("old", "other")]).toEqual([["commit"], [], []]);
  });
});
