// Random fleets, releases and sequences of commands and mishaps. Each kind of story names the allowances that it needs.
import fc from "fast-check";
import type { Rules } from "../../src/planner/model/rules.js";
import type { Allowance } from "./judge/allowances.js";
import type { Fault } from "./model/member.js";
import { type Setup, World } from "./model/world.js";
import { group, ones } from "./reading.js";

export interface Story {
  setup: Setup;
  /** Each line with the seconds that pass after it; without any, until the rollout rests. */
  lines: [string, number | undefined][];
  ending: "abort" | "finalize" | "rollback";
}

const MEMBERS = ["member1", "member2", "member3"];
const TARGETS = [...MEMBERS, "member1,member2", "all", "all"];
const each = (subjects: string[], ...forms: string[]) =>
  forms.flatMap((form) => subjects.map((subject) => form.replace("_", subject)));
const CANARIES = [
  ...each(TARGETS, "canary _", "canary _ --replicas 2", "canary _ --wait 0", "canary _ --wait 5"),
  "canary any",
];
const ROLLINGS = each(TARGETS, "rolling _", "rolling _ --wait 1");
const WAVES = [
  ...each(TARGETS, "wave _ 25,50,100", "wave _ 50,100 --wait 0", "wave _ 75", "wave _ 30,60,100 --wait 4"),
  "wave all 20,60,100 --across-fleet --wait 0",
];
const EMERGENCIES = each(["canary", "rolling"], ...Array<string>(4).fill("_ all --wait 5 --emergency --reason now"));
const STARTS = [...CANARIES, ...ROLLINGS, ...WAVES];

const ROUTED = [
  ...each(TARGETS, "canary _", "canary _ --weight 1", "canary _ --weight 80", "canary _ --header x-canary=1 --wait 2"),
  ...each(TARGETS, "bluegreen _", "wave _ 1,10,90,100 --wait 0", "wave _ 5,50,100", "rolling _"),
  "canary any",
];

const weighted = (weight: number, ...lines: string[]) => ({ weight, arbitrary: fc.constantFrom(...lines) });
const size = fc.integer({ min: 1, max: 6 });
/** `again` is the line before, typed by someone else. */
const STEERING = [
  weighted(4, "promote", "promote", "finalize --wait 0", "finalize", "again", "again"),
  weighted(2, "replace", "replace", "abort", ...each(MEMBERS, "abort _")),
  weighted(2, "pause", "resume", "resume", "retry", "late"),
  weighted(1, "rollback", "rollback member1", "rollback --wait 1"),
];
/** Few random commands would hit the moments between a finalize's write of the template and its end. */
const LATE_ROLLBACKS = [weighted(3, "rollback when finalizing", "rollback member1 when finalizing")];
const GATES = [
  weighted(5, "approve U2", "approve U3", "approve U1"),
  weighted(
    2,
    "freeze",
    "freeze",
    "unfreeze",
    "rolling all --emergency --reason now",
    "finalize --emergency --reason now",
  ),
  weighted(2, ...each(["pass", "fail", "fail", "inconclusive"], "checks member1 _")),
];
const FAILURES = [
  weighted(3, ...each(MEMBERS, "drain _", "cut _", "reconnect _")),
  weighted(2, "crash", "crash member1", "retry", ...each(MEMBERS, "skip _ --reason stuck")),
];
const SCALING = [
  { weight: 5, arbitrary: fc.tuple(size, fc.nat(6), fc.nat(3)).map((sizes) => `scale ${sizes.join(" ")}`) },
];
const OTHERS = [
  weighted(2, "template foreign", "template release", ...each(MEMBERS, "override _")),
  weighted(1, ...each(["stableOverride", "canaryOverride", "canary", "placement"], "remove _")),
];

