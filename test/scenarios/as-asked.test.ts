// Nothing moves further than its command and its confirmation said.
import { describe, expect, it, onTestFinished } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { clicked, expectAnswers, prompted } from "../commands/support.js";
import { openFastWorld } from "../faults/support.js";
import { ship } from "../support/incident.js";
import { probeApp, sixEach } from "../support/probe-app.js";
import { started } from "../support/witness.js";
import { DEPLOYER, LEAD, SECOND } from "../support/world.js";

const fourEach = () => ({ objects: sixEach({ replicas: 4 }) });
const QUARTER = { v1: 3, v2: 1 };

describe("typed twice", () => {
  it("a wave stays at its first step", async () => {
    const world = await openFastWorld(fourEach());
    await world.type("wave all 25,100 --tag v2");
    await expect.poll(world.card).toBeDefined();
    expect(await world.ask("wave all 25,100 --tag v2", SECOND)).toContain("there already (25%)");
    await world.offered(/to 100%/);
    await expectAnswers(world, {
      "wave all 25,100 --tag v2": "there already (25%)",
      "wave all 25,75,100": "No pod moves",
    });
    await world.offered(/to 75%/);
    expect(await world.ask("wave all 25,75,100 --wait 10m")).toContain("queued");
    await world.shows(/soaking/);
    expect(world.fleetPods()).toEqual([QUARTER, QUARTER, QUARTER]);
  });

  it("a promote does not approve the group that it asked to enter", async () => {
    const world = await openFastWorld({
      config: { groups: [{ name: "prod", clusters: ["member2"], approval: true }] },
    });
    await world.type("rolling member1 --tag v2");
    await world.offered(/Promote/);
    await world.ask("promote");
    await world.offered(/Approve/);
    expect(await world.ask("promote")).toContain("You have asked for this step already");
    expect(world.pods("member2")).toEqual({ v1: 2 });
  });

  it("a promote takes no step that a lagging card has yet to offer", async () => {
    const world = await openFastWorld(fourEach());
    await world.type("wave member1 25,50,100 --tag v2");
    await world.offered(/to 50%/);
    const stalled = new Promise<undefined>((resolve) => onTestFinished(() => resolve(undefined)));
    world.slack.intercept(({ method }) => (method === "chat.update" ? stalled : undefined));
    await world.ask("promote");
    await expect.poll(async () => (await world.audit()).map(({ text }) => text)).toContain("member1 is healthy (50%).");
    expect(await world.ask("promote", SECOND)).toContain("name it: `/rollout wave member1 100`");
    expect(world.pods("member1")).toEqual({ v1: 2, v2: 2 });
  });

  it("a rollback goes back one release, and asks before another", async () => {
    const world = await openFastWorld({ objects: probeApp({ replicas: 1, clusters: ["member1"] }) });
    await ship(world, "v2");
    await ship(world, "v3");
    await world.ask("rollback");
    await world.ends("rolled back");
    const question = await prompted(world, "rollback", SECOND);
    expect(textOf(question)).toMatch(/`v2` → `v1`[^]*rolled back already/);
    expect(world.pods("member1")).toEqual({ v2: 1 });
    await clicked(world, question, /Roll back/, SECOND);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 1 });
  });
});

