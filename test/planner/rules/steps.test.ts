import { describe, expect, test } from "vitest";
import { explain } from "../../../src/planner/model/reasons.js";
import { clustersIn } from "../../../src/planner/model/rollout.js";
import type { RolloutSpec, Step } from "../../../src/planner/model/spec.js";
import { PROMOTED, STABLE, type Target } from "../../../src/planner/model/targets.js";
import { namesIn } from "../../../src/planner/model/words.js";
import { advanceQueue } from "../../../src/planner/steps/advance.js";
import { group } from "../reading.js";
import { given, HEALTHY, NOW, release, step } from "./context.js";

const ALIVE = { ...HEALTHY, probe: { at: NOW, reach: "ok" as const } };
const FROZEN = { freezes: [{ id: "f", reason: "sale" }] };
const ALL = { strategy: { type: "All" as const, mandatoryGroups: [], maxFailures: 0 } };
const failure = { reason: { code: "Failed" }, target: PROMOTED } as const;
const IDLE = { target: STABLE };

type Given = NonNullable<Parameters<typeof given>[0]>;

function advanced(first: Partial<Step>, made: Given) {
  const clusters = Object.keys(made.members ?? {});
  const { context } = given({
    ...made,
    spec: { queue: [step({ selfApproved: true, clusters, ...first })], ...made.spec },
  });
  advanceQueue(context);
  const { spec, status } = context.rollout;
  const entered = clustersIn(context.rollout).filter((each) => each.spec.step === 7 && each.status.since === NOW);
  return { context, spec, status, code: status.waiting?.code, entered: namesIn(entered).join("") };
}

