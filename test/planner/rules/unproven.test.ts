// A cluster for which Karmada does not say which spec a status is about.
import { describe, expect, test } from "vitest";
import { type GuardInput, newGuard, planGuard } from "../../../src/planner/guard.js";
import { assess, isUnproven } from "../../../src/planner/health/assess.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import { troubleGate } from "../../../src/planner/steps/gates/health.js";
import { cluster, given } from "./context.js";

const sent = unmanaged(cluster("a"), 4);
const silent = { cluster: { lacksGeneration: true } };
const memberWith = (member: object) => given({ members: { a: member } }).members[0]!;
const ofTwo = (lacksGeneration: boolean) => ({
  cluster: { workloads: { web: cluster("a"), db: { ...cluster("a"), lacksGeneration } } },
  workloads: { web: { stable: sent }, db: { stable: sent } },
});

describe("a cluster that cannot prove arrival", () => {
  test.each<[string, object, boolean]>([
    ["holds the rollout once its workload was changed", { ...silent, stable: sent }, true],
    ["holds it for a canary", { ...silent, canary: sent }, true],
    ["holds it for one workload of two", ofTwo(true), true],
    ["holds nothing for a canary that is leaving", { ...silent, canary: { ...sent, leaving: true } }, false],
    ["holds nothing while it is untouched", silent, false],
    ["is not one that merely waits", ofTwo(false), false],
  ])("%s", (_, member, holds) => {
    expect(isUnproven(memberWith(member))).toBe(holds);
    expect(troubleGate([memberWith(member)])?.cause?.code).toBe(holds ? "Unproven" : undefined);
  });

  test("fails with that cause when its deadline has passed", () => {
    const { context, members } = given({ members: { a: ofTwo(true) } });
    const moving = { reached: false, wanted: 4, ready: 4, delivered: false, short: false };
    expect(assess(context, members[0]!, moving)).toMatchObject({
      code: "ProgressDeadlineExceeded",
      text: expect.stringContaining("Karmada reflects no generation"),
    });
  });
});

describe("the guard of an app that cannot prove arrival", () => {
  const live = { fingerprint: "old", template: { spec: { containers: [] } }, generation: 2 };
  const input: GuardInput = {
    app: "a",
    workload: { namespace: "a", kind: "Deployment", name: "a" },
    wanted: true,
    hasOpenRollout: false,
    live,
    clusters: [{ name: "a", runsLive: true, isUnaffected: false }],
    age: 0,
    unproven: "Mend it.",
  };

  test("is not set, and there is no button to set it", () => {
    expect(planGuard(input)).toEqual({ notice: { text: "a is not guarded. Mend it." } });
  });

  test("stays if it was set before, with a warning", () => {
    expect(planGuard({ ...input, guard: newGuard(input, live) })).toEqual({
      notice: { text: "The guard of a stays, but no release can pass it. Mend it." },
    });
  });
});
