import { describe, expect, test } from "vitest";
import { explain } from "../../src/planner/model/reasons.js";
import { HOUR, World } from "./model/world.js";
import { running, said, targets } from "./reading.js";

const DAY = 24 * 3600;

describe("capacity", () => {
  test("a wave of six stays between 6 ready and 7 pods, and starts 9", () => {
    const { judge } = new World({ sizes: [6], allow: ["overlappingSteps"] }).play(
      "wave all 25,50,100 --wait 0",
      "finalize",
    );
    expect([judge.capacity.fewestReady, judge.capacity.mostPods, judge.podStarts]).toEqual(
      [6, 7, 9].map((member1) => ({ member1 })),
    );
  });

  test("old pods are back at once when new ones crash, even where nobody can tell why", () => {
    const world = new World({ sizes: [6], proxy: false }).play("wave all 50", "crash &", "sleep 5");
    expect([running(world), world.rollout.spec.outcome]).toEqual([["000000"], undefined]);
  });

  test("pods that crash and cost capacity get no grace", () => {
    const world = new World({ sizes: [6] }).play("rolling all --surge 100%", "crash &", "sleep 2");
    expect([running(world), world.rollout.spec.outcome?.kind]).toEqual([["000000"], "aborted"]);
  });

  test("a canary that crashes costs none, and gets its grace", () => {
    const world = new World({ sizes: [6] }).play("canary all", "crash &", "sleep 14");
    expect(world.rollout.spec.outcome).toBeUndefined();
    expect(world.play("settle").rollout.spec.outcome?.kind).toBe("aborted");
  });

  test("a hotfix gets in where the base and the copy are both down and take all the surge", () => {
    const world = new World({ sizes: [4], rules: { onFailure: "pause" }, allow: ["overlappingSteps"] });
    world.play("wave all 50,100 --wait 0", "crash &", "sleep 60", "replace");
    expect(running(world)).toEqual(["2222"]);
  });
});

describe("scaling", () => {
  test("neither fails a cluster nor resets its soak", () => {
    const world = new World({ sizes: [2, 2] }).play("rolling all --wait 60 --deadline 10s &", "sleep 5");
    for (const size of [6, 3, 8, 1, 4]) world.play(`scale ${size} &`, "sleep 11");
    expect(targets(world)).toEqual(["promoted", "stable"]);
    expect([targets(world.play("sleep 3")), said(world, "alert")]).toEqual([["promoted", "promoted"], []]);
  });

  test("that never catches up calls a person once, and fails nothing", () => {
    const world = new World().play("rolling member1");
    world.member("member1").slowBy = HOUR;
    world.play("scale 4 &", "sleep 3000");
    expect([world.rollout.status.waiting?.stuck, said(world, "alert").length]).toEqual([["member1"], 1]);
    expect(world.play("sleep 700").rollout.status.waiting?.kind).toBe("click");
  });

  test("starts the deadline where it brings the release to a cluster for the first time", () => {
    const world = new World({ sizes: [1, 1], faults: { 1: { kind: "unready", only: "member2" } } });
    world.play("wave all 50 --across-fleet", "scale 4 4");
    expect(explain(world.rollout.spec.outcome?.reason)).toMatch(/^member2 failed: not healthy within 10m/);
  });
});

describe("failure", () => {
  test("one drained pod is none, but the soak starts again", () => {
    const world = new World({ sizes: [2, 2] }).play("rolling all &", "sleep 25", "drain member1 &", "sleep 30");
    expect(targets(world)).toEqual(["promoted", "stable"]);
    expect([targets(world.play("sleep 2")), said(world, "alert")]).toEqual([["promoted", "promoted"], []]);
  });

  test("pods with a terminal reason get a short grace, not the deadline", () => {
    const world = new World({ faults: { 1: { kind: "missing" } } }).play("canary member1 &", "sleep 15");
    expect(world.rollout.spec.outcome).toBeUndefined();
    expect(world.play("sleep 15").rollout).toMatchObject({
      status: { phase: "closed" },
      spec: { outcome: { kind: "aborted" } },
    });
  });

  test("a hiccup within the grace is forgiven, and so is another one much later", () => {
    const world = new World({ sizes: [1] }).play("canary member1 &");
    const showAs = (kind: "missing" | "unready", seconds: number) => {
      for (const pod of world.member("member1").canary.pods) pod.terminal = kind === "missing";
      world.faults[1] = { kind };
      world.play(`sleep ${seconds}`);
    };
    showAs("missing", 10);
    showAs("unready", 120);
    showAs("missing", 12);
    expect(world.play("mend").rollout.status.waiting?.kind).toBe("click");
  });

  test("without the proxy, the deadline finds it", () => {
    const world = new World({ proxy: false, faults: { 1: { kind: "missing" } } }).play("canary member1");
    expect(explain(world.rollout.spec.outcome?.reason)).toBe("member1 failed: not healthy within 10m.");
    expect(world.bot.looks).toHaveLength(1);
  });

  test("is found while the rollout waits for a click", () => {
    const world = new World({ faults: { 1: { kind: "crash", after: HOUR } } }).play("rolling all", "sleep 3700");
    expect([world.rollout.status.phase, running(world)]).toEqual(["closed", ["00", "00", "00"]]);
  });
});

