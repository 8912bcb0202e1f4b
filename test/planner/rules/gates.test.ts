import { describe, expect, test } from "vitest";
import { clusterNames } from "../../../src/planner/context.js";
import type { CheckResult } from "../../../src/planner/model/cluster-status.js";
import type { Approval, Step } from "../../../src/planner/model/spec.js";
import type { Waiting } from "../../../src/planner/model/status.js";
import { PROMOTED, STABLE } from "../../../src/planner/model/targets.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import {
  approvalGate,
  approvalsGiven,
  recordApprovals,
  stepNeedsApproval,
} from "../../../src/planner/steps/gates/approval.js";
import { freezeGate } from "../../../src/planner/steps/gates/freeze.js";
import {
  gatingClusters,
  podsGate,
  soakEnd,
  successGate,
  troubleGate,
} from "../../../src/planner/steps/gates/health.js";
import { verifyAlive } from "../../../src/planner/steps/gates/liveness.js";
import { group } from "../reading.js";
import { cluster, given, HEALTHY, NOW, release, step } from "./context.js";

const CANARY = { kind: "canary", replicas: 1 } as const;
const failure = { reason: { code: "Failed" }, target: PROMOTED } as const;
const checks = (verdict: CheckResult["verdict"], more = {}) => ({
  at: NOW,
  results: [{ name: "a", verdict, detail: "" }],
  trends: {},
  inconclusiveRuns: 0,
  ...more,
});

describe("health", () => {
  test("is decided by the clusters that have pods of the release and are not skipped", () => {
    const { context } = given({
      members: {
        a: {},
        b: { skipped: "" },
        c: { target: STABLE },
        d: { target: CANARY },
        e: { target: { kind: "wave", percent: 50 }, cluster: { size: 0 } },
        f: { cluster: { size: 0 } },
      },
    });
    expect(clusterNames(gatingClusters(context))).toEqual(["a", "d", "f"]);
  });

  test.each([
    [{ unreachableSince: 0 }, "Unreachable"],
    [{ cluster: { suspended: true } }, "DispatchSuspended"],
    [{ failure }, "Failed"],
    [{ ...HEALTHY, checks: checks("inconclusive") }, "ChecksInconclusive"],
    [{ alerted: true }, "Stuck"],
  ])("with %j holds for a person", (member, code) => {
    const { members } = given({ members: { a: HEALTHY, b: member } });
    expect(troubleGate(members)).toMatchObject({ kind: "person", stuck: ["b"], cause: { code } });
  });

  test("is no trouble where a failed cluster has been undone", () => {
    expect(troubleGate(given({ members: { a: { failure, target: STABLE }, b: {} } }).members)).toBeUndefined();
  });

  test.each([
    [{ a: HEALTHY }, undefined, undefined],
    [{ a: HEALTHY, b: { target: STABLE } }, "OldVersionNotBack", ["b"]],
    [{ a: { reachedAt: 0 }, b: { target: STABLE } }, "PodsNotReady", ["a", "b"]],
  ])("of %j waits for %s", (members, code, clusters) => {
    const waiting = podsGate(given({ members }).members);
    expect([waiting?.code, waiting?.clusters]).toEqual([code, clusters]);
  });

  test.each([
    ["a click waits for no soak", {}, 1, 0],
    ["a step that nobody asked for waits 30 s", { unasked: true }, 1, 30_000],
    ["so does the next cluster of the same step", {}, 7, 30_000],
    ["--wait sets that", { unasked: true, wait: 2000 }, 1, 2000],
    ["a configured step waits for the soak of the one before", { unasked: true, wait: 2000, after: 9000 }, 1, 9000],
    ["and for its own between its clusters", { wait: 2000, after: 9000 }, 7, 2000],
  ])("soaks: %s", (_, more, id, soak) => {
    const { context, members } = given({ members: { a: { ...HEALTHY, step: id } } });
    expect(soakEnd(context, step(more), members[0]!)).toBe(HEALTHY.healthyAt + soak);
  });

  test("succeeds at the end of the longest soak, and only while it lasts", () => {
    const gate = (wait: number, members: object) => {
      const made = given({ members: { a: HEALTHY, ...members } });
      return successGate(made.context, step({ unasked: true, wait }), made.members);
    };
    expect(gate(5000, {})).toBeUndefined();
    expect(gate(5001, { b: { reachedAt: 0, healthyAt: NOW }, c: { reachedAt: 0, healthyAt: 0 } })).toMatchObject({
      kind: "soak",
      clusters: ["a", "b"],
      until: NOW + 5001,
    });
    expect(gate(0, { b: { healthyAt: 0 } })).toMatchObject({ kind: "pods", clusters: ["b"] });
  });
});

