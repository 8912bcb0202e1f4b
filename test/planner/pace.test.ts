import { describe, expect, test } from "vitest";
import { explain } from "../../src/planner/model/reasons.js";
import { World } from "./model/world.js";
import { entries, group, ones, running, said, strategy, targets } from "./reading.js";

// A pod takes a second to start, so a one-pod cluster is healthy a second after it enters.
function pace(world: World, ...lines: string[]) {
  const seen = entries(world);
  world.play(...lines);
  return seen;
}

describe("the default pace", () => {
  test.each(["canary all", "wave all 50"])("`%s` moves three clusters together", (command) => {
    expect(pace(new World(), command)).toEqual({ 0: [1, 2, 3] });
  });

  test("rolls three clusters one by one, 30 s after each is healthy", () => {
    expect(pace(new World({ sizes: ones(3) }), "rolling all")).toEqual({ 0: [1], 31: [2], 62: [3] });
  });

  test("finalizes one by one, and --wait sets the soak", () => {
    const seen = pace(new World({ sizes: ones(3) }), "rolling member1", "finalize --wait 5");
    expect(seen).toEqual({ 0: [1], 1: [2], 7: [3] });
  });

  test("takes one of a hundred clusters first, then a quarter at a time", () => {
    const batches = Object.values(pace(new World({ sizes: ones(100) }), "rolling all"));
    expect(batches.map(({ length }) => length)).toEqual([1, 25, 25, 25, 24]);
  });

  test("still sends one cluster ahead when the first is skipped", () => {
    const world = new World({ sizes: ones(8) });
    const seen = pace(world, "rolling all &", "skip member1 --reason away");
    expect(Object.values(seen)).toEqual([[2], [3, 4], [5, 6], [7, 8]]);
  });

  test("neither checks nor waits for clusters whose share of the fleet is no pod", () => {
    const world = new World({ sizes: ones(10), rules: { checkInterval: 60_000 } });
    world.play("checks member9 inconclusive &", "wave all 10,100 --across-fleet");
    expect(world.rollout.status.waiting?.kind).toBe("click");
    expect(running(world).join("")).toBe("1000000000");
    expect(new Set(world.bot.looks.map(({ cluster }) => cluster))).toEqual(new Set(["member1"]));
  });
});