const PUSHES = ["new", "new", "new", "approved", "approved", "release", "rejected", "rejected", "earlier", "same"];
const TYPED = each(["canary member1", "rolling all", "wave all 50,100 --wait 0"], "_ --tag next");
const WRITES = [
  weighted(7, ...each(PUSHES, "push _")),
  weighted(3, ...each(PUSHES, "push _ when finalizing")),
  weighted(3, "replace held", "abort", "finalize --wait 0"),
  weighted(2, ...TYPED),
];
/** Most guarded rollouts begin with a write. */
const PRELUDES = [[], ["push new"], ["push new"], ["push new", "push new"]];
const GUARDED = [{}, {}, { gitops: true }].map((setup): Setup => ({ ...setup, guarded: true }));
const STEPPING = [weighted(8, "start", "start", "promote", "promote", "promote", "replace start", "sleep 40")];
/** Each soak differs from its neighbours', so that taking the wrong one shows. */
const STEPS = [
  ["canary member1 --wait 20", "wave all 50,100 --wait 3", "finalize"],
  ["canary member1", "rolling member1 --wait 12", "rolling all --wait 1", "finalize"],
  ["canary member1 --wait 2", "wave member1 30,60", "rolling all --wait 15", "finalize --wait 1"],
  ["wave all 25,75 --wait 9", "rolling member1", "rolling all"],
  ["canary all --wait 45", "finalize --wait 0"],
];
const withSteps = (setups: Setup[]) => setups.flatMap((setup) => STEPS.map((steps) => ({ ...setup, steps })));

const fault = fc.constantFrom<(Fault | undefined)[]>(
  ...Array<undefined>(6).fill(undefined),
  { kind: "missing" },
  { kind: "missing", only: "member2" },
  { kind: "unready", only: "member1" },
  { kind: "crash", after: 2500 },
  { kind: "crash", after: 7000, only: "member1" },
);
const LIMITS: Setup[] = [
  { surge: 1, unavailable: 0 },
  { surge: 0, unavailable: 1 },
  { surge: 3, unavailable: 1 },
  { surge: "25%", unavailable: "25%" },
  { surge: "100%", unavailable: 0 },
];
const STRATEGY = { mandatoryGroups: [], maxFailures: 0, progressDeadline: 90_000 };
const PACES: Partial<Rules>[] = [
  {},
  {},
  { onFailure: "pause" },
  { checkInterval: 600_000 },
  { strategy: { ...STRATEGY, type: "All" } },
  { strategy: { ...STRATEGY, type: "Progressive", maxConcurrency: 2, maxFailures: 1 } },
];
const GOVERNED: Setup[] = [
  { selfApproval: false },
  { rules: { approvals: 2 } },
  { rules: { approvals: 2, approvalExpiry: 20_000 }, selfApproval: false },
  { rules: { groups: [group("staging", [1]), group("production", [2, 3], true)] } },
  { rules: { groups: [group("production", [2], true)], approvals: 2, checkInterval: 600_000 } },
  { rules: { checkInterval: 600_000 } },
  { rules: { checkInterval: 600_000, onFailure: "pause" } },
  {
    rules: {
      groups: [group("staging", [1])],
      strategy: {
        ...STRATEGY,
        type: "Progressive",
        mandatoryGroups: ["staging"],
        maxConcurrency: 2,
        minSuccessTime: 8000,
      },
    },
  },
];
const EXTRAS: Setup[] = [{}, {}, {}, { proxy: false }, { newDependencies: true }, { gitops: true }];

export interface Kind {
  starts?: string[];
  /** Each may come before the first command. */
  preludes?: string[][];
  lines: { weight: number; arbitrary: fc.Arbitrary<string> }[];
  /** Laid over the fleet, the limits and the pace. */
  setups: Setup[];
  faulty?: boolean;
  /** Of the runs that the other kinds get, where its stories take much longer. */
  share?: number;
  allow: Allowance[];
  /** The share of its stories that must reach each of these, in percent. */
  reaches: Record<string, number>;
}