test("a freeze holds until its end, unless the step passes that very one", () => {
  const gate = (until: number | undefined, passed?: string) =>
    freezeGate(
      given({ rules: { freezes: [{ id: "f", reason: "sale", until }] } }).context,
      step({ passes: { freezes: [passed ?? ""], approvals: false } }),
    );
  expect([gate(undefined)?.text, gate(NOW + 1, "other")?.until, gate(NOW), gate(NOW + 1, "f")]).toEqual([
    "sale",
    NOW + 1,
    undefined,
    undefined,
  ]);
});

describe("approval", () => {
  const groups = [group("free", [1]), group("guarded", [2], true), group("both", [2, 3], true)];
  const approval = (by: string, gate?: string, at = NOW) => ({ by, gate, at });
  const gate = (more: Partial<Step>, made: Parameters<typeof given>[0] = {}, name = "member1") =>
    approvalGate(given(made).context, step(more), { code: "ToFinalize" }, cluster(name));

  test.each([
    ["a step past a canary", {}, {}, "member1", true],
    ["a canary", { to: CANARY }, {}, "member1", false],
    ["a canary with half of the requests", { to: { ...CANARY, share: { weight: 50 } } }, {}, "member1", false],
    ["a canary with more", { to: { ...CANARY, share: { weight: 51 } } }, {}, "member1", true],
    ["a wave, however small", { to: { kind: "wave" as const, percent: 1 } }, {}, "member1", true],
    ["an approver's own request", { selfApproved: true }, {}, "member1", false],
    ["that, where two are needed", { selfApproved: true }, { approvals: 2 }, "member1", true],
    ["a cluster outside the groups that ask", {}, { groups }, "member1", false],
    ["a cluster in one", {}, { groups }, "member2", true],
    ["a canary in one", { to: CANARY }, { groups }, "member2", false],
    ["a hotfix for a canary in one", { to: CANARY, kind: "replace" as const }, { groups }, "member2", true],
    ["a cluster where no group asks", {}, { groups: [group("free", [1])] }, "member1", true],
  ])("of %s", (_, more, rules, name, needed) => {
    expect(stepNeedsApproval(given({ rules }).context.rules, step(more), cluster(name))).toBe(needed);
  });

  test("is counted until it expires", () => {
    const two = { rules: { approvals: 2 } };
    expect(gate({}, two)).toMatchObject({ code: "ApprovalNeeded", amount: 2, gate: "7" });
    expect(gate({ approvals: [approval("U1", "7", NOW - 999), approval("U2", "7", NOW - 1000)] }, two)).toMatchObject({
      code: "MoreApprovalsNeeded",
      amount: 1,
    });
    expect(gate({ approvals: [approval("U1"), approval("U2", "7")] }, two)).toBeUndefined();
    expect(gate({ to: CANARY }, two)).toBeUndefined();
  });

  test("is passed by a rollback, and by an emergency only of those who may", () => {
    const passing = (approvals: boolean) => gate({ passes: { approvals } })?.kind;
    expect([passing(true), passing(false), gate({}, { spec: { rollbackOf: "r0" } })]).toEqual([
      undefined,
      "approval",
      undefined,
    ]);
  });

  test("of a group is asked for each group and release, and asking for the step does not give it", () => {
    const asked = (approvedGroups: string[], more = {}) =>
      gate(
        { selfApproved: true, approvals: [approval("U1")], ...more },
        { rules: { groups }, status: { approvedGroups } },
        "member2",
      )?.gate;
    const both = ["new/guarded", "new/both"];
    expect([asked([]), asked(["new/guarded"]), asked(both), asked(both, { release: release("fix") })]).toEqual([
      "7/guarded",
      "7/both",
      undefined,
      "7/guarded",
    ]);
  });

  test("of a group is recorded once, and approvers are called again only after the step had its own", () => {
    const recorded = (approvals: Approval[], requested: string, approvedGroups: string[] = []) => {
      const { context } = given({
        rules: { groups, approvals: 2 },
        spec: { queue: [step({ approvals })] },
        status: { requested, approvedGroups },
      });
      recordApprovals(context);
      return [context.rollout.status.approvedGroups, context.rollout.status.requested, context.events.length];
    };
    const two = [approval("U1", "7/both"), approval("U2", "7/both")];
    expect(recorded(two, "7/both")).toEqual([["new/both"], "7/both", 1]);
    expect(recorded(two, "7", ["new/both"])).toEqual([["new/both"], undefined, 0]);
    expect(recorded(two.slice(1), "7")).toEqual([[], "7", 0]);
    expect(() => recordApprovals(given({ rules: { groups } }).context)).not.toThrow();
  });

  test("is shown for the gate that waits", () => {
    const queue = [step({ approvals: [approval("U1"), approval("U2", "7/both")] })];
    const shown = (waiting: object | undefined, steps = queue) =>
      approvalsGiven(
        given({ spec: { queue: steps }, status: { waiting: waiting as Waiting } }).context.rollout,
        1000,
        NOW,
      ).map(({ by }) => by);
    const waits = { kind: "approval", gate: "7/both" };
    expect([
      shown(waits),
      shown({ ...waits, gate: "7" }),
      shown({ kind: "pods" }),
      shown(undefined),
      shown(waits, []),
    ]).toEqual([["U2"], ["U1", "U2"], [], [], []]);
  });
});

