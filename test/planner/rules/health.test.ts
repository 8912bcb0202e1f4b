import { describe, expect, test } from "vitest";
import { assess, isHealthy, isSuspended } from "../../../src/planner/health/assess.js";
import { inconclusiveCheck, recordChecks } from "../../../src/planner/health/checks.js";
import { noteRestarts, podFailure, scheduleProbe } from "../../../src/planner/health/pod-failures.js";
import type { CheckResult, ClusterStatus, Restarts } from "../../../src/planner/model/cluster-status.js";
import { PROMOTED, STABLE } from "../../../src/planner/model/targets.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import type { Progress } from "../../../src/planner/replicas/goal.js";
import { cluster, given, HEALTHY, NOW } from "./context.js";

type Given = NonNullable<Parameters<typeof given>[0]>;

const REACHED = { reached: true, wanted: 4, ready: 4, delivered: true, short: false };
const MOVING = { ...REACHED, reached: false, ready: 1 };
const failure = { reason: { code: "Failed" }, target: PROMOTED } as const;
const stable = (more = {}) => ({ ...unmanaged(cluster("a"), 4), revision: 1, ...more });
const probe = (at: number, more = {}) => ({ at, reach: "ok" as const, ...more });
const TERMINAL = { problem: { text: "CrashLoopBackOff", terminal: true } };
const restarts = (count: number, more = {}) => ({ count, text: "restarted", down: 0, ...more });
const PAUSED = { paused: { reason: { code: "PausedOnRequest" as const } } };
const ENDING = { outcome: { kind: "finalized" as const } };

function assessed(member: object, progress: Progress, made: Given = {}) {
  const { context, members } = given({ ...made, members: { a: { since: NOW - 1000, ...member } } });
  const reason = assess(context, members[0]!, progress) || undefined;
  const said = context.events.map(({ text }) => text).join(" ");
  return {
    reason,
    code: reason?.code,
    status: members[0]!.status,
    healthy: isHealthy(members[0]!),
    said,
    probes: context.probes.get("a"),
    wakeIn: (context.wakeAt ?? Infinity) - NOW,
  };
}

test("a cluster notes since when its new pods are ready, while it waits for the old ones alone", () => {
  const since = (member: object, progress: Progress) => assessed(member, progress).status.newPodsReadyAt;
  const [ahead, before] = [{ ...MOVING, newPodsReady: true }, { newPodsReadyAt: 5 }];
  expect([since({}, ahead), since(before, ahead)]).toEqual([NOW, 5]);
  expect([since(before, MOVING), since(before, { ...REACHED, newPodsReady: true })]).toEqual([undefined, undefined]);
});

