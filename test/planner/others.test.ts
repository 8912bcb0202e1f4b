import { describe, expect, test } from "vitest";
import { explain } from "../../src/planner/model/reasons.js";
import { World } from "./model/world.js";
import { running, said } from "./reading.js";

const commits = ({ bot }: World) => bot.writes.filter(({ action }) => action === "commit").length;

describe("someone else's change to the template", () => {
  test("pauses, names where the override hides it, and comes through on abort", () => {
    const world = new World().play("rolling member1", "template foreign", "sleep 10");
    expect(explain(world.rollout.spec.paused?.reason)).toContain("The bot's override hides that in member1.");
    expect(running(world)).toEqual(["11", "9999", "9999"]);

    world.play("abort");
    expect([running(world), commits(world)]).toEqual([["9999", "9999", "9999"], 0]);
    expect(said(world, "ending")[0]).toContain("what someone else has written to Karmada");
  });

  test("waits for a person even when it is taken back", () => {
    const world = new World().play("canary member1", "template foreign", "template 0");
    expect(world.rollout.spec.paused).toEqual({
      reason: { code: "TemplateRestored" },
    });
  });

  test("is not overwritten by a finalize that was about to write", () => {
    const world = new World().play("rolling all", "finalize &");
    world.run(1000, () => world.rollout.status.phase === "committing");
    world.play("template foreign", "sleep 10");
    expect([world.karmada.template.version, world.rollout.status.phase]).toEqual([99, "open"]);
  });

  test("to the release completes the rollout and records the gates passed over", () => {
    const world = new World({ selfApproval: false }).play("canary member1", "promote", "freeze", "template 1");
    expect([world.rollout.spec.outcome?.kind, running(world), commits(world)]).toEqual([
      "finalized",
      ["11", "11", "11"],
      0,
    ]);
    expect(said(world, "alert")[0]).toContain(
      "Passed over: the health checks of member1, member2, member3; a pending approval; a freeze; finalize.",
    );
  });

  test("right after finalize is not hidden while the release settles", () => {
    const world = new World({ sizes: [6], allow: ["overlappingSteps"] }).play(
      "wave all 50,100 --wait 0",
      "finalize &",
      "sleep 0.5",
    );
    world.play("crash &", "template 0");
    expect([world.rollout.status.phase, world.rollout.spec.outcome?.kind, running(world)]).toEqual([
      "closed",
      "aborted",
      ["000000"],
    ]);
  });

  test("to the release during an abort is not announced as the stable version", () => {
    const world = new World().play("rolling all", "abort &", "sleep 0.5", "template 1");
    expect(said(world, "ending")[0]).toMatch(/^Finalized/);
    expect(running(world)).toEqual(["11", "11", "11"]);
  });
});

test.each([
  ["stableOverride", "rolling member1", "11"],
  ["stableOverride", "wave member1 50", "01"],
  ["canaryOverride", "wave member1 50", "01"],
  ["canary", "canary member1", "001"],
  ["placement", "canary member1", "001"],
])("removing the %s after `%s` pauses, and resume puts the release back", (object, command, pods) => {
  const world = new World({ allow: ["removedObject"] }).play(command, `remove ${object}`, "sleep 10");
  expect(explain(world.rollout.spec.paused?.reason)).toMatch(/^Someone removed/);
  expect(running(world.play("resume"))[0]).toBe(pods);
});

test.each(["stableOverride", "canaryOverride", "canary"])(
  "the release is not put back unasked after the %s went",
  (object) => {
    const command = object === "stableOverride" ? "rolling member1" : "wave member1 50";
    expect(running(new World({ allow: ["removedObject"] }).play(command, `remove ${object}`, "sleep 60"))[0]).toBe(
      "00",
    );
  },
);

test("under GitOps, finalize keeps the override and completes when Git carries the release", () => {
  const world = new World({ gitops: true }).play("canary member1", "finalize", "sleep 600");
  expect([world.rollout.status.waiting?.kind, running(world), commits(world)]).toEqual(["git", ["11", "11", "11"], 0]);
  const starts = { ...world.judge.podStarts };

  world.play("template 1");
  expect(world.rollout).toMatchObject({
    status: { phase: "closed" },
    spec: { outcome: { kind: "finalized", by: "U1" } },
  });
  expect([world.judge.podStarts, world.karmada.objects]).toEqual([starts, {}]);
});

test("a cluster that joins runs the stable version until its turn", () => {
  const world = new World({ sizes: [2, 0] }).play("rolling all", "scale 2 2", "sleep 600");
  expect([running(world), world.rollout.status.next?.clusters]).toEqual([["11", "00"], ["member2"]]);
});
