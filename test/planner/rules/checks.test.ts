// A check's delay, and the failures that it may have.
import { describe, expect, test } from "vitest";
import { restartClock } from "../../../src/planner/health/assess.js";
import { assessChecks, delayedResult, failingCheck, recordChecks } from "../../../src/planner/health/checks.js";
import type { CheckResult, ClusterStatus } from "../../../src/planner/model/cluster-status.js";
import { PROMOTED, STABLE } from "../../../src/planner/model/targets.js";
import { troubleGate } from "../../../src/planner/steps/gates/health.js";
import { given, HEALTHY, NOW } from "./context.js";

const INTERVAL = 9000;
const RULES = { checkInterval: INTERVAL, failureLimits: { a: 2, b: 0 } };
const result = (name: string, verdict: CheckResult["verdict"], more = {}) => ({
  name,
  verdict,
  detail: "why",
  ...more,
});
const ran = (results: CheckResult[], more = {}) => ({
  checks: { at: NOW - 1000, results, trends: {}, inconclusiveRuns: 0, ...more },
});
const failed = (count: number, more = {}, others: CheckResult[] = []) =>
  ran([result("a", "fail"), ...others], { failures: [{ name: "a", count, at: NOW - 1000, ...more }] });

function checked(member: object, wanted = 4) {
  const { context, members } = given({ rules: RULES, members: { x: { ...HEALTHY, ...member } } });
  const verdict = assessChecks(context, members[0]!, wanted);
  const said = context.events.map(({ text }) => text);
  const wakeIn = (context.wakeAt ?? Infinity) - NOW;
  return { verdict, status: members[0]!.status, said, probes: context.probes.get("x"), wakeIn };
}

describe("a delay", () => {
  const delay = (member: object, name = "a") =>
    delayedResult(given({ members: { x: member } }).context.rollout, "x", name, 60_000, NOW);
  const delayed = (until: number, name = "a") => result(name, "delayed", { until });

  test.each([
    ["runs from now while the pods are not there", {}, NOW + 60_000],
    ["runs from when they first were", { firstReachedAt: NOW - 59_999, reachedAt: NOW }, NOW + 1],
    ["ends on time", { firstReachedAt: NOW - 60_000 }, undefined],
    ["does not hold up a check that is failing", failed(1), undefined],
    ["holds up one whose cluster has failed and is tried again", ran([result("a", "fail")]), NOW + 60_000],
  ])("%s", (_, member, until) => {
    expect(delay(member)?.until).toBe(until);
  });

  test("is each check's own", () => {
    expect(delay(failed(1), "b")).toMatchObject({ name: "b", verdict: "delayed" });
  });

  test("begins with the first look at the pods, is not moved by later ones, and begins again with the clock", () => {
    const anchors = [{ healthyAt: undefined }, {}, { firstReachedAt: 7 }].map((member) => checked(member).status);
    expect(anchors.map(({ firstReachedAt }) => firstReachedAt)).toEqual([NOW, HEALTHY.healthyAt, 7]);
    restartClock(anchors[2]!, NOW);
    expect(anchors[2]!.firstReachedAt).toBeUndefined();
  });

  test("is no pass, and ends with a run, while the other checks keep their interval", () => {
    const until = (...times: number[]) => checked(ran([result("p", "pass"), ...times.map((time) => delayed(time))]));
    expect([until(NOW + 50_000), until(NOW + 50_000, NOW + 1), until(NOW)]).toMatchObject([
      { verdict: undefined, status: { healthyAt: undefined }, probes: undefined, wakeIn: INTERVAL - 1000 },
      { probes: undefined, wakeIn: 1 },
      { verdict: undefined, probes: true },
    ]);
  });

  test("takes nothing from a Job's deadline", () => {
    const since = (before: number) => checked({ ...ran([delayed(NOW + 5)]), since: before }).status.since;
    expect([since(0), since(NOW + 6)]).toEqual([NOW + 5, NOW + 6]);
  });
});

