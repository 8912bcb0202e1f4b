// The rules that differ where a rollout has several workloads.
import { describe, expect, test } from "vitest";
import { newRollout, setTarget } from "../../../src/planner/actions/targets.js";
import { activeClusters, draftOf, planContext } from "../../../src/planner/context.js";
import { type GuardInput, planGuards } from "../../../src/planner/guard.js";
import { assess, isSuspended } from "../../../src/planner/health/assess.js";
import { podFailure } from "../../../src/planner/health/pod-failures.js";
import type { ClusterStatus } from "../../../src/planner/model/cluster-status.js";
import type { Fleet, FleetCluster } from "../../../src/planner/model/fleet.js";
import { combinedGuard, type Guard } from "../../../src/planner/model/guard.js";
import { combined } from "../../../src/planner/model/revision.js";
import { isAllNew, newPods, PROMOTED, STABLE, type Target } from "../../../src/planner/model/targets.js";
import { combinedClusters, combinedFleet } from "../../../src/planner/model/workloads.js";
import { planWrites } from "../../../src/planner/output/writes.js";
import { unmanaged } from "../../../src/planner/replicas/desired.js";
import { reconcileCluster } from "../../../src/planner/replicas/reconcile.js";
import { advanceQueue } from "../../../src/planner/steps/advance.js";
import { verifyAlive } from "../../../src/planner/steps/gates/liveness.js";
import { cluster, given, NOW, release, step } from "./context.js";

const revision = (fingerprint: string) => ({ fingerprint, template: { spec: { containers: [] } } });
const observed = (more = {}) => ({
  dispatchedGeneration: 1,
  observedGeneration: 1,
  intact: true,
  healthy: true,
  replicas: 4,
  updated: 4,
  available: 4,
  ...more,
});

interface Given {
  unchanged?: boolean;
  cluster?: Partial<FleetCluster>;
  fleet?: Partial<Fleet>;
  stable?: Partial<NonNullable<ClusterStatus["stable"]>>;
}

/** Each workload runs in cluster `a`. */
function several(all: Record<string, Given>, target: Target = PROMOTED) {
  const entries = Object.entries(all);
  const workloads = entries.map(([name]) => ({ namespace: "a", kind: "Deployment", name }));
  const approved = combined(entries.map(([name]) => [name, revision("old")]));
  const wanted = combined(entries.map(([name, { unchanged }]) => [name, revision(unchanged ? "old" : "new")]));
  const identity = { id: "r1", app: "a", channel: "C1", workload: workloads[0]!, workloads };
  const draft = draftOf(newRollout(identity, release("", { ...wanted, approved }), 0), 0);
  setTarget(draft, "a", target);
  const { fleet: alone, rules } = given().context;
  const fleets = entries.map(([name, { unchanged, cluster: own, fleet, stable }]): Fleet => {
    const there = { ...cluster("a"), stable: observed(), takes: unchanged ? ("nothing" as const) : undefined, ...own };
    if (stable)
      draft.rollout.status.clusters.a!.workloads![name]!.stable = {
        ...unmanaged(there, 4, 1),
        revision: 1,
        sentAt: 1,
        ...stable,
      };
    return { ...alone, clusters: [there], template: { fingerprint: "old", generation: 1, changes: [] }, ...fleet };
  });
  const context = planContext(draft.rollout, { ...combinedFleet(draft.rollout, fleets), confirmed: true }, rules, NOW);
  return { context, member: activeClusters(context)[0]! };
}

describe("a cluster's target", () => {
  const sized = (all: Record<string, Partial<FleetCluster>>) =>
    combinedClusters(Object.entries(all).map(([name, own]) => [name, [{ ...cluster("a"), ...own }]]));
  const wave = (percent: number): Target => ({ kind: "wave", percent });

  test("is each workload's own share, and none of one that waits or does not change", () => {
    const fleet = sized({
      web: { size: 10 },
      db: { size: 1, partitioned: true },
      agent: { takes: "promotion" },
      same: { takes: "nothing" },
    });
    const targets = [{ kind: "canary", replicas: 1 } as const, wave(25), wave(99), wave(100), PROMOTED];
    expect(targets.map((target) => newPods(target, fleet[0]!, fleet))).toEqual([1, 4, 11, 15, 15]);
    expect(targets.map((target) => isAllNew(target, fleet[0]!, fleet))).toEqual([false, false, false, true, true]);
  });

  test("is reached only when every workload has it", () => {
    const reached = (worker: object) => {
      const { context, member } = several({
        web: { stable: {} },
        worker: { stable: {}, cluster: { stable: observed(worker) } },
        same: { unchanged: true },
      });
      return reconcileCluster(context, member).reached;
    };
    expect([reached({}), reached({ available: 3 }), reached({ observedGeneration: 0 })]).toEqual([true, false, false]);
  });

  test("is picked by the scheduler for the first Deployment that changes", () => {
    const bound = { canaryBinding: { clusters: ["a"], scheduled: true }, objects: { placement: 0 } };
    const { context } = several({ same: { unchanged: true }, web: { fleet: bound } }, STABLE);
    context.rollout.spec.queue = [step({ pick: 1, clusters: ["a", "b"] })];
    advanceQueue(context);
    expect(context.rollout.spec.queue).toMatchObject([{ pick: undefined, clusters: ["a"] }]);
  });

  test.each([{}, { partitioned: true }])("sends no workload (%j) a release whose ConfigMap has not arrived", (own) => {
    const { context, member } = several({
      web: { cluster: { ...own, dependenciesArrived: false } },
      worker: { cluster: own },
    });
    reconcileCluster(context, member);
    expect(Object.values(member.status.workloads!).map(({ stable }) => stable?.revision)).toEqual([undefined, 1]);
  });
});