describe("a cluster is alive", () => {
  const probe = (at: number, more = {}) => ({ probe: { at, reach: "ok" as const, ...more } });
  const problem = { text: "", terminal: false };
  const sent = (sentAt: number) => ({ ...unmanaged(cluster("a"), 1), sentAt });
  const denied = probe(NOW, { reach: "denied" });
  const long = { reachedAt: 0, healthyAt: 0 };
  const CHECKED = { checkInterval: 1000 };

  /** Whether it waits, what it asks of a probe, and whether it sends a fresh generation. */
  function verdict(member: object, askedAt = NOW - 1000, rules = {}) {
    const { context, members } = given({ members: { a: { ...HEALTHY, ...member } }, rules });
    const waiting = verifyAlive(context, step({ askedAt }), members);
    return [waiting?.clusters, context.probes.get("a"), context.rollout.status.lastGeneration > 0];
  }
  const [ALIVE, WAITS, PROBES, CHECKS, RESENDS] = [
    [undefined, undefined, false],
    [["a"], undefined, false],
    [["a"], false, false],
    [["a"], true, false],
    [["a"], undefined, true],
  ];

  test("by a probe that is no older than the request, its health and 10 s", () => {
    expect([verdict(probe(NOW - 1000)), verdict(probe(NOW - 1001)), verdict({})]).toEqual([ALIVE, PROBES, PROBES]);
    expect([verdict(probe(NOW - 5000), 0), verdict(probe(NOW - 5001), 0)]).toEqual([ALIVE, PROBES]);
    expect([verdict({ ...long, ...probe(NOW - 10_000) }, 0), verdict({ ...long, ...probe(NOW - 10_001) }, 0)]).toEqual([
      ALIVE,
      PROBES,
    ]);
  });

  test("not while the probe tells of an unready pod, which is asked about again soon", () => {
    expect([verdict(probe(NOW - 499, { problem })), verdict(probe(NOW - 500, { problem }))]).toEqual([WAITS, PROBES]);
  });

  test("by checks that are as fresh and have finished", () => {
    const checked = (more: object) => verdict({ ...probe(NOW), checks: checks("pass", more) }, NOW - 1000, CHECKED);
    expect([
      checked({}),
      checked({ at: 0 }),
      checked({ pendingSince: 0 }),
      checked({ at: 0, pendingSince: 0 }),
    ]).toEqual([ALIVE, CHECKS, WAITS, CHECKS]);
    expect(verdict({ ...probe(NOW), checks: checks("pending", { pendingSince: 0 }) })).toEqual(ALIVE);
  });

  test("without the proxy, by a generation that was sent since and observed within 10 s", () => {
    expect([
      verdict({ ...denied, stable: sent(NOW - 1000) }),
      verdict({ ...denied, canary: sent(NOW - 1001) }),
    ]).toEqual([ALIVE, RESENDS]);
    const reached = (reachedAt: number) => verdict({ ...denied, stable: sent(NOW), reachedAt });
    expect([reached(NOW - 10_000), reached(NOW - 10_001)]).toEqual([ALIVE, RESENDS]);
    expect([verdict(denied), verdict({ ...probe(NOW), stable: sent(0) })]).toEqual([ALIVE, ALIVE]);
  });
});