describe("failures", () => {
  function counted(runs: [at: number, ...verdicts: CheckResult["verdict"][]][], status: ClusterStatus = { since: 0 }) {
    for (const [at, ...verdicts] of runs)
      recordChecks(
        status,
        verdicts.map((verdict, index) => result("ab"[index]!, verdict)),
        at,
        INTERVAL,
      );
    return status.checks?.failures?.map(({ name, count }) => `${name} ${count}`);
  }

  test.each<[string, Parameters<typeof counted>[0], string[]]>([
    ["not where a run is inconclusive", [[0, "inconclusive", "pass"]], []],
    [
      "across passes",
      [
        [0, "fail"],
        [9000, "pass"],
        [18_000, "fail"],
      ],
      ["a 2"],
    ],
    [
      "for each check",
      [
        [0, "fail", "pass"],
        [9000, "fail", "fail"],
      ],
      ["a 2", "b 1"],
    ],
    [
      "once an interval",
      [
        [0, "fail"],
        [2000, "fail"],
        [8999, "fail"],
      ],
      ["a 1"],
    ],
    [
      "however often the check runs between",
      [
        [0, "fail"],
        [8999, "fail"],
        [9000, "fail"],
      ],
      ["a 2"],
    ],
  ])("are counted %s", (_, runs, counts) => {
    expect(counted(runs)).toEqual(counts);
  });

  test("are not counted for a cluster that has failed", () => {
    expect(
      counted([[0, "fail"]], { since: 0, failure: { reason: { code: "Failed" }, target: PROMOTED } }),
    ).toBeUndefined();
  });

  test("within the limit take the health away, are told once, and leave the check running", () => {
    expect([checked(failed(2)), checked(failed(2, { told: true }))]).toMatchObject([
      {
        verdict: undefined,
        status: { healthyAt: undefined, since: NOW - 1000, checks: { failures: [{ told: true }] } },
        said: ["Check a failed in x: why. That is 2 of 2 tolerated failures, and nothing goes on until it passes."],
        wakeIn: INTERVAL - 1000,
      },
      { verdict: undefined, said: [] },
    ]);
  });

  test.each([
    ["past the limit", failed(3), "a"],
    ["that were not counted for this check", failed(1, { name: "b" }), "a"],
    ["of a check that tolerates none", ran([result("b", "fail")], { failures: [{ name: "b", count: 1, at: 0 }] }), "b"],
    ["of another check than the tolerated one", failed(1, {}, [result("c", "fail")]), "c"],
  ])("%s fail the cluster, and are forgotten", (_, member, name) => {
    const { verdict, status } = checked(member);
    expect([verdict, status.checks?.failures]).toEqual([{ code: "CheckFailed", name, text: "why" }, undefined]);
  });

  test("that were tolerated do not stand in the way of a pass", () => {
    const passed = ran([result("a", "pass")], { failures: [{ name: "a", count: 2, at: 0 }] });
    expect(checked(passed)).toMatchObject({ verdict: "pass", status: HEALTHY });
    expect(troubleGate(given({ members: { x: passed } }).members)).toBeUndefined();
  });

  test("hold every step without asking anyone, also while the pods are being scaled", () => {
    const other = ran([result("b", "fail")], { failures: [{ name: "b", count: 1, at: 0 }] });
    const { members } = given({ members: { w: HEALTHY, x: failed(1), y: other, z: { ...failed(1), ...HEALTHY } } });
    expect(troubleGate(members)).toEqual({ kind: "pods", code: "CheckFailing", name: "a", clusters: ["x", "z"] });
  });

  test("hold no cluster that is undone, or has no pod of the release", () => {
    expect(failingCheck(given({ members: { x: { ...failed(1), target: STABLE } } }).members[0]!)).toBeUndefined();
    expect(checked(failed(1), 0)).toMatchObject({ verdict: "pass", status: { checks: undefined } });
  });
});
