// Races that only one random story in thousands runs into, each with a seed that brings it about.
import type { Setup } from "./model/world.js";
import type { Story } from "./stories.js";

/** A line may end in `+SECONDS`, which then pass; otherwise the rollout comes to rest. */
function story(setup: Setup, ending: Story["ending"], ...lines: string[]): Story {
  const parts = lines.map((line) => line.split(" +"));
  return { setup, ending, lines: parts.map(([text, seconds]) => [text!, seconds ? Number(seconds) : undefined]) };
}

const ONE_DOWN = { surge: 0, unavailable: 1 };
const QUARTERS = { surge: "25%", unavailable: "25%" };

export const RACES: Record<string, Story> = {
  "a scale-up overtakes the first order to the base": story(
    { allow: ["scaling", "overlappingSteps"], seed: 1092916392, sizes: [1, 4] },
    "finalize",
    "wave all 50,100 --wait 0 +2.5",
    "scale 5 5 +2.5",
  ),
  "an undo is scaled down and up again before the copy has gone": story(
    { allow: ["scaling", "overlappingSteps"], seed: 2067412978, sizes: [1, 0] },
    "abort",
    "canary member1",
    "scale 4 4",
    "wave all 50,100 --wait 0",
    "abort member1 +0.3",
    "pause +2.5",
    "scale 2 1 +0.3",
    "scale 4 0",
  ),
  "a soaking cluster dies where there is no proxy to tell": story(
    {
      seed: 1820292191,
      sizes: [5, 4, 2],
      proxy: false,
      rules: { strategy: { type: "Progressive", mandatoryGroups: [], maxConcurrency: 2, maxFailures: 1 } },
    },
    "abort",
    "rolling all +25",
    "cut member1 +90",
  ),
  "an unreachable copy is scaled down and replaced": story(
    { seed: 0, sizes: [4, 0] },
    "abort",
    "wave member1 50",
    "cut member1",
    "scale 2 0",
    "replace",
  ),
  "a copy in mid-roll is scaled down": story(
    { allow: ["scaling"], seed: 319663837, sizes: [4, 1], faults: { 2: { kind: "missing" } }, ...QUARTERS },
    "finalize",
    "wave all 75",
    "replace +0",
    "scale 2 2",
  ),
  "a base in mid-roll is scaled down and undone": story(
    { seed: 2, sizes: [5, 1], ...ONE_DOWN },
    "abort",
    "scale 1 4",
    "wave member2 50,100 --wait 0 +6",
    "scale 2 3 +0.3",
  ),
  "the scheduler cuts a base that is being undone": story(
    { allow: ["scaling", "overlappingSteps"], seed: 1593413667, sizes: [3, 0], surge: "100%" },
    "abort",
    "wave member1 50,100 --wait 0",
    "rolling member1 --wait 1 +2.5",
    "abort member1 +0.03",
    "scale 1 0",
  ),
  "a stuck roll loses its room and is replaced": story(
    {
      allow: ["scaling", "overlappingSteps"],
      seed: 970895595,
      sizes: [3, 3],
      rules: { onFailure: "pause" },
      faults: { 1: { kind: "crash", after: 7000, only: "member1" }, 2: { kind: "missing" } },
      ...QUARTERS,
    },
    "abort",
    "wave member1 50,100 --wait 0",
    "scale 1 6 +1.2",
    "replace +2.5",
  ),
  "a cluster is promoted while its dependencies are leaving": story(
    { seed: 6, sizes: [2, 3], surge: 3, unavailable: 1, newDependencies: true },
    "finalize",
    "wave member2 30,60,100 --wait 1",
    "promote +6",
    "abort member1 +6",
    "promote",
  ),
  "the scheduler's pick dies before the bot has heard of it": story(
    { seed: 135084620, sizes: [3, 4], ...ONE_DOWN },
    "abort",
    "canary any +0",
    "abort member1 +2.5",
    "abort +0.03",
    "cut member2 +6",
    "template foreign",
  ),
  "someone else's update rolls during an undo": story(
    { seed: 21, sizes: [5, 2], ...ONE_DOWN },
    "abort",
    "wave all 25,50,100 +6",
    "template foreign",
  ),
  "a cluster leaves and comes back during an undo": story(
    { seed: 1527875823, sizes: [5, 4], ...QUARTERS },
    "abort",
    "wave member2 25,50,100 +6",
    "scale 5 0 +0.3",
    "scale 2 3 +0",
  ),
  "someone goes back to a revision that the bot once wrote, and another is typed": story(
    { guarded: true },
    "finalize",
    "rolling all",
    "finalize --wait 0",
    "push new",
    "rolling all",
    "finalize --wait 0",
    "push 1",
    "rolling all --tag next",
  ),
  "a write comes between the approval of a release with new dependencies and its way to the template": story(
    { guarded: true, newDependencies: true },
    "finalize",
    "rolling all",
    "finalize --wait 0 +0",
    "until committing +0",
    "push new",
  ),
  "a share of the fleet comes to fewer pods in a cluster than it has": story(
    { allow: ["canaryTakenOver", "overlappingSteps"], seed: 37639000, sizes: [1, 0, 2, 1], proxy: false },
    "abort",
    "wave all 25,50,100 +0",
    "wave all 20,60,100 --across-fleet --wait 0",
  ),
  "a rollback is paused while requests leave the canary workload": story(
    { sizes: [5], routed: true, allow: ["threeVersions"] },
    "rollback",
    "canary all",
    "rollback member1 when finalizing +0",
    "replace +2.5",
    "pause",
  ),
  "a release is replaced while a member is cut off, and then undone": story(
    {
      faults: { "2": { kind: "crash", after: 7000, only: "member1" } },
      sizes: [3, 3, 2],
      surge: 0,
      unavailable: 1,
      autoscaler: "federated",
      allow: ["scaling", "lostPods", "skippedCluster", "threeVersions", "overlappingSteps"],
    },
    "abort",
    "wave all 50,100 --wait 0 +0.03",
    "scale 3 3 3 +2.5",
    "replace +0",
    "cut member2 +25",
  ),
  "pods that a wave had moved before an autoscaler came are aborted in a scale-up": story(
    { seed: 2144254135, sizes: [5, 4, 0, 1, 2], allow: ["canaryTakenOver", "scaling", "lateAutoscaler"] },
    "abort",
    "wave member1 30,60,100 --wait 4 +1.2",
    "scale 1 1 3 +1.2",
    "autoscale +2.5",
    "scale 4 4 1 +1.2",
  ),
  "a replacement gets no pod before a scale-up takes the cluster back to the old version": story(
    {
      seed: 477884869,
      sizes: [1, 1, 2],
      surge: "25%",
      unavailable: "25%",
      newDependencies: true,
      allow: ["canaryTakenOver", "scaling", "threeVersions"],
    },
    "rollback",
    "wave all 25,50,100 +2.5",
    "finalize +0",
    "again +1.2",
    "scale 1 0 0 +1.2",
    "replace +1.2",
    "scale 2 1 1 +0.03",
    "promote +2.5",
  ),
};