export const KINDS = {
  "gates, with canaries": {
    starts: [...CANARIES, ...ROLLINGS, ...EMERGENCIES],
    lines: GATES,
    setups: GOVERNED,
    allow: [],
    reaches: { "waits for approval": 20, "group approval": 5, "waits for freeze": 3, "failed check": 1, finalized: 15 },
  },
  "gates, with waves": {
    starts: [...WAVES, ...ROLLINGS],
    lines: GATES,
    setups: GOVERNED,
    allow: [],
    reaches: { "waits for approval": 20, "waits for soak": 10, "paused by a person": 10, "rollback finalized": 10 },
  },
  "mixed strategies": {
    lines: LATE_ROLLBACKS,
    setups: [...EXTRAS, { masked: "member2" }],
    allow: ["canaryTakenOver"],
    reaches: {
      replaced: 10,
      "second rollout": 3,
      "turned into a rollback": 10,
      "more than three clusters": 10,
      "waits for git": 3,
    },
  },
  "failing pods and clusters": {
    lines: [...FAILURES, ...LATE_ROLLBACKS],
    setups: EXTRAS,
    faulty: true,
    allow: ["canaryTakenOver", "lostPods", "skippedCluster"],
    reaches: { "failed pods": 20, "paused by the bot": 2, "unreachable cluster": 3, "skipped cluster": 5 },
  },
  "more clusters than a step probes": {
    starts: each(["all", "all", "member1"], "canary _", "rolling _ --wait 1", "wave _ 50,100 --wait 1"),
    lines: [...FAILURES, weighted(3, ...each(["member1", "member7", "member13"], "cut _", "promote _"))],
    setups: [{}, { proxy: false }].map((setup) => ({ ...setup, sizes: [2, ...ones(12)] })),
    share: 0.2,
    allow: ["canaryTakenOver", "lostPods", "skippedCluster", "earlierClusters"],
    reaches: { "more than ten healthy clusters": 40, finalized: 10 },
  },
  scaling: { lines: SCALING, setups: EXTRAS, allow: ["canaryTakenOver", "scaling"], reaches: { finalized: 25 } },
  autoscalers: {
    starts: [...WAVES, ...WAVES, ...WAVES, ...STARTS],
    lines: [...SCALING, ...SCALING, ...FAILURES, ...LATE_ROLLBACKS],
    setups: EXTRAS.flatMap((setup): Setup[] => [
      { ...setup, autoscaler: "federated" },
      { ...setup, autoscaler: "member" },
    ]),
    faulty: true,
    allow: ["scaling", "lostPods", "skippedCluster"],
    reaches: { "wave on top": 60, "wave resized": 10, finalized: 10, "failed pods": 10 },
  },
  "an autoscaler that comes in mid-wave": {
    starts: WAVES,
    lines: [weighted(12, "autoscale"), ...SCALING],
    setups: EXTRAS,
    allow: ["canaryTakenOver", "scaling", "lateAutoscaler"],
    reaches: { "count given back": 20, finalized: 25 },
  },
  "others' edits": {
    lines: OTHERS,
    setups: EXTRAS,
    allow: ["canaryTakenOver", "othersRoll", "removedObject"],
    reaches: { "user overrides": 10, "paused by the bot": 10 },
  },
  partitions: {
    lines: FAILURES,
    setups: [{ partitioned: true }],
    faulty: true,
    allow: ["lostPods", "skippedCluster"],
    reaches: { partition: 40, finalized: 10 },
  },
  "everything at once": {
    lines: [...GATES, ...FAILURES, ...SCALING, ...OTHERS],
    setups: [...EXTRAS, ...GOVERNED.slice(0, 2)],
    faulty: true,
    allow: ["canaryTakenOver", "lostPods", "skippedCluster", "scaling", "othersRoll", "removedObject"],
    reaches: { finalized: 10, aborted: 30 },
  },
  "a route": {
    starts: ROUTED,
    lines: [...LATE_ROLLBACKS, ...GATES.slice(0, 1)],
    setups: [{}, {}, { newDependencies: true }, { gitops: true }, GOVERNED[0]].map((setup) => ({
      ...setup,
      routed: true,
    })),
    allow: [],
    reaches: {
      "requests divided": 40,
      "requests by a header": 10,
      "requests taken back": 20,
      "requests handed over": 20,
    },
  },
  "a route, with failures, scaling and others' edits": {
    starts: ROUTED,
    lines: [
      ...FAILURES,
      ...SCALING,
      ...OTHERS,
      weighted(2, "reroute", ...each(["routeOverride", "serviceOverride", "canaryService"], "remove _")),
    ],
    setups: ([{}, {}, { autoscaler: "federated" }, { autoscaler: "member" }] as const).map((setup) => ({
      ...setup,
      routed: true,
    })),
    faulty: true,
    allow: ["lostPods", "skippedCluster", "scaling", "othersRoll", "removedObject"],
    reaches: { "requests divided": 30, "requests taken back": 20, "failed pods": 10, "paused by the bot": 10 },
  },
  "a route under a guard": {
    starts: [...ROUTED, "start", "start", "start", "start"],
    preludes: PRELUDES,
    lines: [...WRITES, ...LATE_ROLLBACKS],
    setups: withSteps(GUARDED).map((setup) => ({ ...setup, routed: true })),
    allow: [],
    reaches: { "requests divided": 30, "requests handed over": 20, "write in mid-rollout": 20 },
  },
  "a guard": {
    starts: [...STARTS, ...TYPED, ...TYPED, ...TYPED],
    preludes: PRELUDES,
    lines: [...WRITES, ...LATE_ROLLBACKS],
    setups: [...GUARDED, ...GUARDED, { guarded: true, newDependencies: true }],
    allow: ["canaryTakenOver"],
    reaches: {
      "held release": 40,
      "typed release": 30,
      "write in mid-rollout": 25,
      "write as a rollout ends": 10,
      rejected: 15,
      withdrawn: 3,
      "rejected revision written again": 2,
      "written back": 4,
      "in force without the template": 20,
      "rollback finalized": 20,
      replaced: 4,
    },
  },
  "configured steps": {
    starts: [
      ...Array<string>(24).fill("start"),
      "canary member1",
      "rolling all --wait 1",
      "wave all 50,100",
      "rolling member2",
    ],
    lines: [...STEPPING, ...GATES.slice(1), weighted(2, "approve U2", "approve U3")],
    setups: withSteps([{}, {}, {}, { gitops: true }, ...GOVERNED]),
    allow: ["canaryTakenOver"],
    reaches: {
      "step after a soak": 25,
      "step on a click": 5,
      "steps taken over": 30,
      "finalized by its steps": 10,
      "waits for approval": 20,
    },
  },
  "a guard and steps, with failures and scaling": {
    starts: ["start", "start", "start --tag next", "canary member1", "rolling all --wait 1"],
    preludes: PRELUDES,
    lines: [...WRITES, ...STEPPING, ...FAILURES, ...SCALING],
    setups: withSteps(GUARDED),
    faulty: true,
    allow: ["canaryTakenOver", "lostPods", "skippedCluster", "scaling"],
    reaches: {
      "held release": 45,
      "step after a soak": 15,
      "failed pods": 25,
      rejected: 35,
      "rejected revision started again": 1,
      "written back": 3,
    },
  },
} satisfies Record<string, Kind>;

