// Workers killed in the middle of their work, judged by what the members run.
import { describe, expect, it } from "vitest";
import { expectWholeThread, openFastWorld, startProcess } from "../faults/support.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { end } from "../support/programs.js";
import { MEMBERS, type WorldOptions } from "../support/world.js";

async function openWithWorker(options: WorldOptions = {}) {
  const world = await openFastWorld({ ...options, noBot: true });
  let [worker] = await Promise.all([startProcess(world.env, "worker"), world.runBot("slack")]);
  return {
    world,
    witness: world.ns.witness(),
    /** Kills the worker as soon as it has recorded such a write, and starts another. */
    killAt: async (write: string, action: () => Promise<unknown>) => {
      let [[last] = ["0"]] = await world.redis.xrevrange("rollout-bot:audit", "+", "-", "COUNT", 1);
      const reader = world.redis.duplicate();
      await action();
      try {
        for (let found = false; !found;) {
          const entries = (await reader.xread("BLOCK", 0, "STREAMS", "rollout-bot:audit", last))![0]![1];
          found = entries.some(([, [, json]]) => JSON.parse(json!).text.startsWith(write));
          last = entries.at(-1)![0];
        }
      } finally {
        reader.disconnect();
      }
      await end(worker.child);
      worker = await startProcess(world.env, "worker");
    },
  };
}

describe("with its worker killed", () => {
  it("a wave keeps its limits on the way out and on the way back", async () => {
    const { world, witness, killAt } = await openWithWorker({
      objects: probeApp({ replicas: 4, scheduling: "Duplicated" }),
    });
    const before = await world.ns.get("Deployment", APP);

    await killAt("update the workload's OverridePolicy", () => world.type("wave member1,member2 50 --tag v2"));
    await world.offered(/Finalize/);
    expect(world.fleetPods()).toEqual([{ v1: 2, v2: 2 }, { v1: 2, v2: 2 }, { v1: 4 }]);
    await killAt("delete the canary workload", () => world.type("abort"));

    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v1: 4 })));
    const after = await world.ns.get("Deployment", APP);
    expect([after.spec, after.metadata.generation]).toEqual([before.spec, before.metadata.generation]);
    const seen = MEMBERS.map((member) => witness.report()[member]!);
    expect(seen.map(({ fewestReady, mostPods, started }) => [fewestReady, mostPods, started.length])).toEqual([
      [4, 5, 4],
      [4, 5, 4],
      [4, 4, 0],
    ]);
    await expectWholeThread(world);
    expect(world.cards()).toHaveLength(1);
  });

  it("a finalize writes the template once and restarts no pod", async () => {
    const { world, witness, killAt } = await openWithWorker();
    const { generation } = (await world.ns.get("Deployment", APP)).metadata;
    await world.type("rolling all --tag v2 --wait 0");
    await world.offered(/Finalize/);
    await killAt("commit the pod template", () => world.type("finalize"));

    await world.ends("finalized");
    await world.ns.settled();
    const { spec, metadata } = await world.ns.get("Deployment", APP);
    expect([spec.template.spec.containers[0].image, metadata.generation]).toEqual([V2, generation + 1]);
    const seen = MEMBERS.map((member) => witness.report()[member]!);
    expect(seen.map(({ fewestReady, started }) => [fewestReady, started.length])).toEqual(MEMBERS.map(() => [2, 2]));
    await expectWholeThread(world);
    expect(world.thread()).not.toContain("Someone else");
  });
});