describe("a hotfix", () => {
  it("takes over the open release's pods and no more, and its confirmation names both releases and every step", async () => {
    const world = await openFastWorld(fourEach());
    await world.type("wave member1,member2 25,100 --tag v2");
    await world.offered(/to 100%/);
    const question = await prompted(world, "wave all 25,100 --tag v3");
    expect(textOf(question)).toMatch(
      /`v1` → `v3`[^]*`v1` → `v2`[^]*Step 1[^•]*• member1, member2 \(1 new, 3 old\)[^]*Step 2: 25%[^•]*• member1, member2, member3 [^]*Step 3: 100%[^]*waits for a click/,
    );
    await clicked(world, question, /Replace/);
    await world.offered(/member1, member2, member3 to 100%/);
    expect(world.fleetPods()).toEqual(Array(3).fill({ v1: 3, v3: 1 }));
  });

  it("soaks before its own `--wait` steps, and lifts no pause", async () => {
    const world = await openFastWorld(fourEach());
    await world.type("wave member1 25,100 --wait 10m --tag v2");
    await world.shows(/soaking/);
    await world.ask("pause");
    const question = await prompted(world, "wave member1 25,100 --wait 10m --tag v3");
    expect(textOf(question)).toMatch(/are cancelled[^]*stays paused[^]*Step 2: 100%[^]*starts after 10m/);
    await clicked(world, question, /Replace/);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 3, v3: 1 });
    await world.shows(/: paused\nimage `v1` → `v3`/);
    await world.click(/Resume/);
    await world.shows(/soaking/);
    expect(world.pods("member1")).toEqual({ v1: 3, v3: 1 });
  });
});

describe("an abort in one cluster", () => {
  it("holds the rest until a person goes on", async () => {
    const world = await openFastWorld();
    const witness = world.ns.witness();
    await world.type("rolling all --wait 10m --tag v2");
    await world.shows(/soaking/);
    expect(await world.ask("abort member1")).toContain("The rest is paused until someone resumes");
    await expect.poll(world.thread).toContain("member1 is back on the old version");
    expect(started(witness).slice(1)).toEqual([0, 0]);
    await world.click(/Resume/);
    await expect.poll(world.fleetPods).toEqual([{ v1: 2 }, { v2: 2 }, { v1: 2 }]);
  });

  it("leaves `finalize` as a way to go on", async () => {
    const world = await openFastWorld();
    await world.type("rolling all --wait 0 --tag v2");
    await expect.poll(world.card).toBeDefined();
    expect(await world.ask("abort member3")).toContain("The rest is paused");
    await world.ask("finalize --wait 0");
    await world.ends("finalized");
  });

  it("says that it cancels a finalize", async () => {
    const world = await openFastWorld();
    await world.type("canary all --tag v2");
    await world.offered(/Finalize/);
    await world.ask("finalize --wait 10m");
    await world.shows(/soaking/);
    expect(await world.ask("abort member1")).toContain("The finalize is cancelled");
    await expect.poll(world.thread).toContain("The finalize is cancelled");
  });
});

it("an emergency passes no freeze that is set after it", async () => {
  const world = await openFastWorld({ config: { deployers: [DEPLOYER, SECOND] } });
  await world.ask("freeze --reason the sale");
  await world.type("rolling all --tag v2 --wait 2s --emergency --reason fix");
  await expect.poll(world.card).toBeDefined();
  await world.ask("freeze --reason database down", SECOND);
  await world.shows(/Frozen: database down/);
  expect(world.fleetPods().slice(1)).toEqual([{ v1: 2 }, { v1: 2 }]);
});

it("an app is not steered by the rules of another whose name begins alike", async () => {
  const name = "acme-platform-payments-reconciliation-worker";
  const world = await openFastWorld({
    objects: [...probeApp({ name }), ...probeApp({ name: `${name}-retry` })],
    config: { workload: `deployment/${name}`, approvers: [DEPLOYER, LEAD], approvals: 2 },
    otherApps: { retry: { workload: `deployment/${name}-retry` } },
  });
  await world.type("canary member1 --tag v2 --app http-probe-app");
  await world.click(/Promote member1/);
  await world.offered(/Approve/);
  await world.ns.patch("Deployment", `${name}-retry`, { spec: { replicas: 9 } });
  await expect.poll(() => world.pods("member1")).toEqual({ v1: 5, v2: 1 });
  await expect.poll(world.isReconciling).toBe(false);
  expect(await world.ask("status --app http-probe-app")).toContain("1 more approval needed");
  expect(buttonsOf(world.card())).toContain("Approve");
});
