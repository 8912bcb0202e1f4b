// A bad release stops itself, with nobody touching anything.
import { describe, expect, it } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { sixEach } from "../support/probe-app.js";
import { expectWithinLimits, started } from "../support/witness.js";
import { DEPLOYER, LEAD, MEMBERS, openWorld } from "../support/world.js";

const STABLE = MEMBERS.map(() => ({ v1: 2 }));

describe("a bad release", () => {
  it("whose image is missing is undone, and the card says why", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("rolling all --tag v2-missing");
    expect(await world.ends("failed and was undone")).toMatch(
      /member1 failed: ImagePullBackOff in container http-probe-app/,
    );
    expect(world.fleetPods()).toEqual(STABLE);
    expect(started(witness)).toEqual([1, 0, 0]);
    expectWithinLimits(witness, 2, 3);
    await expect.poll(() => world.slack.pings.map(({ target }) => target)).toContain(DEPLOYER);
  });

  it("that crashes while it waits for approval is undone", async () => {
    const world = await openWorld({ config: { approvers: [LEAD] } });

    await world.type("canary member1 --tag v2-crash --wait 0");
    await world.offered(/Approve/);
    expect(await world.ends("failed and was undone")).toContain("CrashLoopBackOff");
    await expect.poll(world.fleetPods).toEqual(STABLE);
  });

  it("that fails in member2 alone is undone in member1 too, and never reaches member3", async () => {
    const world = await openWorld();
    const witness = world.ns.witness();

    await world.type("rolling all --wait 0 --tag v2-missing-only-member2");
    expect(await world.ends("failed and was undone")).toContain("member2 failed");
    expect(world.fleetPods()).toEqual(STABLE);
    expect(started(witness)).toEqual([4, 1, 0]);
    expectWithinLimits(witness, 2, 3);
  });

  it("that crashes in a wave has the old pods back although the rollout only pauses", async () => {
    const world = await openWorld({ objects: sixEach({ clusters: ["member1"] }), config: { onFailure: "pause" } });
    const witness = world.ns.witness();

    await world.type("wave member1 25,100 --tag v2-crash");
    await expect.poll(() => world.pods("member1").v1).toBe(4);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 6, "v2-crash unready": 1 });
    await world.shows(/paused by the bot[^]*CrashLoopBackOff/);
    await world.click(/Abort/);
    await world.ends("aborted");
    expect(witness.report().member1!.mostPods).toBe(7);
  });

  it("is replaced by a hotfix in the clusters that it touched, and abort still restores the template's version", async () => {
    const world = await openWorld({ objects: sixEach({ replicas: 2 }) });
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);
    await world.type("wave member2 50,100");
    await world.offered(/to 100%/);
    const witness = world.ns.witness();

    const offer = await world.answerTo(DEPLOYER, () => world.type("canary member3 --tag v3"));
    await world.slack.click(DEPLOYER, offer, "Replace");
    await expect.poll(world.fleetPods).toEqual([{ v3: 2 }, { v1: 1, v3: 1 }, { v1: 2, v3: 1 }]);
    expect(started(witness)).toEqual([2, 1, 1]);
    await world.type("abort");
    await world.ends("aborted");
    await expect.poll(world.fleetPods).toEqual(STABLE);
    expectWithinLimits(witness, 2, 3);
  });
});

describe("one lost pod", () => {
  it("is no failure", async () => {
    // A pod that is back within one plan is never seen to be missing.
    const world = await openWorld({ fleet: { podStartMs: 1000 } });
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);

    const { name } = world.ns.pods("member1")[0]!;
    await world.fleet.memberRequest("member1", "DELETE", `/api/v1/namespaces/${world.ns.name}/pods/${name}`);
    await expect.poll(world.thread).toMatch(/soak starts again[^]*member1 is healthy/);
    await world.type("finalize --wait 0");
    await world.ends("finalized");
  });
});

