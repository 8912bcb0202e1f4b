// Each is a golden transcript, and is played again under random lags.
import type { Setup } from "./model/world.js";

export interface Scenario extends Setup {
  script: string[];
  outcome: "finalized" | "aborted";
}

const finalized = (setup: Setup, ...script: string[]): Scenario => ({ ...setup, script, outcome: "finalized" });
const aborted = (setup: Setup, ...script: string[]): Scenario => ({ ...setup, script, outcome: "aborted" });
const SIX = { sizes: [6] };
const HURRIED: Setup = { ...SIX, allow: ["overlappingSteps"] };
const THREE_STAGES = ["canary member1", "wave member2 50", "rolling member3"];

export const SCENARIOS: Record<string, Scenario> = {
  "tutorial-canary-one-cluster": finalized({}, "canary member1", "promote member1", "finalize"),
  "tutorial-canary-all-clusters": finalized({}, "canary all", "promote", "promote", "promote", "finalize"),
  "tutorial-rolling-one-by-one": finalized({}, "rolling member1", "rolling member2", "rolling member3", "finalize"),
  "tutorial-rolling-undone": aborted({}, "rolling member1", "abort"),
  "tutorial-canary-undo-and-redo": aborted(
    {},
    "canary member1,member2",
    "abort member2",
    "canary member2",
    "promote member2",
    "abort member2",
    "abort",
  ),
  "tutorial-wave-one-cluster": finalized({ sizes: [6, 6, 6] }, "wave member1", "promote", "promote", "finalize"),
  "tutorial-wave-aborted": aborted({ sizes: [6, 6, 6] }, "wave all 25,50,100", "promote", "abort"),
  "wave-within-surge-1": finalized(HURRIED, "wave all 25,50,100 --wait 0", "finalize"),
  "wave-with-full-surge": finalized(HURRIED, "wave all 25,50,100 --wait 0 --surge 100%", "finalize"),
  "wave-without-surge": finalized({ ...HURRIED, surge: 0, unavailable: 1 }, "wave all 50,100 --wait 0", "finalize"),
  "wave-with-percentage-limits": aborted(
    { ...HURRIED, sizes: [10], surge: "25%", unavailable: "25%" },
    "wave all 30,70,100 --wait 0",
    "abort",
  ),
  "wave-divided-unevenly": finalized({ sizes: [1, 2, 4] }, "wave all 10,20,50,100", "promote", "promote", "finalize"),
  "wave-across-ten-one-pod-clusters": finalized(
    { sizes: Array<number>(10).fill(1), rules: { strategy: { type: "All", mandatoryGroups: [], maxFailures: 0 } } },
    "wave all 10,30,100 --across-fleet",
    "promote",
    "promote",
    "finalize",
  ),
  "scaled-down-mid-wave": finalized(
    { sizes: [12], surge: 3, unavailable: 1 },
    "wave all 50,100",
    "scale 6",
    "promote",
    "finalize",
  ),
  "scaled-up-mid-wave": aborted({ sizes: [4] }, "wave all 50,100", "scale 8", "abort"),
  "wave-under-an-autoscaler": finalized(
    { sizes: [6], autoscaler: "member", allow: ["scaling"] },
    "wave all 25,50,100",
    "scale 9",
    "promote",
    "scale 3",
    "promote",
    "finalize",
  ),
  "redivided-mid-wave": finalized({ sizes: [6, 2] }, "wave all 50,100", "scale 2 6", "promote", "finalize"),
  "cluster-joins": finalized({ sizes: [2, 2, 0] }, "rolling all --wait 0", "scale 2 2 2", "sleep 5", "finalize"),
  "cluster-leaves": finalized({}, "wave all 50,100", "scale 2 0 2", "promote", "finalize"),
  "replaced-then-aborted": aborted({ sizes: [2, 4, 2] }, ...THREE_STAGES, "replace", "abort"),
  "replaced-after-a-crash": finalized(
    { sizes: [2, 4, 2], rules: { onFailure: "pause" } },
    ...THREE_STAGES,
    "crash",
    "replace",
    "finalize --wait 0",
  ),
  "paused-and-resumed": finalized(SIX, "wave all 50 &", "sleep 1.5", "pause", "sleep 900", "resume", "finalize"),
  "retried-after-a-failure": finalized(
    { sizes: [2, 2], rules: { onFailure: "pause" }, faults: { 1: { kind: "missing", only: "member2" } } },
    "rolling all --wait 0",
    "mend",
    "retry",
    "finalize",
  ),
  "failed-cluster-skipped": aborted(
    { rules: { onFailure: "pause" }, faults: { 1: { kind: "missing", only: "member2" } } },
    "rolling all --wait 0",
    "skip member2 --reason mirror",
    "abort",
  ),
  "crashing-pods-bring-old-ones-back": aborted({ ...SIX, surge: 2 }, "wave all 50,100", "crash"),
  "release-that-never-starts": aborted({ faults: { 1: { kind: "unready" } } }, "rolling all --deadline 30s"),
  "unreachable-cluster-returns": finalized(
    { sizes: [2, 2] },
    "rolling member1",
    "cut member1",
    "finalize",
    "sleep 900",
    "reconnect member1 &",
    "sleep 15",
    "settle",
  ),
  "unreachable-cluster-skipped": aborted(
    { sizes: [2, 2], allow: ["skippedCluster"] },
    "wave all 50,100",
    "cut member2",
    "abort",
    "skip member2 --reason outage",
    "reconnect member2",
  ),
  "rolled-back-while-finalizing": finalized(
    { ...SIX, allow: ["lostPods", "overlappingSteps"] },
    "wave all 50,100 --wait 0",
    "finalize &",
    "until settling &",
    "crash &",
    "rollback",
  ),
  "rolled-back-cluster-by-cluster": finalized({}, "rolling all --wait 0", "finalize", "rollback member1", "rollback"),
  "partition-raised-and-undone": aborted({ sizes: [4], partitioned: true }, "canary all", "wave all 75", "abort"),
  "new-dependency": finalized({ sizes: [2, 2], newDependencies: true }, "rolling member1", "finalize --wait 0"),
  "scheduler-picks-the-canary": aborted({}, "canary any", "abort"),
};
