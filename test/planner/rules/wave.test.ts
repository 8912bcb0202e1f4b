// Each case is one moment of a cluster of 4 pods with maxSurge 1 and maxUnavailable 0.
import { describe, expect, test } from "vitest";
import type { DesiredWorkload } from "../../../src/planner/model/cluster-status.js";
import type { Limits } from "../../../src/planner/model/spec.js";
import { track, unmanaged, type WorkloadState } from "../../../src/planner/replicas/desired.js";
import type { Split } from "../../../src/planner/replicas/goal.js";
import { reconcileWave } from "../../../src/planner/replicas/wave.js";
import { cluster, given, NOW } from "./context.js";

type Given = NonNullable<Parameters<typeof given>[0]>;

/** A workload that has arrived, with `ready` of its pods available, unless `more` says that it is on its way. */
function workload(
  replicas: number,
  ready = replicas,
  more: Partial<DesiredWorkload> & { pods?: any; late?: number } = {},
) {
  const { late, ...fields } = more;
  const desired = { ...unmanaged(cluster("a"), replicas, 5), sentAt: NOW - 1, ...fields };
  const isThere = late === undefined && fields.rollingFrom === undefined;
  const counts = { replicas: late ?? replicas, updated: replicas, available: ready };
  return track("w", desired, {
    dispatchedGeneration: 5,
    observedGeneration: isThere ? 5 : 4,
    intact: true,
    healthy: true,
    ...counts,
  });
}
const [OLD, NEW] = [
  { revision: 0, pinned: true },
  { revision: 1, pinned: true },
];
const to = (canaryPods: number, stableRevision = 0, canaryRevision = 1) => ({
  canaryPods,
  stableRevision,
  canaryRevision,
});

function waved(stable: WorkloadState, canary: WorkloadState, goal: Split, made: Given = {}) {
  const { context, members } = given({ ...made, members: { a: {} } });
  reconcileWave(context, { ...members[0]!, stable, canary }, goal);
  const replicas = [stable.desired.replicas, canary.desired.replicas];
  return {
    context,
    replicas,
    stable: stable.desired,
    canary: canary.desired,
    reasons: context.scaling.map(({ reason }) => reason),
  };
}