describe("fleet strategies", () => {
  const groups = [group("first", [5]), group("second", [3, 4])];
  const fleet = (...given: Parameters<typeof strategy>) =>
    new World({ sizes: ones(5), rules: { groups, strategy: strategy(...given) } });

  test("All moves every cluster at once", () => {
    expect(pace(fleet("All"), "rolling all")).toEqual({ 0: [1, 2, 3, 4, 5] });
  });

  test("Progressive slides its window past a slow cluster", () => {
    const world = fleet("Progressive", { maxConcurrency: 2, minSuccessTime: 0 });
    world.member("member5").slowBy = 20_000;
    expect(pace(world, "rolling all")).toEqual({ 0: [3, 5], 1: [4], 3: [1], 5: [2] });
  });

  test("maxConcurrency as a percentage is rounded up", () => {
    const seen = pace(fleet("Progressive", { maxConcurrency: "41%" }), "rolling all");
    expect(Object.values(seen).flat().slice(0, 3)).toEqual([3, 4, 5]);
    expect(seen[0]).toHaveLength(3);
  });

  test("ProgressivePerGroup waits for a whole group, and takes ungrouped clusters last", () => {
    const world = fleet("ProgressivePerGroup", { minSuccessTime: 0 });
    world.member("member4").slowBy = 20_000;
    expect(pace(world, "rolling all")).toEqual({ 0: [5], 1: [3, 4], 22: [1, 2] });
  });

  test("mandatory groups go first and alone", () => {
    const seen = pace(fleet("Progressive", { maxConcurrency: 5, mandatoryGroups: ["second"] }), "rolling all");
    expect(seen).toEqual({ 0: [3, 4], 31: [1, 2, 5] });
  });

  test("a mandatory group tolerates no failure", () => {
    const world = fleet("Progressive", { mandatoryGroups: ["first"], maxFailures: "100%" });
    world.faults[1] = { kind: "missing", only: "member5" };
    expect(pace(world, "rolling all")).toEqual({ 0: [5] });
    expect(world.rollout.spec.outcome?.kind).toBe("aborted");
  });

  test("a soaking cluster keeps its slot, and --wait cannot shorten minSuccessTime", () => {
    const seen = pace(fleet("Progressive", { maxConcurrency: 2, minSuccessTime: 60_000 }), "rolling all --wait 0");
    expect(seen).toEqual({ 0: [3, 5], 61: [1, 4], 122: [2] });
  });

  test("minSuccessTime holds a person's own click too", () => {
    const seen = pace(fleet("All", { minSuccessTime: 60_000 }), "rolling member1", "rolling member2");
    expect(seen).toEqual({ 0: [1], 61: [2] });
  });

  test("maxFailures is rounded up, and breached only when exceeded", () => {
    const world = fleet("All", { maxFailures: "21%" });
    world.rules.checkInterval = 5000;
    world.play("checks member1 fail &", "checks member2 fail &", "rolling all");
    expect(running(world)).toEqual(["0", "0", "1", "1", "1"]);
    expect(explain(world.rollout.status.waiting)).toBe("Healthy; member1, member2 failed. Waiting for you.");

    world.play("checks member3 fail &", "sleep 20");
    expect(world.rollout).toMatchObject({ status: { phase: "closed" }, spec: { outcome: { kind: "aborted" } } });
    expect(running(world).join("")).toBe("00000");
  });

  test("finalize does not bring the release back to a cluster where it failed", () => {
    const world = fleet("All", { maxFailures: 1 });
    world.faults[1] = { kind: "missing", only: "member2" };
    world.play("rolling all", "finalize");
    expect(world.rollout.status.waiting).toMatchObject({ kind: "person", stuck: ["member2"] });
    expect(world.karmada.template.version).toBe(0);

    expect(world.play("mend &", "retry").rollout.spec.outcome?.kind).toBe("finalized");
  });

  test("progressDeadline stops while a cluster is away", () => {
    const world = fleet("All", { progressDeadline: 100_000 });
    world.faults[1] = { kind: "unready" };
    world.play("canary member1 &", "sleep 40", "cut member1 &", "sleep 1000", "reconnect member1 &", "sleep 45");
    expect(targets(world)[0]).toBe("canary");
    world.play("sleep 20");
    expect(said(world, "alert").at(-1)).toMatch(/^member1 failed: not healthy within 1m 40s/);
  });
});

describe("writes", () => {
  function writesPerStep(clusters: number, spread: number, lines: string[]) {
    const world = new World({ sizes: Array<number>(clusters).fill(4), rules: { strategy: strategy("All") } });
    world.members.forEach((member, index) => (member.slowBy = (index % 3) * spread));
    return lines.map((line) => world.play(line).bot.writes.splice(0).length);
  }

  test.each([[["canary all", "promote", "finalize"]], [["wave all 25,75", "promote"]]])(
    "are as many for 300 clusters that get ready at different moments as for 3 that do at once: %s",
    (lines) => expect(writesPerStep(300, 100, lines)).toEqual(writesPerStep(3, 0, lines)),
  );

  test("wait a second at most for a straggler", () => {
    const world = new World({ sizes: [4, 4] });
    world.member("member2").slowBy = 60_000;
    expect(running(world.play("wave all 25 &", "sleep 2.5"))).toEqual(["0001", "0000"]);
  });

  test("that bring old pods back wait for nobody", () => {
    const world = new World({ sizes: [4, 4] });
    world.member("member2").slowBy = 60_000;
    world.play("wave all 25 &", "sleep 5", "crash member1 &", "sleep 0.2");
    expect(world.member("member1").stable.pods).toHaveLength(4);
  });
});
