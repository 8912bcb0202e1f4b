// The seven demos of Karmada's progressive rollout tutorial, judged by what the members run.
import { describe, expect, it } from "vitest";
import { APP, V2 } from "../support/fleet-objects.js";
import { sixEach } from "../support/probe-app.js";
import { expectWithinLimits, started } from "../support/witness.js";
import { DEPLOYER, MEMBERS, openWorld, SECOND } from "../support/world.js";

describe("canary", () => {
  it("runs in one cluster, is promoted there, and is finalized everywhere", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual([{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2 }]);

    await world.click(/Promote member1/, SECOND);
    await world.offered(/Promote member2/);
    await expect.poll(world.fleetPods).toEqual([{ v2: 2 }, { v1: 2 }, { v1: 2 }]);

    expect(await world.ask("finalize --wait 0")).toContain("First member2, member3: every pod there is replaced");
    await world.ends("finalized");
    expect(world.fleetPods()).toEqual([{ v2: 2 }, { v2: 2 }, { v2: 2 }]);
    expect((await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image).toBe(V2);
    expect(started(witness)).toEqual([3, 2, 2]);
    expectWithinLimits(witness, 2, 4);
    await expect.poll(world.thread).toContain("Finalized");
    expect(world.thread()).toMatch(
      new RegExp(
        `<@${DEPLOYER}> typed \`/rollout canary member1 --tag v2\`[^]*<@${SECOND}> clicked Promote member1\\n`,
      ),
    );
    expect(world.cards()).toHaveLength(1);
  });

  it("runs in all clusters, is promoted one by one, and is finalized without a restart", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("canary all --tag v2");
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v1: 2, v2: 1 })));
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await expect.poll(world.fleetPods).toEqual([{ v2: 2 }, { v1: 2, v2: 1 }, { v1: 2, v2: 1 }]);
    await world.click(/Promote member2/);
    await world.click(/Promote member3/);
    await world.click(/Finalize/);

    await world.ends("finalized");
    await world.ns.settled();
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v2: 2 })));
    expect(started(witness)).toEqual([3, 3, 3]);
    expectWithinLimits(witness, 2, 4);
  });

  it("is undone and redone in one cluster, promoted there, and undone piece by piece", async () => {
    const world = await openWorld();
    const before = await world.ns.get("Deployment", APP);
    const witness = world.ns.witness();
    const step = async (command: string, pods: object[]) => {
      await world.type(command);
      await world.shows(`/rollout ${command}`);
      await world.offered(/Finalize/);
      await expect.poll(world.fleetPods).toEqual(pods);
    };

    await step("canary member1,member2 --tag v2", [{ v1: 2, v2: 1 }, { v1: 2, v2: 1 }, { v1: 2 }]);
    await step("abort member2", [{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2 }]);
    await step("canary member2", [{ v1: 2, v2: 1 }, { v1: 2, v2: 1 }, { v1: 2 }]);
    await step("promote member2", [{ v1: 2, v2: 1 }, { v2: 2 }, { v1: 2 }]);
    await step("abort member2", [{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2 }]);
    await world.type("abort member1");

    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v1: 2 })));
    const after = await world.ns.get("Deployment", APP);
    expect([after.spec, after.metadata.generation]).toEqual([before.spec, before.metadata.generation]);
    expect(witness.report().member3!.started).toEqual([]);
    expectWithinLimits(witness, 2, 4);
  });
});

describe("rolling", () => {
  it("is extended one cluster at a time and finalized without a restart", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);
    expect(world.fleetPods()).toEqual([{ v2: 2 }, { v1: 2 }, { v1: 2 }]);
    await world.type("rolling member2");
    await world.offered(/Promote member3/);
    expect(world.fleetPods()).toEqual([{ v2: 2 }, { v2: 2 }, { v1: 2 }]);
    await world.type("rolling member3");
    await world.shows("/rollout rolling member3");
    await world.click(/Finalize/);

    await world.ends("finalized");
    await world.ns.settled();
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v2: 2 })));
    expect(started(witness)).toEqual([2, 2, 2]);
    expectWithinLimits(witness, 2, 3);
  });

  it("is undone in its one cluster", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);
    await world.click(/Abort/);

    await world.ends("aborted");
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v1: 2 })));
    expect(started(witness)).toEqual([4, 0, 0]);
    expectWithinLimits(witness, 2, 3);
  });
});

describe("wave", () => {
  it("shifts one cluster through 2, 3 and 6 pods and is finalized", async () => {
    const world = await openWorld({ objects: sixEach() });
    const witness = world.ns.witness();

    await world.type("wave member1 25,50,100 --tag v2");
    await world.offered(/Shift member1 to 50%/);
    expect(world.fleetPods()).toEqual([{ v1: 4, v2: 2 }, { v1: 6 }, { v1: 6 }]);
    await world.shows("2 new, 4 old (rounded up to whole pods)");
    await world.click(/to 50%/);
    await world.offered(/to 100%/);
    expect(world.pods("member1")).toEqual({ v1: 3, v2: 3 });
    await world.click(/to 100%/);
    await world.offered(/Promote member2/);
    expect(world.fleetPods()).toEqual([{ v2: 6 }, { v1: 6 }, { v1: 6 }]);
    await world.type("finalize --wait 0");

    await world.ends("finalized");
    await world.ns.settled();
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v2: 6 })));
    expect(started(witness)).toEqual([9, 6, 6]);
    expectWithinLimits(witness, 6, 7);
  });

  it("shifts all clusters to the end and is aborted", async () => {
    const world = await openWorld({ objects: sixEach() });
    const witness = world.ns.witness();

    await world.type("wave all 25,50,100 --wait 0 --tag v2");
    await world.offered(/Finalize/);
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v2: 6 })));
    await world.type("abort");

    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v1: 6 })));
    expectWithinLimits(witness, 6, 7);
  });
});