describe("a step", () => {
  const window = (maxConcurrency: number) => ({
    strategy: { ...ALL.strategy, type: "Progressive" as const, maxConcurrency },
  });
  const three = (a: object) => ({ a, b: IDLE, c: IDLE });

  test.each<[string, Partial<Step>, Given, string, string]>([
    ["takes one cluster of a small fleet", {}, { members: three(IDLE) }, "a", "StartingStep"],
    ["takes all that were cut to the pace", { together: true }, { members: three(IDLE) }, "abc", "StartingStep"],
    ["takes only those that it names", { clusters: ["c"] }, { members: three(IDLE) }, "c", "StartingStep"],
    ["goes on from a cluster that has succeeded", {}, { members: three(ALIVE) }, "b", "StartingStep"],
    ["waits for one that does not answer", {}, { members: three(HEALTHY) }, "", "Rechecking"],
    ["waits for one that is not healthy", {}, { members: three({}) }, "", "PodsNotReady"],
    ["waits for one in trouble", {}, { members: three({ ...ALIVE, alerted: true }) }, "", "ClustersHeld"],
    ["fills its window", {}, { members: three({ step: 7 }), rules: window(2) }, "b", "StartingStep"],
    ["overlaps no earlier step", {}, { members: three({ step: 1 }), rules: window(2) }, "", "PodsNotReady"],
    [
      "overlaps no failing pod",
      {},
      { members: three({ step: 7, terminalSince: 0 }), rules: window(2) },
      "",
      "PodsNotReady",
    ],
    [
      "overlaps no cluster that has gone quiet",
      {},
      { members: three({ step: 7, healthyAt: 0 }), rules: window(2) },
      "",
      "PodsNotReady",
    ],
    ["overlaps one that soaks", {}, { members: three({ step: 7, ...ALIVE }), rules: window(2) }, "b", "StartingStep"],
    [
      "overlaps nothing while one of two may not",
      { clusters: ["a", "b", "c"] },
      { members: { a: { step: 7 }, b: {}, c: IDLE }, rules: window(3) },
      "",
      "PodsNotReady",
    ],
    [
      "overlaps no cluster of another batch",
      { clusters: ["b", "c"] },
      { members: three({ step: 7 }), rules: ALL },
      "",
      "PodsNotReady",
    ],
    ["waits out a freeze", {}, { members: three(IDLE), rules: FROZEN }, "", "Frozen"],
    ["waits for its approval", { selfApproved: false }, { members: three(IDLE) }, "", "ApprovalNeeded"],
    [
      "enters no group without its approval",
      { together: true },
      { members: { member1: IDLE, member2: IDLE }, rules: { groups: [group("g", [2], true)] } },
      "member1",
      "StartingStep",
    ],
    [
      "enters no cluster that is skipped or has failed",
      { together: true },
      { members: { a: { ...IDLE, skipped: "" }, b: { ...IDLE, failure }, c: IDLE } },
      "c",
      "StartingStep",
    ],
    [
      "waits while paused",
      {},
      { members: three(IDLE), spec: { paused: { reason: { code: "PausedOnRequest" } } } },
      "",
      "PausedOnRequest",
    ],
    [
      "waits while the template is written",
      {},
      { members: three(IDLE), status: { phase: "committing" } },
      "",
      "WritingTemplate",
    ],
    ["waits for its time", { notBefore: NOW + 1 }, { members: three(IDLE) }, "", "Scheduled"],
    ["starts at its time", { notBefore: NOW }, { members: three(IDLE) }, "a", "StartingStep"],
    ["waits for the scheduler's pick", { pick: 1 }, { members: three(IDLE) }, "", "SchedulerPicking"],
  ])("%s", (_, first, made, entered, code) => {
    expect(advanced(first, made)).toMatchObject({ entered, code });
  });

  test.each([
    [{ ready: false }, "Unreachable"],
    [{ suspended: true }, "DispatchSuspended"],
    [{ conflict: "masked" }, "OverrideConflict"],
  ])("holds for a cluster with %j, which keeps no other from a rollback", (obstacle, code) => {
    const members = { a: { ...IDLE, cluster: obstacle }, b: IDLE };
    const held = { entered: "", status: { waiting: { stuck: ["a"], cause: { code } } } };
    expect(advanced({ together: true }, { members })).toMatchObject(held);
    expect(advanced({ together: true }, { members, spec: { rollbackOf: "r0" } }).entered).toBe("b");
    expect(advanced({ clusters: ["a"] }, { members, spec: { rollbackOf: "r0" } })).toMatchObject(held);
  });

  test("takes the scheduler's pick only from its own placement, as written and in full", () => {
    const picked = (fleet: object) => {
      const seen = { canaryBinding: { clusters: ["b", "z"], scheduled: true }, objects: { placement: 0 }, ...fleet };
      return advanced({ pick: 1 }, { members: three(IDLE), fleet: seen }).entered;
    };
    const others = [
      { claimedByOtherPolicy: true },
      { objects: {} },
      { canaryBinding: { clusters: ["b"], scheduled: false } },
      { canaryBinding: { clusters: ["a", "b"], scheduled: true } },
    ];
    expect([picked({}), ...others.map(picked)]).toEqual(["b", "", "", "", ""]);
  });

  test("takes no pod back where a higher percentage of the fleet is a smaller share of the cluster", () => {
    const ofFleet = { kind: "wave" as const, percent: 30, across: ["a", "b"] };
    const after = (target: Target, to: Target) => {
      const members = { a: { ...ALIVE, target, cluster: { size: 5 } }, b: { ...IDLE, cluster: { size: 15 } } };
      return advanced({ kind: "wave", to, clusters: ["a"] }, { members }).spec.clusters.a?.target;
    };
    const [quarter, canary] = [{ kind: "wave", percent: 25 } as const, { kind: "canary", replicas: 3 } as const];
    const routed = { ...ofFleet, routed: true };
    expect([after(quarter, ofFleet), after(canary, ofFleet), after(quarter, routed)]).toEqual([
      quarter,
      ofFleet,
      routed,
    ]);
  });

  test("starts a soak anew only where it changes the pods", () => {
    const wave = (percent: number) => ({ kind: "wave" as const, percent });
    const from = (to: Target, target: Target) =>
      advanced({ kind: "wave", to }, { members: { a: { ...ALIVE, target } } });
    const canary = { kind: "canary", replicas: 1 } as const;
    const all = [from(wave(25), wave(10)), from(wave(50), wave(10)), from(wave(25), canary), from(PROMOTED, wave(100))];
    expect(all.map(({ entered, spec }) => [entered, spec.clusters.a?.target])).toEqual([
      ["", wave(25)],
      ["a", wave(50)],
      ["a", wave(25)],
      ["a", PROMOTED],
    ]);
  });
});