describe("a wave scales", () => {
  test.each<[string, WorkloadState, WorkloadState, Split, number[], string[]]>([
    ["up first, as far as the surge allows", workload(4), workload(0), to(2), [4, 1], ["MaxReplicas"]],
    ["up to its target", workload(4), workload(0), to(1), [4, 1], ["Target"]],
    ["nothing while the new pod starts", workload(4), workload(1, 0, NEW), to(2), [4, 1], []],
    ["down by the pods that are ready", workload(4), workload(1, 1, NEW), to(2), [3, 1], ["MinAvailable"]],
    ["up once the old pod is gone", workload(3, 3, OLD), workload(1, 1, NEW), to(2), [3, 2], ["Target"]],
    ["down to its target", workload(3, 3, OLD), workload(2, 2, NEW), to(2), [2, 2], ["Target"]],
    [
      "old pods back when new ones fail, as the surge allows",
      workload(2, 2, OLD),
      workload(2, 0, NEW),
      to(2),
      [3, 1],
      ["MaxReplicas", "MaxReplicas"],
    ],
    [
      "the canary workload down to what the old pods lack",
      workload(2, 2, OLD),
      workload(3, 3, NEW),
      to(0),
      [2, 2],
      ["MinAvailable"],
    ],
    ["back up before down", workload(2, 2, OLD), workload(2, 2, NEW), to(0), [3, 2], ["MaxReplicas"]],
    [
      "the canary workload down by the old pods that are ready",
      workload(3, 3, OLD),
      workload(2, 2, NEW),
      to(0),
      [3, 1],
      ["MinAvailable"],
    ],
    [
      "old pods away before new ones after a scale-down",
      workload(5, 5, OLD),
      workload(3, 3, NEW),
      to(1),
      [3, 3],
      ["Target"],
    ],
    [
      "new ones only as far as they are ready then",
      workload(5, 5, OLD),
      workload(3, 2, NEW),
      to(1),
      [3, 2],
      ["Target", "OldPodsFirst"],
    ],
    ["new ones once the old ones are gone", workload(3, 3, OLD), workload(3, 3, NEW), to(1), [3, 1], ["Target"]],
    ["nothing up while a pod too many is left", workload(4, 4, { late: 5 }), workload(0), to(1), [4, 0], []],
    ["new ones at once on the way back", workload(5, 5, OLD), workload(3, 3, NEW), to(0), [4, 0], ["Target", "Target"]],
    [
      "new ones at once where the stable workload has the release",
      workload(5, 5, NEW),
      workload(3, 3, NEW),
      to(1, 1),
      [3, 1],
      ["Target", "Target"],
    ],
    [
      "no workload up on a release that was replaced",
      workload(2, 2, NEW),
      workload(2, 2, { ...NEW, revision: 2 }),
      to(0, 2, 2),
      [2, 2],
      [],
    ],
    ["nor the canary workload", workload(3, 3, OLD), workload(1, 1, NEW), to(2, 0, 2), [3, 1], []],
    [
      "the stable workload up on the release that it is to have",
      workload(2, 2, NEW),
      workload(2, 2, NEW),
      to(0, 1),
      [3, 2],
      ["MaxReplicas"],
    ],
    [
      "and on the old version before it rolls",
      workload(2, 2, OLD),
      workload(2, 2, NEW),
      to(0, 1),
      [3, 2],
      ["MaxReplicas"],
    ],
    ["no canary workload that is leaving", workload(4), workload(0, 0, { ...NEW, leaving: true }), to(1), [4, 0], []],
    ["no workload up in mid-roll", workload(2, 0, { ...OLD, rollingFrom: 1 }), workload(2, 2, NEW), to(0), [2, 2], []],
    [
      "none down in mid-roll whose ready pods are needed",
      workload(3, 3, OLD),
      workload(2, 2, { ...NEW, rollingFrom: 2 }),
      to(0),
      [3, 2],
      [],
    ],
    [
      "one down in mid-roll that has no ready pod",
      workload(3, 3, OLD),
      workload(2, 0, { ...NEW, rollingFrom: 2 }),
      to(0),
      [3, 0],
      ["Target"],
    ],
    ["or that is not needed", workload(4), workload(2, 2, { ...NEW, rollingFrom: 2 }), to(0), [4, 0], ["Target"]],
  ])("%s", (_, stable, canary, goal, replicas, reasons) => {
    expect(waved(stable, canary, goal)).toMatchObject({ replicas, reasons });
  });

  test("down first where pods may be unavailable", () => {
    expect(
      waved(workload(4), workload(0), to(2), { spec: { options: { surge: 0, unavailable: 1 } } }).replicas,
    ).toEqual([3, 0]);
  });

  test("with no delay where old pods come back", () => {
    const all = [
      waved(workload(2, 2, OLD), workload(2, 0, NEW), to(2)),
      waved(workload(2, 2, NEW), workload(2, 2, NEW), to(0, 1)),
      waved(workload(4), workload(0), to(1)),
    ];
    expect(all.map(({ context }) => context.urgent)).toEqual([true, false, false]);
  });

  test("the stable workload under the bot's count while the canary workload has pods", () => {
    const pinned = (stable: WorkloadState, canary: WorkloadState, goal: Split) =>
      waved(stable, canary, goal).stable.pinned;
    const all = [
      pinned(workload(4), workload(1, 1, NEW), to(1)),
      pinned(workload(4, 4, OLD), workload(1, 0, NEW), to(0)),
      pinned(workload(4, 4, OLD), workload(0), to(0)),
      pinned(workload(4), workload(1, 0, NEW), to(1)),
    ];
    expect(all).toEqual([true, true, false, false]);
  });

  test("a canary workload that has no pod only on its own revision, and sends none that stays empty", () => {
    expect(waved(workload(4), workload(0, 0, { extra: true }), to(1)).canary).toMatchObject({
      revision: 1,
      pinned: true,
      extra: undefined,
    });
    expect(waved(workload(4), workload(0), to(0)).canary).toMatchObject({ revision: 0, generation: 5 });
  });
});