describe("the health of several workloads", () => {
  const MOVING = { reached: false, wanted: 8, ready: 0, delivered: true, short: false };
  const failover = { evictsAfter: 30_000 };

  test("fails for a partition only in the workload that failover would evict", () => {
    const verdict = (db: Given, web: Given) => {
      const { context, member } = several({ web, db });
      member.status.since = NOW;
      return assess(context, member, MOVING);
    };
    expect(verdict({ stable: { partition: 2 }, cluster: failover }, {})).toEqual({ code: "PartitionUnderFailover" });
    expect(verdict({ stable: { partition: 2 } }, { cluster: failover })).toBeUndefined();
  });

  test("waits for a probe where one of them was updated in place", () => {
    const { context, member } = several({ web: { stable: {} }, db: { stable: {}, cluster: { updatesInPlace: true } } });
    member.status.since = NOW;
    assess(context, member, { ...MOVING, reached: true, ready: 8 });
    expect([member.status.healthyAt, [...context.probes.keys()]]).toEqual([undefined, ["a"]]);
  });

  test("races the failover of the workload that is unhealthy with the release, by the shortest toleration", () => {
    const down = { ...failover, stable: observed({ healthy: false, available: 0 }) };
    const verdict = (web: Given, worker: Given) => {
      const { context, member } = several({ web, worker });
      member.status.since = NOW;
      assess(context, member, MOVING);
      return podFailure(member, NOW + 20_000)?.code;
    };
    const well = { stable: {}, cluster: { evictsAfter: 300_000 } };
    expect([verdict(well, { stable: {}, cluster: down }), verdict(well, { cluster: down })]).toEqual([
      "FailoverImminent",
      undefined,
    ]);
    const rolling = { ...failover, stable: observed({ healthy: false, available: 3 }) };
    expect(verdict({ stable: {}, cluster: { stable: down.stable } }, { stable: {}, cluster: rolling })).toBeUndefined();
  });

  test("names, at the deadline, what any of them lacks", () => {
    const cause = (worker: Given) => {
      const { context, member } = several({ web: {}, worker });
      return (assess(context, member, MOVING) ?? {}).text;
    };
    expect(cause({})).toBeUndefined();
    expect(cause({ cluster: { dependenciesArrived: false } })).toContain("has not arrived");
    expect(cause({ cluster: { stable: observed({ error: "quota" }) } })).toBe("quota");
    expect(cause({ fleet: { canaries: { a: observed({ error: "denied" }) } } })).toBe("denied");
  });

  test("waits for a suspended cluster while any of them has yet to go back", () => {
    const waits = (worker: Given) =>
      isSuspended(several({ web: { cluster: { suspended: true } }, worker }, STABLE).member);
    expect([waits({ stable: {} }), waits({})]).toEqual([true, false]);
  });

  test("is proven without the proxy by a workload with pods, never by a CronJob", () => {
    const { context, member } = several({ report: { stable: {}, cluster: { podless: true } }, web: { stable: {} } });
    Object.assign(member.status, { reachedAt: NOW, healthyAt: NOW - 1, probe: { at: NOW, reach: "denied" } });
    expect(verifyAlive(context, step(), [member])?.code).toBe("Rechecking");
    expect(Object.values(member.status.workloads!).map(({ stable }) => stable?.sentAt)).toEqual([1, NOW]);
  });
});

