// Random fleets, releases and sequences of commands and mishaps.
import fc from "fast-check";
import type { Rules } from "../../src/rollout/rules.js";
import type { Fault } from "./model/member.js";
import { type Setup, World } from "./model/world.js";

export interface Story {
  setup: Setup;
  /** Each line with the seconds that pass after it; without any, until the rollout rests. */
  lines: [string, number | undefined][];
  ending: "abort" | "finalize";
}

const MEMBERS = ["member1", "member2"];
const TARGETS = [...MEMBERS, "all"];
const each = (subjects: string[], ...forms: string[]) =>
  forms.flatMap((form) => subjects.map((subject) => form.replace("_", subject)));
const STARTS = [
  ...each(TARGETS, "canary _", "canary _ --replicas 2", "canary _ --wait 0", "rolling _", "rolling _ --wait 1"),
  ...each(TARGETS, "wave _ 25,50,100", "wave _ 50,100 --wait 0", "wave _ 75", "wave _ 30,60,100 --wait 1"),
  "wave all 20,60,100 --across-fleet --wait 0",
  "canary any",
];
const weighted = (weight: number, ...lines: string[]) => ({ weight, arbitrary: fc.constantFrom(...lines) });
const size = fc.integer({ min: 1, max: 6 });
const line = fc.oneof(
  weighted(4, ...STARTS),
  weighted(4, "promote", "promote", "finalize --wait 0", "replace", "replace", "abort", ...each(MEMBERS, "abort _")),
  weighted(2, "pause", "resume", "resume", "retry", "freeze", "unfreeze", ...each(MEMBERS, "skip _ --reason stuck")),
  weighted(2, ...each(MEMBERS, "drain _", "cut _", "reconnect _")),
  weighted(
    1,
    "template foreign",
    "template 1",
    ...each(["baseOverride", "copyOverride", "copy", "placement"], "remove _"),
  ),
  weighted(1, "crash", "crash member1", ...each(["pass", "fail", "inconclusive"], "checks member1 _")),
  { weight: 3, arbitrary: fc.tuple(size, fc.nat(6)).map((sizes) => `scale ${sizes.join(" ")}`) },
);
const gap = fc.constantFrom(undefined, undefined, 0, 0.03, 0.3, 1.2, 2.5, 6);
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
const RULES: Partial<Rules>[] = [
  {},
  { onFailure: "pause" },
  { checkInterval: 600_000 },
  { strategy: { ...STRATEGY, type: "All" } },
  { strategy: { ...STRATEGY, type: "Progressive", maxConcurrency: 2, maxFailures: 1 } },
];

export const seeds = fc.noBias(fc.nat());

export const stories: fc.Arbitrary<Story> = fc
  .record({
    seed: seeds,
    sizes: fc.tuple(size, fc.nat(4)),
    limits: fc.constantFrom(...LIMITS),
    rules: fc.constantFrom(...RULES),
    extra: fc.constantFrom<Setup[]>({}, {}, {}, { proxy: false }, { carries: true }, { gitops: true }),
    faults: fc.record({ 1: fault, 2: fault }, { noNullPrototype: true }),
    first: fc.tuple(fc.constantFrom(...STARTS), gap),
    rest: fc.array(fc.tuple(line, gap), { maxLength: 7 }),
    ending: fc.constantFrom("abort", "finalize"),
  })
  .map(({ limits, extra, first, rest, ending, ...setup }) => ({
    setup: { ...setup, ...limits, ...extra } as Setup,
    lines: [first, ...rest],
    ending,
  }));

export function tell({ setup, lines, ending }: Story, world = new World(setup)) {
  for (const [text, seconds] of lines) {
    world.act(text);
    if (seconds === undefined) world.settle();
    else world.run(seconds * 1000);
  }
  world.finish(ending);
}