export const seeds = fc.noBias(fc.nat());
const gap = fc.constantFrom(undefined, undefined, 0, 0.03, 0.3, 1.2, 2.5, 6, 25);

export function storiesOf({ starts = STARTS, preludes, lines, setups, faulty, allow }: Kind): fc.Arbitrary<Story> {
  const line = fc.oneof(weighted(4, ...starts), ...STEERING, ...lines);
  return fc
    .noBias(
      fc.record({
        seed: seeds,
        sizes: fc.tuple(size, fc.nat(4), fc.nat(3), fc.constantFrom([], [], [1], [1, 2])),
        limits: fc.constantFrom(...LIMITS),
        rules: fc.constantFrom(...PACES),
        extra: fc.constantFrom(...setups),
        faults: fc.record(faulty ? { 1: fault, 2: fault } : {}, { noNullPrototype: true }),
        first: fc.tuple(fc.constantFrom(...starts), gap),
        rest: fc.array(fc.tuple(line, gap), { maxLength: 10, size: "max" }),
        ending: fc.constantFrom("abort", "finalize", "rollback"),
        ...(preludes && { prelude: fc.constantFrom(...preludes) }),
      }),
    )
    .map(({ sizes, limits, extra, prelude = [], first, rest, ending, ...setup }) => ({
      setup: {
        ...setup,
        sizes: sizes.flat(),
        ...limits,
        ...extra,
        allow: [...allow, ...(extra.allow ?? []), ...mayMixVersions(rest), ...mayOverlap([first, ...rest])],
      },
      lines: [...prelude.map((text): Story["lines"][0] => [text, undefined]), first, ...rest],
      ending,
    }));
}

const mayMixVersions = (lines: Story["lines"]): Allowance[] =>
  lines.some(([line]) => /^(replace|template|override)/.test(line)) ? ["threeVersions"] : [];

const mayOverlap = (lines: Story["lines"]): Allowance[] =>
  lines.some(([line]) => /^wave .*--wait 0/.test(line)) ? ["overlappingSteps"] : [];

export function tell({ setup, lines, ending }: Story, world = new World(setup)) {
  for (const [index, [line, seconds]] of lines.entries()) {
    const [, text, by] = /^(.*?)(?: (U\d))?$/.exec(
      line === "again" ? `${lines[index - 1][0].replace(/ U\d$/, "")} U2` : line,
    )!;
    const [command, isLate] = text.split(" when ");
    if (isLate && world.act("finalize --wait 0"))
      world.act(`until ${["committing", "settling", "releasing", "removing"][world.clock.below(4)]}`);
    if (command !== "again") world.act(command, by);
    if (seconds === undefined) world.settle();
    else world.run(seconds * 1000);
  }
  world.finish(ending);
  return world.judge.reached;
}