describe("checks", () => {
  const checked = () => new World({ sizes: [2, 2], rules: { checkInterval: 60_000 } });

  test("that are inconclusive hold past the deadline, call a person once, and let go when they pass", () => {
    const world = checked().play("checks member1 inconclusive &", "rolling all --wait 0", "sleep 3600");
    expect([targets(world), world.rollout.status.waiting?.stuck]).toEqual([["promoted", "stable"], ["member1"]]);
    expect(said(world, "alert")).toEqual([expect.stringContaining("Check errors is inconclusive in member1")]);
    expect(running(world.play("checks member1 pass &", "sleep 70"))).toEqual(["11", "11"]);
  });

  test("that are pending hold quietly, and are looked at again soon", () => {
    const world = checked().play("checks member1 pending &", "rolling all --wait 0 &", "sleep 30");
    expect([targets(world)[1], world.rollout.status.waiting?.kind, said(world, "alert")]).toEqual([
      "stable",
      "pods",
      [],
    ]);
    expect(targets(world.play("checks member1 pass &", "sleep 3"))[1]).toBe("promoted");
  });

  test("that stay pending fail at the deadline", () => {
    const world = checked().play("checks member1 pending &", "rolling all --deadline 1m");
    expect(explain(world.rollout.spec.outcome?.reason)).toBe("member1 failed: check errors did not finish within 1m.");
  });

  test("that are pending again hold a click on a healthy cluster", () => {
    const world = checked().play("rolling member1", "checks member1 pending", "rolling member2 &", "sleep 30");
    expect(targets(world)).toEqual(["promoted", "stable"]);
  });

  test("count when the cluster was scaled while they ran", () => {
    const world = checked().play("rolling member1", "checks member1 fail");
    const looks = world.bot.looks.length;
    world.run(HOUR, () => world.bot.looks.length > looks);
    world.verdicts.member1 = "pass";
    world.rollout.status.clusters.member1.reachedAt = undefined;
    expect(world.play("sleep 5").rollout.spec.outcome?.kind).toBe("aborted");
  });
});

describe("a rollout that waits", () => {
  test("asks for no write, no inspection and no plan", () => {
    const world = new World().play("canary member1", "wave member2 50", "rolling member3", "sleep 1");
    const cost = () => [world.bot.writes.length, world.bot.looks.length, world.bot.events.length];
    const before = cost();
    let plans = 0;
    world.bot.onPlan = () => plans++;
    world.play("sleep 14000");
    expect([cost(), plans]).toEqual([before, 0]);
  });

  test("gets a reminder after four hours, then daily, and a command starts that over", () => {
    const world = new World().play("canary member1", `sleep ${2.5 * DAY}`, "canary member2", `sleep ${DAY}`);
    const idleFor = said(world, "alert").map((text) => /idle for (.*?)\./.exec(text)?.[1]);
    expect(idleFor).toEqual(["4h", "1d 4h", "2d 4h", "4h"]);
  });

  test.each([
    [DAY - 100, ["00", "00", "00"], "closed"],
    [DAY, ["00", "11", "00"], "open"],
  ])("and fails after %i s ends with %j", (idle, pods, phase) => {
    const world = new World().play("canary member1", "rolling member2", `sleep ${idle}`, "crash member1 &", "sleep 60");
    expect([running(world), world.rollout.status.phase]).toEqual([pods, phase]);
  });

  test("for a day keeps even a promoted cluster that fails, and raises an alert", () => {
    const world = new World().play("rolling member2", `sleep ${DAY}`, "crash &", "sleep 60");
    expect(targets(world)).toEqual(["stable", "promoted", "stable"]);
    expect(said(world, "alert").at(-1)).toContain("member2 stay on the new version until someone decides");
  });
});
