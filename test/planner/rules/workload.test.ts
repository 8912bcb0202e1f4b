import { describe, expect, test } from "vitest";
import type { DesiredWorkload } from "../../../src/planner/model/cluster-status.js";
import { FIRST_BOT_GENERATION } from "../../../src/planner/model/fleet.js";
import type { Limits } from "../../../src/planner/model/spec.js";
import {
  budgetOf,
  isRidOfCanary,
  isRolling,
  isSent,
  resize,
  track,
  unmanaged,
  update,
  withdraw,
} from "../../../src/planner/replicas/desired.js";
import { cluster, given, NOW } from "./context.js";

describe("a workload", () => {
  const observed = {
    dispatchedGeneration: 5,
    observedGeneration: 5,
    intact: true,
    healthy: true,
    replicas: 4,
    updated: 4,
    available: 4,
  };
  const tracked = (seen: object | undefined, more = {}) =>
    track(
      "a",
      { ...unmanaged(cluster("a"), 4, 5), minAvailable: 2, maxReplicas: 6, ...more },
      seen && { ...observed, ...seen },
    );

  test("has arrived only with the desired generation, template and pods", () => {
    const others = [
      { dispatchedGeneration: 4 },
      { observedGeneration: 4 },
      { intact: false },
      { replicas: 5 },
      { updated: 3 },
      undefined,
    ];
    expect(others.map((seen) => tracked(seen).arrived)).toEqual(others.map(() => false));
    const all = [
      tracked({}),
      tracked({}, { leaving: true }),
      tracked({ updated: 3 }, { partition: 1 }),
      tracked({ updated: 2 }, { partition: 1 }),
    ];
    expect(all.map(({ arrived }) => arrived)).toEqual([true, false, true, false]);
  });

  test("has settled only when it has arrived, is healthy and has all pods available", () => {
    expect([{}, { healthy: false }, { available: 3 }, { intact: false }].map((seen) => tracked(seen).settled)).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });

  test("is trusted for no more than its bounds until it has arrived", () => {
    const bounds = (seen: object) => [tracked(seen).ready, tracked(seen).maxReplicas];
    expect([bounds({}), bounds({ intact: false }), bounds({ replicas: 7, available: 1 })]).toEqual([
      [4, 4],
      [2, 6],
      [1, 7],
    ]);
  });

  test.each([
    ["scaled down", undefined, 3, undefined, [3, 4]],
    ["scaled up", undefined, 5, undefined, [4, 5]],
    ["rolled", undefined, 4, 0, [3, 6]],
    ["cut as its roll begins", undefined, 3, 0, [2, 5]],
    ["cut in mid-roll", 0, 3, 0, [0, 5]],
    ["kept in mid-roll", 0, 4, 0, [3, 6]],
  ])("that is %s has its bounds widened", (_, before, replicas, rollingFrom, bounds) => {
    const desired = { ...unmanaged(cluster("a"), 4), rollingFrom: before };
    resize(desired, replicas, { surge: 2, unavailable: 1 }, rollingFrom);
    expect([desired.minAvailable, desired.maxReplicas]).toEqual(bounds);
  });
});