describe("a cluster whose pods are there", () => {
  test("is healthy from then on, which is said once", () => {
    const stale = { terminalSince: 1, shortSince: 1, unhealthySince: 1, alerted: true };
    const first = assessed(stale, REACHED);
    expect([first.status, first.said]).toEqual([
      { since: NOW - 1000, deliveredAt: NOW, reachedAt: NOW, healthyAt: NOW, readyWhenReached: 4 },
      "a is healthy (all pods updated).",
    ]);
    expect(assessed({ ...HEALTHY, deliveredAt: 1 }, REACHED)).toMatchObject({
      status: { ...HEALTHY, deliveredAt: 1 },
      said: "",
    });
    expect(assessed({ deliveredAt: 1 }, { ...REACHED, delivered: false }).status.deliveredAt).toBeUndefined();
  });

  test("is not called healthy where it has failed or has no share", () => {
    const wave = { target: { kind: "wave", percent: 5 } };
    const none = { ...REACHED, wanted: 0 };
    const said = [
      assessed({ failure }, REACHED),
      assessed(wave, none),
      assessed(wave, REACHED),
      assessed({ target: STABLE }, none),
    ].map((each) => each.said);
    expect(said).toEqual(["", "", "a is healthy (5%).", "a is back on the old version."]);
    expect([assessed({ failure }, REACHED).healthy, assessed({ failure, target: STABLE }, none).healthy]).toEqual([
      false,
      true,
    ]);
  });

  test("is healthy after an update in place only once a probe has found every container restarted", () => {
    const inPlace = { cluster: { updatesInPlace: true }, stable: stable(), reachedAt: NOW - 900 };
    const problem = { text: "pod a-3 is not ready yet", terminal: false };
    const after = (more: object) => assessed({ ...inPlace, ...more }, REACHED);
    expect(after({})).toMatchObject({ healthy: false, probes: false });
    expect(after({ probe: probe(NOW - 901) })).toMatchObject({ healthy: false, probes: false });
    expect(after({ probe: probe(NOW - 100, { problem }) })).toMatchObject({ probes: undefined, wakeIn: 400 });
    expect(after({ probe: probe(NOW - 500, { problem }) })).toMatchObject({ healthy: false, probes: false });
    expect(after({ probe: probe(NOW, { problem }), since: 0 }).code).toBe("ProgressDeadlineExceeded");
    expect(after({ reachedAt: NOW, probe: probe(NOW - 1) }).probes).toBe(false);
    expect(after({ reachedAt: NOW, probe: probe(NOW, { problem }) })).toMatchObject({ probes: undefined, wakeIn: 500 });
    expect(after({ probe: probe(NOW - 900) }).healthy).toBe(true);
    expect([after({ cluster: {} }).healthy, after({ stable: undefined }).healthy]).toEqual([true, true]);
    expect(after({ probe: probe(0, { reach: "denied" }) }).healthy).toBe(true);
    expect(after({ target: { kind: "stable" } }).healthy).toBe(true);
    expect(after({ healthyAt: NOW - 1 }).probes).toBeUndefined();
  });

  test("is probed after it has lost a pod", () => {
    expect(assessed({ lostPod: true, reachedAt: NOW - 5, probe: probe(NOW - 6) }, REACHED)).toMatchObject({
      healthy: false,
      probes: false,
    });
    expect(assessed({ lostPod: true }, REACHED)).toMatchObject({ healthy: false, probes: false });
    expect(assessed({ lostPod: true, reachedAt: NOW - 5, probe: probe(NOW - 5) }, REACHED)).toMatchObject({
      healthy: true,
      status: { lostPod: undefined },
    });
  });

  test("is not healthy for 30 s after a restart, unless it is to have no new pod", () => {
    const after = (ago: number, wanted = 4) =>
      assessed({ restarts: { count: 1, forgiven: 0, at: NOW - ago } }, { ...REACHED, wanted }).healthy;
    expect([after(29_999), after(30_000), after(0, 0)]).toEqual([false, true, true]);
  });

  test("fails where failover would evict its partition, until the end", () => {
    const code = (member: object, made = {}) =>
      assessed({ stable: stable({ partition: 1 }), cluster: { evictsAfter: 1 }, ...member }, REACHED, made).code;
    expect([code({}), code({ cluster: {} }), code({ stable: stable() }), code({}, { spec: ENDING })]).toEqual([
      "PartitionUnderFailover",
      undefined,
      undefined,
      undefined,
    ]);
  });
});