describe("finalize", () => {
  test.each<[string, Partial<Step>, Given, string, string]>([
    ["writes the template", {}, { members: { a: ALIVE } }, "committing", "WritingTemplate"],
    ["leaves that to Git", {}, { members: { a: ALIVE }, fleet: { gitops: true } }, "open", "WaitingForGit"],
    [
      "takes a cluster that has joined first",
      { clusters: ["a"] },
      { members: { a: ALIVE, b: IDLE } },
      "open",
      "StartingStep",
    ],
    [
      "needs a cluster that has run the release",
      {},
      { members: { a: { ...IDLE, skipped: "" } } },
      "open",
      "NothingToFinalize",
    ],
    [
      "brings it back to none that failed",
      {},
      { members: { a: ALIVE, b: { ...IDLE, failure } } },
      "open",
      "FinalizeBlocked",
    ],
    ["waits for the soak", { unasked: true }, { members: { a: ALIVE } }, "open", "Soaking"],
    ["waits out a freeze", {}, { members: { a: ALIVE }, rules: FROZEN }, "open", "Frozen"],
    ["waits for its approval", { selfApproved: false }, { members: { a: ALIVE } }, "open", "ApprovalNeeded"],
    [
      "and for a skipped cluster's",
      {},
      { members: { a: ALIVE, member2: { ...IDLE, skipped: "" } }, rules: { groups: [group("g", [2], true)] } },
      "open",
      "ApprovalNeeded",
    ],
    ["waits for every cluster to answer", {}, { members: { a: HEALTHY } }, "open", "Rechecking"],
  ])("%s", (_, first, made, phase, code) => {
    expect(advanced({ kind: "finalize", ...first }, made)).toMatchObject({ status: { phase }, code });
  });
});

describe("a hotfix", () => {
  const replacing = (first: Partial<Step>, made: Given) =>
    advanced({ kind: "replace", release: release("fix"), ...first }, made);
  const reason = { code: "PausedOnRequest", text: "lunch" } as const;

  test("waits for a freeze and for the approvals of the clusters that have the release, but for no health", () => {
    const guarded = { groups: [group("g", [1], true)] };
    const releases = (made: Given) => replacing({}, made).spec.releases.length;
    expect([releases({ rules: FROZEN }), releases({ members: { member1: {} }, rules: guarded })]).toEqual([1, 1]);
    expect([
      releases({ members: { member1: IDLE }, rules: guarded }),
      releases({ members: { a: { failure } } }),
    ]).toEqual([2, 2]);
  });

  test("starts each cluster's judgement afresh", () => {
    const { status, spec } = replacing({}, { members: { a: { ...ALIVE, failure } }, status: { awaitsGit: true } });
    expect([status.clusters.a, status.awaitsGit, spec.queue]).toEqual([
      { since: NOW, probe: ALIVE.probe },
      undefined,
      [],
    ]);
  });

  test("lifts the bot's pause, and no person's", () => {
    const paused = (pause: RolloutSpec["paused"]) => replacing({}, { spec: { paused: pause } }).spec.paused;
    expect([paused({ reason }), paused({ reason, by: "U2" })]).toEqual([
      undefined,
      { reason, by: "U2", allowsReplacement: true },
    ]);
    expect(paused({ reason: { code: "TemplateChanged" }, by: "U2", drift: [] })?.reason).toEqual({
      code: "PausedOnRequest",
    });
  });
});