describe("a change of a workload", () => {
  const BUDGET = { surge: 2, unavailable: 1 };
  function changed(fields: Parameters<typeof update>[2], more = {}, replicas = 4) {
    const { context } = given();
    const workload = track("a", { ...unmanaged(cluster("a"), replicas), ...more }, undefined);
    update(context, workload, fields, BUDGET);
    return workload;
  }

  test("is sent with a generation above the clock and above its last, unless it changes nothing", () => {
    const generation = FIRST_BOT_GENERATION + NOW;
    expect(changed({ replicas: 5, revision: 0 }).desired).toMatchObject({
      generation,
      replicas: 5,
      sentAt: NOW,
      unwritten: true,
      pinned: false,
    });
    expect(changed({ replicas: 5 }, { generation }).desired.generation).toBe(generation + 1);
    expect([isSent(changed({ replicas: 5 })), isSent(changed({ replicas: 4, limits: undefined }))]).toEqual([
      true,
      false,
    ]);
  });

  test("rolls for another revision or other overrides, where there are pods", () => {
    const from = (...args: Parameters<typeof changed>) => changed(...args).desired.rollingFrom;
    const midRoll = { revision: 2, rollingFrom: 1 };
    expect([
      from({ revision: 1 }),
      from({ overrides: "x" }),
      from({ revision: 3 }, midRoll),
      from({ overrides: "x" }, midRoll),
    ]).toEqual([0, 0, 2, 1]);
    expect([from({ replicas: 5 }), from({ revision: 1 }, {}, 0)]).toEqual([undefined, undefined]);
    expect(
      [changed({ revision: 1 }), changed({ replicas: 5 })].map((each) => [isRolling(each), each.maxReplicas]),
    ).toEqual([
      [true, 6],
      [false, 5],
    ]);
  });

  test("notes that it is being pinned, and that its overrides have changed", () => {
    const marks = (...args: Parameters<typeof changed>) => [
      changed(...args).desired.pinning,
      changed(...args).desired.overridesChanged,
    ];
    expect([marks({ pinned: true }), marks({ overrides: "x" })]).toEqual([
      [true, undefined],
      [undefined, true],
    ]);
    expect(marks({ pinned: true, replicas: 5 }, { pinned: true })).toEqual([undefined, undefined]);
  });

  test("remembers the last three revisions that were sent", () => {
    const earlier = [1, 2, 3, 4].map((until) => ({ until, revision: 0 }));
    const untils = (...args: Parameters<typeof changed>) => changed(...args).desired.earlier?.map(({ until }) => until);
    expect(untils({ revision: 1 }, { sentAt: 1, generation: 9, earlier })).toEqual([3, 4, 9]);
    expect([untils({ revision: 1 }), untils({ replicas: 5 }, { sentAt: 1 })]).toEqual([undefined, undefined]);
  });

  test("has the budget of the command, or else of the workload", () => {
    const budget = (options: Limits) => budgetOf(given({ spec: { options } }).context.rollout, cluster("a"));
    expect([budget({}), budget({ surge: "50%", unavailable: 3 })]).toEqual([
      { surge: 1, unavailable: 0 },
      { surge: 2, unavailable: 3 },
    ]);
  });
});

describe("the canary workload", () => {
  test("is withdrawn once, with the reason, and its pods still count", () => {
    const withdrawn = (more: object, replicas = 2) => {
      const { context } = given();
      const workload = track("a/canary", { ...unmanaged(cluster("a"), replicas), ...more }, undefined);
      withdraw(context, workload);
      const { leaving, unwritten } = workload.desired;
      return [leaving, unwritten, workload.maxReplicas, context.scaling];
    };
    expect(withdrawn({ sentAt: 1 })).toEqual([
      true,
      true,
      2,
      [{ workload: "a/canary", from: 2, to: 0, reason: "Target", numbers: {} }],
    ]);
    expect([withdrawn({ sentAt: 1, leaving: true }, 0), withdrawn({})]).toEqual([
      [true, undefined, 0, []],
      [undefined, undefined, 2, []],
    ]);
  });

  test("holds up an abort until it is gone, and a finalize until it is leaving", () => {
    const isRid = (kind: "finalized" | "aborted", canary?: object) =>
      isRidOfCanary(given({ spec: { outcome: { kind } } }).context.rollout, {
        since: 0,
        canary: canary as DesiredWorkload,
      });
    const leaving = { leaving: true };
    expect([isRid("aborted"), isRid("aborted", leaving), isRid("finalized", leaving), isRid("finalized", {})]).toEqual([
      true,
      false,
      true,
      false,
    ]);
  });
});