describe("a member that stops answering", () => {
  it("holds the rollout although Karmada still calls it healthy, and lets it go on when it returns", async ({
    skip,
  }) => {
    const world = await openWorld();
    skip(!world.fleet.canFreeze, "needs MEMBER_PIDS");
    await world.type("canary member3 --tag v2");
    await world.offered(/Promote member3/);
    const witness = world.ns.witness();

    world.fleet.freeze("member3");
    await world.type("promote member1");
    await world.offered(/Skip member3/);
    await world.shows(/member3.*unreachable/);
    expect(started(witness)).toEqual([0, 0, 0]);

    world.fleet.thaw("member3");
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
  });

  it("does not run out its deadline, and its undo finishes when it returns", async ({ skip }) => {
    const world = await openWorld();
    skip(!world.fleet.canFreeze, "needs MEMBER_PIDS");
    await world.type("rolling member3 --tag v2");
    await world.offered(/Finalize/);

    world.fleet.freeze("member3");
    await world.type("abort");
    await world.offered(/Skip member3/);
    world.fleet.thaw("member3");
    await world.ends("aborted");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("can be skipped, is named at the end, and is cleaned up when it returns", async ({ skip }) => {
    const world = await openWorld({ objects: sixEach({ replicas: 2 }) });
    skip(!world.fleet.canFreeze, "needs MEMBER_PIDS");
    await world.type("wave member3 50,100 --tag v2");
    await world.offered(/to 100%/);

    world.fleet.freeze("member3");
    await world.type("abort");
    await world.click(/Skip member3/);
    await world.shows(/: aborted\n[^]*member3 was skipped/);

    world.fleet.thaw("member3");
    await expect.poll(world.fleetPods).toEqual(STABLE);
    await expect.poll(world.leftovers).toEqual([]);
  });
});

describe("someone else", () => {
  const withImage = (tag: string) => sixEach({ replicas: 2, image: `registry.example/shop/http-probe:${tag}` });

  it("who writes the release to the template completes the rollout, and the gates passed over are recorded", async () => {
    const world = await openWorld({ objects: withImage("v1") });
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);

    await world.ns.apply(withImage("v2")[0]);
    await world.ends("finalized");
    await expect.poll(world.fleetPods).toEqual(MEMBERS.map(() => ({ v2: 2 })));
    await expect.poll(world.thread).toContain("Passed over: the health checks of member1, member2, member3");
  });

  it("who writes anything else pauses it, and abort lets their change through", async () => {
    const world = await openWorld({ objects: withImage("v1") });
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);

    await world.ns.apply(withImage("v9")[0]);
    expect(await world.shows(/: paused/)).toMatch(/override hides that in member1[^]*`v1` → `v9`/);
    expect(await world.ask("finalize")).toContain("paused");
    await expect.poll(world.fleetPods).toEqual([{ v2: 2 }, { v9: 2 }, { v9: 2 }]);
    await world.click(/Abort/);
    await world.ends("aborted");
    expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v9: 2 })));
  });

  it("who removes the bot's policy pauses it, and the release comes back only on resume", async () => {
    const world = await openWorld();
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote member2/);

    const [policy] = await world.ns.list("OverridePolicy");
    await world.ns.remove("OverridePolicy", policy.metadata.name);
    await world.shows(/Someone removed the workload's OverridePolicy/);
    await expect.poll(world.fleetPods).toEqual(STABLE);
    await world.click(/Resume/);
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
  });

  it("who owns the template through Git is asked to commit the change, which completes the rollout", async () => {
    const tracked = (tag: string) => {
      const objects = withImage(tag);
      objects[0].metadata.annotations = { "argocd.argoproj.io/tracking-id": `shop:apps/Deployment:shop/${APP}` };
      return objects;
    };
    const world = await openWorld({ objects: tracked("v1") });
    await world.type("rolling all --wait 0 --tag v2");
    await world.click(/Finalize/);
    expect(await world.shows(/waiting for Git/)).toContain("image: `registry.example/shop/http-probe:v2`");
    expect((await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image).toMatch(/:v1$/);
    const witness = world.ns.witness();

    await world.ns.apply(tracked("v2")[0]);
    await world.ends("finalized");
    await world.ns.settled();
    expect(started(witness)).toEqual([0, 0, 0]);
  });
});