describe("a wave rolls", () => {
  const rolled = ({ revision, limits }: DesiredWorkload) => [revision, limits];
  const SURGE = { surge: 1, unavailable: 0 };

  test("the stable workload with the surge that is left, once both are in place", () => {
    const stable = (own: WorkloadState, canary: WorkloadState) => rolled(waved(own, canary, to(2, 1)).stable);
    expect(stable(workload(2, 2, OLD), workload(2, 2, NEW))).toEqual([1, SURGE]);
    const early = [
      stable(workload(3, 3, OLD), workload(1, 1, NEW)),
      stable(workload(2, 1, { ...OLD, late: 1, minAvailable: 1 }), workload(2, 2, NEW)),
    ];
    expect(early).toEqual([
      [0, undefined],
      [0, undefined],
    ]);
  });

  test("nothing that has its revision, and no stable pod before the new ones are ready", () => {
    expect(waved(workload(2, 2, OLD), workload(2, 2, NEW), to(2)).canary.generation).toBe(5);
    const lenient = { spec: { options: { unavailable: 1 } } };
    expect(waved(workload(2, 2, OLD), workload(2, 1, NEW), to(2, 1), lenient).stable.revision).toBe(0);
  });

  test("a workload without pods with no budget", () => {
    const tight = { spec: { options: { surge: 0, unavailable: 1 } } };
    expect(rolled(waved(workload(0, 0, OLD), workload(4, 4, NEW), to(4, 1), tight).stable)).toEqual([1, undefined]);
  });

  test("only the pods that are down, and those only where there is no other budget", () => {
    const hotfix = (stable: WorkloadState, pods: number, ready: number, surge = 1) =>
      waved(stable, workload(pods, ready, { ...NEW, sentAt: 1 }), to(pods, 0, 2), { spec: { options: { surge } } })
        .canary.limits;
    expect([
      hotfix(workload(3, 2, OLD), 2, 1),
      hotfix(workload(4, 3), 1, 0, 2),
      hotfix(workload(4, 3), 2, 0, 3),
    ]).toEqual([{ surge: 0, unavailable: 1 }, SURGE, { surge: 1, unavailable: 1 }]);
    expect(waved(workload(4, 3), workload(1, 1, NEW), to(1, 0, 2)).context.wakeAt).toBeUndefined();
  });

  test("one workload at a time, the canary workload first", () => {
    const { stable, canary } = waved(workload(2, 2, NEW), workload(2, 2, NEW), to(2, 2, 2));
    expect([rolled(stable), rolled(canary)]).toEqual([
      [1, undefined],
      [2, SURGE],
    ]);
  });

  test("a replaced release off the stable workload without waiting", () => {
    expect(rolled(waved(workload(4, 4, NEW), workload(0), to(0, 0)).stable)).toEqual([0, SURGE]);
    const { stable } = waved(
      workload(3, 3, { ...NEW, late: 3, minAvailable: 0 }),
      workload(1, 1, { ...NEW, revision: 2 }),
      to(1, 2, 2),
    );
    expect(stable.revision).toBe(2);
  });

  test("with the unavailable pods that the other's spare ones allow", () => {
    const { stable } = waved(workload(2, 2, OLD), workload(2, 2, NEW), to(2, 1), {
      spec: { options: { surge: 0, unavailable: 3 } },
    });
    expect(stable.limits).toEqual({ surge: 0, unavailable: 2 });
  });

  test("pods that are down where there is no budget, after 10 s", () => {
    const canary = (sentAt: number, ready = 0) =>
      rolled(waved(workload(4, 3), workload(1, ready, { ...NEW, sentAt }), to(1, 0, 2)).canary);
    expect([canary(NOW - 10_000), canary(NOW - 9999)]).toEqual([
      [2, { surge: 0, unavailable: 1 }],
      [1, undefined],
    ]);
  });

  test("on with one pod of what it had where its budget has gone", () => {
    const kept = (limits?: Limits) =>
      waved(workload(4, 3), workload(1, 0, { ...NEW, rollingFrom: 0, limits }), to(1)).canary.limits;
    expect([kept({ surge: 2, unavailable: 0 }), kept({ surge: 0, unavailable: 2 }), kept()]).toEqual([
      SURGE,
      { surge: 0, unavailable: 1 },
      undefined,
    ]);
  });

  test("while an old pod is still leaving, only where the surge has room for all new ones beside it", () => {
    const revision = (surge: number) =>
      waved(workload(3, 3, OLD), workload(2, 2, NEW), to(2, 1), { spec: { options: { surge } } }).stable.revision;
    expect([revision(1), revision(2), revision(3)]).toEqual([0, 0, 1]);
  });

  test("and drops the stable workload's limits afterwards, at once if they are wider than the cluster's", () => {
    const after = (limits: Limits, more = {}) =>
      waved(workload(2, 2, { ...NEW, limits, ...more }), workload(2, 2, NEW), to(2, 1)).stable.limits;
    expect([
      after(SURGE),
      after(SURGE, { unwritten: true }),
      after({ surge: 2, unavailable: 0 }),
      after({ surge: 0, unavailable: 1 }),
    ]).toEqual([SURGE, undefined, undefined, undefined]);
  });
});