describe("the queue", () => {
  const said = ({ context }: ReturnType<typeof advanced>) => context.events.map(({ text }) => text);

  test.each<[Given, string | undefined]>([
    [{ members: { a: ALIVE } }, "Healthy"],
    [{ members: { a: {} }, rules: FROZEN }, "PodsNotReady"],
    [{ members: { a: ALIVE }, rules: FROZEN }, "Frozen"],
    [{ members: { a: { ...ALIVE, alerted: true } } }, "ClustersHeld"],
    [{ members: { a: IDLE } }, "NoClusterRunsRelease"],
    [{ members: { a: ALIVE }, spec: { outcome: { kind: "aborted" } } }, undefined],
  ])("when empty, with %j, waits for %s", (made, code) => {
    expect(advanced({}, { ...made, spec: { ...made.spec, queue: [] } }).code).toBe(code);
  });

  test("drops a step that is through, and writes no template for it", () => {
    expect(advanced({}, { members: { a: ALIVE } })).toMatchObject({ spec: { queue: [] }, status: { phase: "open" } });
  });

  test("finalizes a cluster at 100% as it is", () => {
    const members = { a: { ...ALIVE, target: { kind: "wave" as const, percent: 100 } } };
    expect(advanced({ kind: "finalize" }, { members }).status.phase).toBe("committing");
  });

  test.each([
    { ...IDLE, skipped: "" },
    { ...IDLE, cluster: { size: 0 } },
  ])("sends first one that runs the release, not %j", (a) => {
    expect(advanced({}, { members: { a, b: IDLE, c: IDLE, d: IDLE, e: IDLE } }).entered).toBe("b");
  });

  test("takes over a step's options, and keeps the others", () => {
    const made = { members: { a: IDLE }, spec: { options: { surge: 1, deadline: 5 } } };
    expect(advanced({ options: { surge: 2, deadline: undefined } }, made).spec.options).toEqual({
      surge: 2,
      deadline: 5,
    });
  });

  test("lets an emergency that names no freezes pass those in force, and one that names some no others", () => {
    const entered = (freezes?: string[]) =>
      advanced({ passes: { freezes, approvals: false } }, { members: { a: IDLE }, rules: FROZEN }).entered;
    expect([entered(), entered(["other"])]).toEqual(["a", ""]);
  });

  test("narrows to the scheduler's pick only the steps of the same command that wait for it", () => {
    const clusters = ["a", "b"];
    const queue = [
      step({ pick: 1, clusters }),
      step({ pick: 1, clusters }),
      step({ clusters }),
      step({ pick: 1, clusters, askedAt: 1 }),
    ];
    const fleet = { canaryBinding: { clusters: ["b"], scheduled: true }, objects: { placement: 0 } };
    const { spec } = advanced({}, { members: { a: IDLE, b: IDLE }, spec: { queue }, fleet });
    expect(spec.queue.map((each) => each.clusters.join(""))).toEqual(["b", "b", "ab", "ab"]);
  });

  test("tells approvers what they approve, and the thread what was checked", () => {
    const fix = release("fix", { changes: [{ field: "image", to: "v3" }] });
    const asked = (first: Partial<Step>) =>
      explain(advanced({ selfApproved: false, ...first }, { members: { a: ALIVE, b: IDLE } }).status.waiting?.cause);
    expect([asked({}), asked({ kind: "finalize" }), asked({ kind: "replace", release: fix })]).toEqual([
      "to promote b",
      "to finalize",
      "to replace the release with image `v3`",
    ]);
    const told = (a: object, first = {}) => said(advanced(first, { members: { a, b: IDLE } }))[0];
    expect([told(IDLE), told(ALIVE)]).toEqual(["Promote a.", "Promote b: a checked and healthy."]);
    expect([IDLE, ALIVE].map((a) => told(a, { kind: "replace", release: fix }))).toEqual([
      "The release is replaced.",
      "The release is replaced, and its pods in a go to the new one.",
    ]);
  });
});

describe("a wave's next percentage, while old pods are leaving,", () => {
  const wave = (percent: number): Target => ({ kind: "wave", percent });
  const NEXT = { kind: "wave", to: wave(75), wait: 0, unasked: true } as const;
  const READY = { target: wave(25), newPodsReadyAt: NOW - 1, probe: { at: NOW, reach: "ok" as const } };
  const ready = (more = {}) => ({ members: { a: { ...READY, ...more } } });
  const soaking = { strategy: { ...ALL.strategy, minSuccessTime: 1 } };

  test.each<[string, Partial<Step>, Given, string]>([
    ["starts once the new pods are ready and probed", {}, ready(), "StartingStep"],
    ["waits for a probe from since then", {}, ready({ probe: { at: NOW - 2, reach: "ok" } }), "Rechecking"],
    ["waits for the new pods", {}, ready({ newPodsReadyAt: undefined }), "PodsNotReady"],
    ["waits where there is no proxy", {}, ready({ probe: { at: NOW, reach: "denied" } }), "PodsNotReady"],
    ["waits where a pod has been failing", {}, ready({ terminalSince: 0 }), "PodsNotReady"],
    ["waits where one has restarted", {}, ready({ restarts: { count: 1, forgiven: 0, at: 1 } }), "PodsNotReady"],
    ["waits where one was lost", {}, ready({ lostPod: true }), "PodsNotReady"],
    ["waits for a cluster that is being scaled", {}, ready({ healthyAt: 1 }), "PodsNotReady"],
    ["waits if there is a soak", { wait: 1 }, ready(), "PodsNotReady"],
    ["waits if one is configured", {}, { ...ready(), rules: soaking }, "PodsNotReady"],
    ["waits if there are checks", {}, { ...ready(), rules: { checkInterval: 1 } }, "PodsNotReady"],
    ["waits if a person has asked for it", { unasked: false }, ready(), "PodsNotReady"],
    ["waits if it is a promotion", { kind: "promote", to: PROMOTED }, ready(), "PodsNotReady"],
    ["waits if it brings the release to a cluster", {}, { members: { a: READY, b: IDLE } }, "PodsNotReady"],
    [
      "waits for a cluster that it does not name",
      { clusters: ["a"] },
      { members: { a: READY, b: READY } },
      "PodsNotReady",
    ],
    [
      "waits for a cluster that has taken it",
      {},
      {
        members: { a: { ...READY, step: 7, target: wave(75) }, b: READY },
        rules: { strategy: { ...ALL.strategy, type: "Progressive", maxConcurrency: 1 } },
      },
      "PodsNotReady",
    ],
  ])("%s", (_, more, made, code) => {
    expect(advanced({ ...NEXT, ...more }, made).code).toBe(code);
  });

  test("keeps its own step in the queue until the new pods are ready", () => {
    const queue = [step({ ...NEXT, id: 1, to: wave(25), clusters: ["a"] }), step({ ...NEXT, clusters: ["a"] })];
    const { spec, code } = advanced({}, { ...ready({ newPodsReadyAt: undefined }), spec: { queue } });
    expect([spec.queue.map(({ id }) => id), code]).toEqual([[1, 7], "PodsNotReady"]);
  });

  test("calls no cluster healthy that only has its new pods ready", () => {
    const members = { a: READY, b: { ...ALIVE, target: wave(25) } };
    expect(advanced({ ...NEXT, together: true }, { members }).context.events.at(-1)?.text).toMatch(
      /every new pod ready/,
    );
  });

  test("follows its own step at once, and says that the clusters are not healthy yet", () => {
    const queue = [step({ ...NEXT, id: 1, to: wave(25) }), step(NEXT)].map((each) => ({ ...each, clusters: ["a"] }));
    for (const each of queue) each.selfApproved = true;
    const { context, entered } = advanced({}, { ...ready(), spec: { queue } });
    expect([entered, context.events.map(({ text }) => text)]).toEqual([
      "a",
      ["Shift a to 75%: a checked, with every new pod ready."],
    ]);
  });
});

