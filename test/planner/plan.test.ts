import { describe, expect, test } from "vitest";
import type { Fleet } from "../../src/planner/model/fleet.js";
import { type HistoryEntry, fateOf, rollbackTarget } from "../../src/planner/model/history.js";
import type { Rollout } from "../../src/planner/model/rollout.js";
import { plan } from "../../src/planner/plan.js";
import { recover } from "../../src/planner/actions/recovery.js";
import { World } from "./model/world.js";
import { running } from "./reading.js";
import { SCENARIOS } from "./scenarios.js";

function frozen<T>(value: T): T {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

describe.each([
  "replaced-after-a-crash",
  "unreachable-cluster-skipped",
  "retried-after-a-failure",
  "scheduler-picks-the-canary",
  "cluster-leaves",
])("every plan of %s", (name) => {
  const { script, ...setup } = SCENARIOS[name];

  test("leaves its input alone, and is the same from the record as JSON", () => {
    const world = new World(setup);
    world.bot.onPlan = (next, before, fleet) => {
      const input = frozen(JSON.parse(JSON.stringify([before, fleet, world.rules]))) as [
        Rollout,
        Fleet,
        World["rules"],
      ];
      expect(JSON.stringify(plan(...input, world.clock.now).events)).toBe(JSON.stringify(next.events));
    };
    world.play(...script);
  });

  test("says nothing twice when it is made again on the same fleet", () => {
    const world = new World(setup);
    world.bot.onPlan = ({ rollout, events }, _, fleet) => {
      const again = plan(rollout, fleet, world.rules, world.clock.now).events.map(({ text }) => text);
      expect(events.filter(({ text }) => again.includes(text))).toEqual([]);
    };
    world.play(...script);
  });
});

test("a refused write pauses, and is announced once however often it is refused", () => {
  const world = new World().play("canary member1");
  const fleet = { ...world.bot.observe(), rejection: "forbidden" };
  const first = plan(world.rollout, fleet, world.rules, world.clock.now);
  expect(first.events).toEqual([{ kind: "alert", text: "Paused. Karmada refused a write: forbidden" }]);
  expect(plan(first.rollout, fleet, world.rules, world.clock.now).events).toEqual([]);
});

test.each([
  ["resume", "0011"],
  ["abort", "0000"],
])("a recovered record writes nothing, even for a failing release, until %s", (command, pods) => {
  const world = new World({ sizes: [4] }).play("wave all 50");
  recover({ rollout: world.rollout, now: world.clock.now, events: [] });
  const { writes, looks } = world.bot;
  const before = [writes.length, looks.length];
  world.play("crash &", "sleep 3600");
  expect([writes.length, looks.length, world.rollout.status.waiting?.kind]).toEqual([...before, "person"]);
  expect(running(world.play("mend &", "sleep 5", command, "sleep 10"))).toEqual([pods]);
});

test("a rollout does not close while objects of its checks are left", () => {
  const world = new World().play("canary member1");
  world.bot.onPlan = ({ rollout }, before, fleet) => {
    if (rollout.status.phase !== "closed" || before.status.phase === "closed") return;
    expect(plan(before, { ...fleet, checkObjects: 1 }, world.rules, world.clock.now).rollout.status.phase).toBe(
      "removing",
    );
  };
  expect(world.play("abort").rollout.status.phase).toBe("closed");
  expect.assertions(2);
});

describe("a workload that splits by a partition", () => {
  /** Plans against a member of four pods that does as it is told, with `updated` of them on the ordered version. */
  function partitioned() {
    const world = new World({ sizes: [4] });
    return (line: string, updated: number) => {
      if (line) world.act(line);
      for (let round = 0; round < 3; round++) {
        const fleet = world.bot.observe();
        const generation = world.rollout.status.clusters.member1?.stable?.generation ?? 1;
        const stable = {
          dispatchedGeneration: generation,
          observedGeneration: generation,
          intact: true,
          healthy: true,
          replicas: 4,
          available: 4,
          updated,
        };
        const probe = { at: ++world.clock.now, reach: "ok" };
        Object.assign(fleet.clusters[0], { partitioned: true, stable, probe });
        world.bot.record(plan(world.rollout, fleet, world.rules, world.clock.now).rollout, []);
      }
      const { stable, canary } = world.rollout.status.clusters.member1;
      const { condition, oldPods, newReady } = world.rollout.status.summary[0];
      expect([canary, stable?.pinned]).toEqual([undefined, false]);
      return { release: stable?.revision, partition: stable?.partition, condition, oldPods, newReady };
    };
  }

  test("gives a canary, a share and all of its own pods to the release, and takes them back", () => {
    const after = partitioned();
    expect(after("canary all", 0)).toMatchObject({ release: 1, partition: 3, condition: "moving", oldPods: 4 });
    expect(after("", 1)).toEqual({ release: 1, partition: 3, condition: "healthy", oldPods: 3, newReady: 1 });
    expect(after("wave all 75", 1)).toMatchObject({ partition: 1, condition: "moving" });
    expect(after("", 3)).toMatchObject({ condition: "healthy", oldPods: 1, newReady: 3 });
    expect(after("promote member1", 3)).toMatchObject({ release: 1, partition: undefined, condition: "moving" });
    expect(after("abort", 0)).toMatchObject({ release: 0, partition: undefined, condition: "undoing" });
  });
});

describe("the history", () => {
  const KINDS = { ">": {}, x: { outcome: "aborted" }, "<": { isRollback: true } } as const;
  /** Oldest first: `a>b` was finalized, `axb` aborted, and `b<a` rolled b back to a. */
  const history = (text: string) =>
    text
      .split(" ")
      .map((id) => {
        const entry = {
          id,
          from: id[0],
          to: id[2],
          replaced: id.slice(3).split(""),
          outcome: "finalized",
          started: true,
          changes: [],
        };
        return { ...entry, ...KINDS[id[1] as keyof typeof KINDS] } as HistoryEntry;
      })
      .toReversed();

  test.each([
    ["a>b", "b", undefined],
    ["a>b", "a", "replaced"],
    ["axb", "b", "undone"],
    ["axb a>b", "b", undefined],
    ["a>b b<a", "b", "rolled back"],
    ["a>b b<a", "a", undefined],
    ["a>cb", "b", "replaced"],
  ])("after %s the fate of %s is %s", (past, release, fate) => {
    expect(fateOf(history(past), release)?.fate).toBe(fate);
  });

  test("a rollout that never started says nothing against its release", () => {
    expect(fateOf([{ ...history("axb")[0], started: false }], "b")).toBeUndefined();
  });

  test.each([
    ["a>b", "b", "a"],
    ["a>b bxc", "b", "a"],
    ["a>b b>c c<b", "b", "a"],
    ["a>b b<a", "a", undefined],
    ["a>b b<a a>b b>c", "c", "b"],
    ["a>b b<a b>c", "c", "a"],
    ["a>b", "z", undefined],
  ])("after %s a rollback from %s goes to %s", (past, current, target) => {
    expect(rollbackTarget(history(past), current)?.from).toBe(target);
  });
});