describe("a cluster whose pods are not there", () => {
  test("starts its soak again after a loss or with its first share, but not for scaling", () => {
    const after = (readyWhenReached: number, ready: number, wanted: number) => {
      const { status, said } = assessed(
        { ...HEALTHY, readyWhenReached, probe: probe(NOW, { problem: { text: "", terminal: false } }) },
        { ...MOVING, ready, wanted },
      );
      return [
        status.healthyAt !== undefined,
        status.lostPod,
        said !== "",
        status.since,
        status.reachedAt,
        status.probe?.problem !== undefined,
      ];
    };
    const [lost, fresh, scaled] = [
      [false, true, true, NOW, undefined, false],
      [false, undefined, false, NOW, undefined, false],
      [true, undefined, false, NOW, undefined, true],
    ];
    expect([after(4, 3, 4), after(0, 0, 1), after(4, 4, 6), after(4, 2, 2), after(0, 0, 0)]).toEqual([
      lost,
      fresh,
      scaled,
      scaled,
      scaled,
    ]);
    expect(assessed({}, MOVING).status.since).toBe(NOW - 1000);
  });

  test("is blamed for lost capacity only once the release has arrived, before it was healthy, and in no rollback", () => {
    const short = { ...MOVING, short: true };
    const all = [
      assessed({}, short),
      assessed({ shortSince: 1 }, short),
      assessed({ shortSince: 1 }, MOVING),
      assessed({}, { ...short, delivered: false }),
      assessed({ healthyAt: 1 }, short),
      assessed({}, short, { spec: { rollbackOf: "r0" } }),
    ];
    expect(all.map(({ status }) => status.shortSince)).toEqual([NOW, 1, undefined, undefined, undefined, undefined]);
  });

  test("is at risk of failover while its own workload has the release and is unhealthy", () => {
    const since = (member: object, own = {}, progress = MOVING) =>
      assessed({ stable: stable(), ...member, cluster: { evictsAfter: 9e9, ...own } }, progress).status.unhealthySince;
    expect([since({}), since({ unhealthySince: 1 })]).toEqual([NOW, 1]);
    const safe = [
      since({}, { evictsAfter: undefined }),
      since({ stable: stable({ revision: 0 }) }),
      since({}, { stable: { healthy: true } }),
      since({}, {}, { ...MOVING, delivered: false }),
    ];
    expect(safe).toEqual(safe.map(() => undefined));
  });

  test("has no deadline while dispatching is suspended, unless nothing needs to be sent", () => {
    const since = (member: object) => assessed({ cluster: { suspended: true }, ...member }, MOVING).status.since;
    expect([since({}), since({ target: STABLE, stable: stable() }), since({ target: STABLE })]).toEqual([
      NOW,
      NOW,
      NOW - 1000,
    ]);
    expect(isSuspended(given({ members: { a: { ...HEALTHY, cluster: { suspended: true } } } }).members[0]!)).toBe(
      false,
    );
  });

  test("fails at its deadline with the best cause that is known, but not while a pause holds it back", () => {
    const late = (member: object, made = {}) => assessed({ since: NOW - 600_000, ...member }, MOVING, made).reason;
    const [own, canaries] = [
      { cluster: { stable: { error: "stable" } } },
      { fleet: { canaries: { a: { error: "canary" } } } },
    ];
    const causes = [
      late({ ...own, probe: probe(NOW, { problem: { text: "pod" } }) }),
      late(own, canaries),
      late({}, canaries),
    ];
    expect(causes).toEqual(
      ["pod", "stable", "canary"].map((text) => ({ code: "ProgressDeadlineExceeded", amount: 600_000, text })),
    );
    expect([
      late({ since: NOW - 599_999 }),
      late({}, { spec: PAUSED }),
      late({ target: STABLE }, { spec: PAUSED })?.code,
    ]).toEqual([undefined, undefined, "ProgressDeadlineExceeded"]);
  });

  test("only alerts, once, if it was healthy before it was scaled", () => {
    const late = (alerted?: boolean) => assessed({ since: 0, healthyAt: 0, alerted }, MOVING);
    expect(late()).toMatchObject({
      reason: undefined,
      status: { alerted: true },
      said: expect.stringContaining("was healthy"),
    });
    expect(late(true).said).toBe("");
  });

  test("fails at once where an override is in the way of the release", () => {
    const code = (member: object, made = {}) =>
      assessed({ cluster: { conflict: "masked" }, ...member }, MOVING, made).code;
    expect([code({}), code({ target: STABLE }), code({}, { spec: ENDING })]).toEqual([
      "OverrideConflict",
      undefined,
      undefined,
    ]);
  });
});