describe("in a large fleet, a step probes", () => {
  const names = Array.from({ length: 30 }, (_, index) => `c${index + 10}`);
  const answered = (at: number, more = {}) => ({ probe: { at, reach: "ok" as const, ...more } });
  const CANARY: Target = { kind: "canary", replicas: 1 };
  const fleet = (own: Record<string, object> = {}, target = CANARY) =>
    Object.fromEntries(
      names.map((name, at) => [name, { target, reachedAt: at, healthyAt: at, ...answered(at), ...own[name] }]),
    );
  const probed = (first: Partial<Step>, made: Given) => [
    ...advanced({ askedAt: NOW, ...first }, made).context.probes.keys(),
  ];
  const beyondLatest = (own: object, rules = {}, others = {}) => {
    const members = { ...fleet(Object.fromEntries(names.map((name) => [name, others]))) };
    Object.assign(members.c12, own);
    return probed({ clusters: ["c10"] }, { members, rules }).slice(0, -10);
  };

  test("the clusters that it moves, and the ten that succeeded last", () => {
    expect(probed({ clusters: ["c10"] }, { members: fleet() })).toEqual(["c10", ...names.slice(-10)]);
  });

  test("any other that has not answered well since it succeeded", () => {
    const problem = { text: "", terminal: false };
    for (const own of [{ probe: undefined }, answered(1), answered(2, { problem }), answered(2, { reach: "denied" })])
      expect(beyondLatest(own)).toEqual(["c10", "c12"]);
  });

  test("or whose checks have not run to their end since", () => {
    const checks = (more = {}) => ({ checks: { at: 50, results: [], trends: {}, inconclusiveRuns: 0, ...more } });
    const checked = (own: object) => beyondLatest(own, { checkInterval: 1000 }, checks());
    expect(checked(checks({ at: 2 }))).toEqual(["c10"]);
    for (const own of [checks({ at: 1 }), checks({ pendingSince: 1 }), { checks: undefined }])
      expect(checked(own)).toEqual(["c10", "c12"]);
  });

  test("all of them before it finalizes", () => {
    expect(probed({ kind: "finalize" }, { members: fleet({}, PROMOTED) })).toEqual(names);
  });

  test("ahead of a click, those that have not answered since, unless there are only ten or one is not healthy", () => {
    const ahead = (members: object) => probed({}, { members: members as any, spec: { queue: [] } });
    const members = fleet({ c11: answered(0), c12: { probe: undefined }, c13: answered(0, { reach: "denied" }) });
    expect(ahead(members)).toEqual(["c11", "c12"]);
    expect(ahead(Object.fromEntries(Object.entries(members).slice(0, 10)))).toEqual([]);
    expect(ahead({ ...members, c39: { target: CANARY } })).toEqual([]);
  });
});
