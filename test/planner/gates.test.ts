import { describe, expect, test } from "vitest";
import { explain } from "../../src/planner/model/reasons.js";
import { HOUR, World } from "./model/world.js";
import { group, running, said, targets } from "./reading.js";

function approve(world: World, by: string) {
  expect(world.act("approve", by)).toBe(true);
  world.run(100);
  world.settle();
}

describe("approvals", () => {
  const production = { groups: [group("staging", [1]), group("production", [2, 3], true)] };

  test("a group asks once, even when its clusters are named and --wait is given", () => {
    const world = new World({ rules: production }).play("rolling all --wait 0", "sleep 600");
    expect(targets(world)).toEqual(["promoted", "stable", "stable"]);
    approve(world, "U2");
    expect(running(world)).toEqual(["11", "11", "11"]);
    expect(said(world, "approval-request")).toEqual(["1 approval needed for the release to enter group production."]);
  });

  test("a canary is free, and each step after it needs distinct people", () => {
    const world = new World({ selfApproval: false, rules: { approvals: 2 } }).play("canary member1 --wait 0");
    approve(world, "U2");
    approve(world, "U2");
    expect([targets(world)[0], explain(world.rollout.status.waiting)]).toEqual([
      "canary",
      "1 more approval needed to promote member1.",
    ]);
    approve(world, "U3");
    expect(targets(world)[0]).toBe("promoted");
  });

  test("--wait skips the approval of no step, and never finalizes", () => {
    const world = new World({ sizes: [4], selfApproval: false }).play("wave all 25,50,100 --wait 0");
    for (const target of ["stable", "25%", "50%"]) {
      expect([targets(world.play("sleep 600")), world.rollout.status.waiting?.kind]).toEqual([[target], "approval"]);
      approve(world, "U2");
    }
    world.play("sleep 3600");
    expect([running(world), world.rollout.status.phase, world.karmada.template.version]).toEqual([["1111"], "open", 0]);
  });

  test("an approval expires", () => {
    const world = new World({ rules: { approvals: 2, approvalExpiry: HOUR } }).play("rolling member1", "sleep 3601");
    expect(explain(world.rollout.status.waiting)).toBe("2 approvals needed to promote member1.");
    approve(world, "U2");
    expect(targets(world)[0]).toBe("stable");
  });

  test("approvers are called again when their approval expires in mid-step", () => {
    const world = new World({ selfApproval: false, rules: { approvalExpiry: 20_000 } }).play("rolling all");
    approve(world, "U2");
    expect(targets(world)).toEqual(["promoted", "stable", "stable"]);
    expect(said(world, "approval-request")).toHaveLength(2);
  });

  test("a hotfix is asked about again, and inherits nothing from one that it displaced", () => {
    const groups = [group("eu", [1], true), group("us", [2], true)];
    const world = new World({ sizes: [1, 1], rules: { groups } }).play("rolling all --wait 0");
    approve(world, "U2");
    approve(world, "U2");
    world.play("replace");
    approve(world, "U2");
    expect(explain(world.rollout.status.waiting)).toContain("group us");

    world.act("replace");
    Object.assign(world.rollout.spec.queue[0].release ?? {}, { fingerprint: "another" });
    world.settle();
    expect(explain(world.rollout.status.waiting)).toContain("group eu");
    expect(running(world)).toEqual(["1", "1"]);
  });
});

describe("a freeze", () => {
  test.each([
    ["the first step", [], "canary member1", ["00", "00"]],
    ["the next cluster", ["rolling all --wait 10 &", "sleep 5"], "settle", ["11", "00"]],
    ["the next percentage", ["wave all 50,100 --wait 10 &", "sleep 5"], "settle", ["01", "01"]],
    ["a hotfix", ["rolling member1"], "replace", ["11", "00"]],
    ["the template", ["rolling all"], "finalize", ["11", "11"]],
  ])("holds %s until it ends", (_, before, line, pods) => {
    const world = new World({ sizes: [2, 2] }).play(...before);
    if (line !== "settle") world.act(line);
    world.rules.freezes = [{ id: "sale", reason: "a sale", until: world.clock.now + HOUR }];
    world.play("sleep 3599");
    expect([running(world), world.rollout.status.waiting?.kind, world.karmada.template.version]).toEqual([
      pods,
      "freeze",
      0,
    ]);
    expect(said(world, "decision").filter((text) => text.includes("Frozen"))).toEqual(["Holding. Frozen: a sale"]);

    expect(world.play("sleep 10").rollout.status.waiting?.kind).not.toBe("freeze");
  });

  test("holds no abort", () => {
    expect(running(new World().play("wave all 50", "freeze", "abort"))).toEqual(["00", "00", "00"]);
  });
});

describe("the fresh look before going on", () => {
  test("finds a member dead that Karmada still calls healthy", () => {
    const world = new World().play("canary member1", "sleep 100", "cut member1", "rolling member2");
    expect(world.member("member1").ready).toBe(true);
    expect(world.rollout.status.waiting).toMatchObject({ kind: "person", stuck: ["member1"] });
    expect(targets(world)).toEqual(["canary", "stable", "stable"]);
  });

  test("is the echo of a new token where the proxy is denied, and restarts no pod", () => {
    const world = new World({ proxy: false }).play("rolling member1", "sleep 100");
    const { generation = 0 } = world.member("member1").stable.work ?? {};
    world.play("rolling member2");
    expect(world.member("member1").stable.deployment?.spec.generation).toBeGreaterThan(generation);
    expect([running(world), world.judge.podStarts.member1]).toEqual([["11", "11", "00"], 2]);
  });

  test("holds without the proxy while no echo comes", () => {
    const world = new World({ proxy: false }).play("rolling member1", "cut member1", "rolling member2 &", "sleep 50");
    expect(targets(world)).toEqual(["promoted", "stable", "stable"]);
  });

  test("does not take an echo from an earlier turn of the same step", () => {
    const world = new World({ proxy: false });
    world.member("member2").slowBy = 20_000;
    world.play("rolling all --wait 0 &", "sleep 5", "cut member1 &", "sleep 55");
    expect(running(world)).toEqual(["11", "11", "00"]);
    expect(targets(world)[2]).toBe("stable");
  });

  test("runs the checks again", () => {
    const world = new World({ rules: { checkInterval: HOUR } });
    world.play("canary member1", "checks member1 fail", "rolling member2");
    expect(explain(world.rollout.spec.outcome?.reason)).toBe("member1 failed: check errors failed: fail.");
    expect(world.judge.podStarts.member2).toBeUndefined();
  });
});