describe("an unreachable cluster", () => {
  const silent = (at: number) => ({ probe: probe(at, { reach: "unreachable" }) });

  test.each([{ cluster: { ready: false } }, silent(NOW)])("with %j is not healthy, which is said once", (member) => {
    expect(assessed({ ...HEALTHY, ...member }, REACHED)).toMatchObject({
      healthy: false,
      status: { unreachableSince: NOW, since: NOW },
      said: expect.stringContaining("is unreachable"),
    });
    expect([
      assessed(member, REACHED).status.since,
      assessed({ ...member, unreachableSince: 1 }, REACHED).said,
    ]).toEqual([NOW - 1000, ""]);
  });

  test("is probed every 3 s while Karmada calls it ready", () => {
    const probes = (member: object) => assessed(member, REACHED).probes;
    expect([
      probes(silent(NOW - 3000)),
      probes(silent(NOW - 2999)),
      probes({ ...silent(0), cluster: { ready: false } }),
    ]).toEqual([false, undefined, undefined]);
  });

  test("gets back the time that it was away", () => {
    const back = (since: number) => assessed({ since, unreachableSince: NOW - 300 }, MOVING);
    expect([back(NOW - 1000).status.since, back(NOW - 100).status.since, back(0).said]).toEqual([
      NOW - 700,
      NOW,
      "a answers again.",
    ]);
  });
});

describe("a probe", () => {
  const seen = (member: object, latest: object, progress = MOVING) =>
    assessed({ deliveredAt: 0, ...member, cluster: { probe: latest } }, progress);

  test("counts if it is newer than the last, and its restarts if it came after the release did", () => {
    const kept = (at: number) => seen({ probe: probe(5) }, probe(at, { reach: "denied" })).status.probe?.reach;
    expect([kept(5), kept(6)]).toEqual(["ok", "denied"]);
    const counted = (deliveredAt: number) =>
      seen({ deliveredAt }, probe(9, { restarts: restarts(1) })).status.restarts?.count;
    expect([counted(9), counted(10)]).toEqual([1, undefined]);
  });

  test("starts the soak again for a restart since the pods were there", () => {
    const after = (member: object, at: number) => {
      const { status, said } = seen({ since: 7, ...member }, probe(NOW, { restarts: restarts(1, { at }) }), REACHED);
      return [status.since, said.includes("soak starts again")];
    };
    expect([after({ reachedAt: 9, healthyAt: 20 }, 9), after({ reachedAt: 9 }, 9), after({ healthyAt: 9 }, 9)]).toEqual(
      [
        [NOW, true],
        [NOW, false],
        [NOW, true],
      ],
    );
    expect([after({ reachedAt: 9, healthyAt: 9 }, 8), after({}, 8)]).toEqual([
      [7, false],
      [7, false],
    ]);
  });

  test("notes since when a reason is terminal, and forgets that after 30 s without one", () => {
    const since = (terminalSince: number | undefined, latest: object) =>
      seen({ terminalSince }, latest).status.terminalSince;
    expect([
      since(undefined, probe(9, TERMINAL)),
      since(5, probe(9, TERMINAL)),
      since(5, probe(30_005)),
      since(5, probe(30_006)),
    ]).toEqual([9, 5, 5, undefined]);
  });

  test("forgives the restarts of an update in place, and tells only of new ones", () => {
    const noted = (before: ClusterStatus["restarts"], latest: Restarts) => {
      const status = { since: 0, restarts: before };
      return [noteRestarts(status, latest, 100), status.restarts];
    };
    expect(noted(undefined, restarts(2, { inPlace: true }))).toEqual([undefined, { count: 2, forgiven: 2 }]);
    expect(noted(undefined, restarts(5, { inPlace: true, afterUpdate: true }))).toEqual([
      100,
      { count: 5, forgiven: 4, at: 100 },
    ]);
    expect(noted(undefined, restarts(1, { at: 200 }))).toEqual([100, { count: 1, forgiven: 0, at: 100 }]);
    expect(noted({ count: 2, forgiven: 1, at: 5 }, restarts(2))).toEqual([undefined, { count: 2, forgiven: 1, at: 5 }]);
    expect(noted({ count: 2, forgiven: 1, at: 5 }, restarts(3, { at: 50 }))).toEqual([
      50,
      { count: 3, forgiven: 1, at: 50 },
    ]);
    expect(noted({ count: 2, forgiven: 2 }, restarts(0))).toEqual([undefined, { count: 0, forgiven: 0 }]);
  });

  test.each([
    ["3 s after the start", { since: NOW }, 3000],
    ["after a third of the time so far", { since: NOW - 12_000, probe: probe(NOW) }, 4000],
    ["after 10 s at most", { since: NOW - 90_000, probe: probe(NOW) }, 10_000],
    ["after 0.5 s while capacity is short", { since: 0, shortSince: NOW, probe: probe(NOW) }, 500],
    ["or failover is near", { since: 0, unhealthySince: NOW }, 500],
    ["at once when capacity has just become short", { shortSince: NOW, probe: probe(NOW - 1) }, 0],
    ["at once when it is due", { since: NOW - 3000 }, 0],
    ["never without the proxy", { probe: probe(0, { reach: "denied" }) }, Infinity],
  ])("is made %s", (_, member, delay) => {
    const { context, members } = given({ members: { a: member } });
    scheduleProbe(context, members[0]!);
    expect(context.probes.has("a") ? 0 : (context.wakeAt ?? Infinity) - NOW).toBe(delay);
  });
});

