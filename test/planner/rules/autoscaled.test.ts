// The pods of a wave where an autoscaler owns the stable workload's count.
import { expect, test } from "vitest";
import { isAllNew, mergeTargets, newPods } from "../../../src/planner/model/targets.js";
import { World } from "../model/world.js";

const sized = (size: number, name = "a") => ({ name, size, autoscaled: true });
const wave = (percent: number, across?: string[]) => ({ kind: "wave" as const, percent, across });

test.each([
  [6, 1, 1, false],
  [6, 25, 2, false],
  [6, 26, 3, false],
  [90, 10, 10, false],
  [1, 10, 1, false],
  [6, 50, 6, false],
  [6, 99, 6, false],
  [6, 100, 6, true],
  [0, 10, 0, true],
])("beside %i pods, %i percent are %i new ones", (size, percent, pods, isAll) => {
  const cluster = sized(size);
  expect([newPods(wave(percent), cluster, [cluster]), isAllNew(wave(percent), cluster, [cluster])]).toEqual([
    pods,
    isAll,
  ]);
});

test("across the fleet, the new pods are that share of all", () => {
  const fleet = [sized(6, "a"), sized(2, "b"), sized(1, "c")];
  const shares = (percent: number) => fleet.map((cluster) => newPods(wave(percent, ["a", "b", "c"]), cluster, fleet));
  expect([10, 25, 80].map(shares)).toEqual([
    [1, 0, 0],
    [3, 0, 0],
    [6, 2, 1],
  ]);
});

test("steps from 50 to 99 percent merge, and 100 stays a step of its own", () => {
  expect(
    mergeTargets(
      [25, 50, 75, 100].map((percent) => wave(percent)),
      [sized(6)],
    ),
  ).toEqual([wave(25), wave(75), wave(100)]);
});

test.each(["member", "federated"] as const)(
  "under a %s autoscaler, a paused wave shrinks and does not grow",
  (autoscaler) => {
    const world = new World({ sizes: [6], autoscaler, allow: ["scaling"] }).play("wave all 50,100", "pause");
    const canaryAfter = (line: string) => world.play(line, "sleep 20").member("member1").canary.pods.length;
    expect(["scale 2", "scale 8", "resume"].map(canaryAfter)).toEqual([2, 2, 8]);
  },
);