describe("the writes for several workloads", () => {
  const has = (fingerprint: string) => ({ template: { fingerprint, generation: 1, changes: [] } });
  const guarded = { guard: { record: { approved: revision("old"), rejected: [] } as unknown as Guard, live: "new" } };
  const writes = (all: Record<string, Given>, phase: "committing" | "settling", kind?: "finalized" | "aborted") => {
    const { context } = several(all);
    Object.assign(context.rollout.status, { phase });
    context.rollout.spec.outcome = kind && { kind };
    planWrites(context);
    return context.writes.map(({ action, workload }) => `${action} ${workload}`);
  };

  test("commit each template that lacks the release, and no other", () => {
    expect(
      writes(
        { web: { fleet: has("new") }, worker: {}, agent: { fleet: guarded }, same: { unchanged: true } },
        "committing",
      ),
    ).toEqual(["commit worker", "approve agent"]);
  });

  test("give up the bot's fields in a template that has the release", () => {
    const fleet = { template: { ...has("new").template, hasBotsFields: true } };
    expect(writes({ web: { fleet }, worker: {} }, "settling", "finalized")).toEqual(["disown web"]);
  });

  test("reject a release on the guards of the workloads that it changed", () => {
    expect(
      writes({ web: { fleet: guarded }, worker: {}, same: { unchanged: true, fleet: guarded } }, "settling", "aborted"),
    ).toEqual(["reject web"]);
  });

  test("save ConfigMaps after a finalize alone", () => {
    const all = { web: { fleet: { hasUnsavedConfigMaps: true } }, worker: {} };
    expect([writes(all, "settling", "finalized"), writes(all, "settling", "aborted")]).toEqual([["save web"], []]);
  });
});

describe("the guards of several workloads", () => {
  const live = (fingerprint = "old") => ({ ...revision(fingerprint), generation: 5 });
  const guard = (more = {}) =>
    ({ approved: revision("old"), generation: 5, rejected: [], ...more }) as unknown as Guard;
  const plans = (wanted: boolean, ...all: Partial<GuardInput>[]) => {
    const clusters = [{ name: "a", runsLive: true, isUnaffected: false }];
    const { next, notice, wakeAfter } = planGuards(
      all.map((own, index) => ({
        app: "shop",
        workload: { namespace: "a", kind: "Deployment", name: `w${index}` },
        wanted,
        hasOpenRollout: false,
        live: live(),
        clusters,
        age: 60_000,
        ...own,
      })),
    );
    return {
      next: next.map((each) => (each === null ? "lift" : each ? "write" : "stay")),
      text: notice?.text,
      asks: notice?.asks,
      wakeAfter,
    };
  };
  const differing = { clusters: [{ name: "a", runsLive: false, isUnaffected: false }] };

  test("are one record, with every verdict", () => {
    const guards = [guard({ rejected: ["x"], outdated: "git" }), guard({ rejected: ["y"], outdated: "live" })];
    expect(combinedGuard(guards, revision("all"), "live")).toMatchObject({
      approved: { fingerprint: "all" },
      rejected: ["x", "y"],
      outdated: "live",
    });
    expect(combinedGuard(guards, revision("all"), "other").outdated).toBeUndefined();
  });

  test("are set one by one, and the app is called guarded only with all", () => {
    expect(plans(true, {}, {})).toMatchObject({
      next: ["write", "write"],
      text: expect.stringMatching(/is guarded.*rollout\.$/),
    });
    expect(plans(true, {}, { ...differing, age: 0 })).toEqual({ next: ["write", "stay"], wakeAfter: 30_000 });
    expect(plans(true, {}, { clusters: [] }, differing)).toMatchObject({
      asks: true,
      text: expect.stringMatching(/That concerns only w1, w2\.$/),
    });
    expect(plans(true, differing, differing).text).toMatch(/approved now\?$/);
    expect(plans(true, { guard: guard() }, { isTooLarge: true })).toMatchObject({
      next: ["stay", "stay"],
      text: expect.stringMatching(/larger than a policy.*only w1\.$/),
    });
  });

  test("are lifted together, but for one whose workload is gone", () => {
    const held = { guard: guard({ generation: 4 }), live: live("new") };
    expect(plans(false, { guard: guard() }, { guard: guard() }, {}).next).toEqual(["lift", "lift", "stay"]);
    expect(plans(false, { guard: guard() }, held, { guard: guard(), live: undefined })).toMatchObject({
      next: ["stay", "stay", "lift"],
      text: expect.stringContaining("not approved"),
    });
  });

  test("stay where lifting them would replace the pods that read a copy", () => {
    const reading = (...copies: (string | undefined)[]) => ({
      guard: guard({
        approved: {
          ...revision("old"),
          configMaps: Object.fromEntries(copies.map((copy, index) => [index, { hash: "h", copy }])),
        },
      }),
    });
    expect(plans(false, reading(undefined, "copy"))).toMatchObject({
      next: ["stay"],
      text: expect.stringContaining("read a copy"),
    });
    expect([plans(false, reading(undefined)).next, plans(true, reading("copy")).text]).toEqual([["lift"], undefined]);
    expect(plans(false, { guard: guard(), hasOpenRollout: true })).toEqual({ next: ["stay"] });
  });
});