describe("pods fail a cluster", () => {
  const failed = (member: object) => podFailure(given({ members: { a: member } }).members[0]!, NOW);
  const looping = (count: number, at: number) => ({
    probe: probe(NOW, { restarts: restarts(count) }),
    restarts: { count, forgiven: 1, at },
  });
  const down = (pods: number, shortSince?: number) => ({
    shortSince,
    probe: probe(9, { restarts: restarts(1, { down: pods }) }),
  });
  const terminal = (at: number, more = {}) => ({ terminalSince: 0, probe: probe(at, TERMINAL), ...more });
  const failover = { unhealthySince: NOW, cluster: { evictsAfter: 20_000 } };

  test.each([
    ["at the third restart that is not forgiven", looping(4, NOW - 29_999), "restarted"],
    ["not at the second", looping(3, NOW), undefined],
    ["not for restarts that are long past", looping(4, NOW - 30_000), undefined],
    ["at once when two are down and capacity is short", down(2, 9), "restarted"],
    ["not for one", down(1, 9), undefined],
    ["not by a probe from before the shortage", down(2, 10), undefined],
    ["at once for a terminal reason while capacity is short", terminal(9, { shortSince: 9 }), "CrashLoopBackOff"],
    ["after 15 s of a terminal reason", terminal(15_000), "CrashLoopBackOff"],
    ["not sooner", terminal(14_999), undefined],
    ["sooner where failover is counting", terminal(5000, failover), "CrashLoopBackOff"],
    ["but not before a quarter of its toleration", terminal(4999, failover), undefined],
    ["not sooner where it is not counting", terminal(5000, { cluster: failover.cluster }), undefined],
  ])("%s", (_, member, text) => {
    expect(failed(member)).toEqual(text && { code: "PodsFailing", text });
  });

  test("after two thirds of failover's toleration with no new pod ready", () => {
    const at = (ago: number, counts: object, brokenBefore?: number) =>
      failed({
        unhealthySince: NOW - ago,
        brokenBefore,
        cluster: { evictsAfter: 30_000, stable: { replicas: 5, updated: 1, available: 4, ...counts } },
      });
    const imminent = { code: "FailoverImminent", amount: 30_000 };
    expect([
      at(20_000, {}),
      at(19_999, {}),
      at(20_000, { available: 5 }),
      at(20_000, {}, 1),
      at(20_000, { available: 0 }, 5),
    ]).toEqual([imminent, undefined, undefined, undefined, imminent]);
  });
});

describe("checks", () => {
  const RULES = { rules: { checkInterval: 9000 } };
  const results = (...verdicts: CheckResult["verdict"][]) =>
    verdicts.map((verdict) => ({ name: verdict, verdict, detail: "why" }));
  const ran = (verdicts: CheckResult["verdict"][], more = {}) => ({
    reachedAt: NOW - 5000,
    checks: { at: NOW - 1000, results: results(...verdicts), trends: {}, inconclusiveRuns: 1, ...more },
  });
  const checked = (member: object, made: Given = RULES, progress = REACHED) => assessed(member, progress, made);

  test("must have passed since the pods were there, and run again at their interval", () => {
    expect(checked({})).toMatchObject({ healthy: false, probes: true });
    expect([
      checked(ran(["pass"], { at: NOW - 5001 })).healthy,
      checked(ran(["pass"], { at: NOW - 5000 })).healthy,
    ]).toEqual([false, true]);
    expect(checked(ran(["pass"]))).toMatchObject({ probes: undefined, wakeIn: 8000 });
    expect(checked({ ...ran(["fail"], { at: NOW - 9000 }), healthyAt: 0 })).toMatchObject({
      probes: true,
      reason: { code: "CheckFailed", name: "fail", text: "why" },
    });
  });

  test("that are inconclusive take the health away, and call people once, from the second run", () => {
    const unsure = (inconclusiveRuns: number, alerted?: boolean) =>
      checked({ ...ran(["pass", "inconclusive"], { inconclusiveRuns }), healthyAt: 0, alerted });
    expect(
      [unsure(1), unsure(2), unsure(2, true)].map(({ healthy, said, status }) => [
        healthy,
        said !== "",
        status.alerted,
      ]),
    ).toEqual([
      [false, false, undefined],
      [false, true, true],
      [false, false, true],
    ]);
  });

  test("that are pending are asked again after 2 s, and have a deadline", () => {
    expect(checked(ran(["pending"]))).toMatchObject({ healthy: false, reason: undefined, wakeIn: 1000 });
    const code = (member: object, more = {}) => checked({ ...ran(["pending"], more), since: 0, ...member }).code;
    expect([code({}), code({ healthyAt: 0 }), code({ healthyAt: 0 }, { pendingSince: 1 })]).toEqual([
      "CheckTimedOut",
      undefined,
      "CheckTimedOut",
    ]);
  });

  test("hold no cluster that is not checked", () => {
    const unsure = ran(["inconclusive"]);
    const all = [
      checked(unsure, {}),
      checked(unsure, RULES, { ...REACHED, wanted: 0 }),
      checked(unsure, { ...RULES, spec: ENDING }),
    ];
    expect(all.map(({ healthy, status }) => [healthy, status.checks])).toEqual(all.map(() => [true, undefined]));
    expect(
      [checked(ran(["pass"]), {}), checked({ ...unsure, target: STABLE }, {})].map(({ status }) => status.checks?.at),
    ).toEqual([NOW - 1000, NOW - 1000]);
    expect(
      inconclusiveCheck(given({ members: { a: { ...unsure, reachedAt: undefined, healthyAt: 0 } } }).members[0]!),
    ).toBeUndefined();
  });

  test("are recorded with their last eight values, their inconclusive runs and since when one is pending", () => {
    const status: ClusterStatus = { since: 0 };
    for (let at = 1; at <= 9; at++)
      recordChecks(
        status,
        [{ name: "a", verdict: "pass", detail: "", value: at }, ...results("inconclusive", "pending")],
        at,
      );
    expect(status.checks).toMatchObject({
      at: 9,
      trends: { a: [2, 3, 4, 5, 6, 7, 8, 9], pending: [] },
      inconclusiveRuns: 9,
      pendingSince: 1,
    });
    expect(
      assessed({ ...status, cluster: { probe: probe(10, { checks: results("pass") }) } }, MOVING).status.checks,
    ).toMatchObject({ inconclusiveRuns: 0, pendingSince: undefined });
  });
});
