// Workers that die, or wake up late, at the worst moments.
import { describe, expect, it } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { end } from "../support/programs.js";
import { MEMBERS } from "../support/world.js";
import {
  CANARY,
  expectWholeThread,
  holdNext,
  isWrite,
  type KarmadaRequest,
  openFastWorld,
  STABLE,
  startCanary,
  startProcess,
} from "./support.js";

const createsCanary = (request: KarmadaRequest) => isWrite(request) && request.path.endsWith("/deployments");
const writesTemplate = (request: KarmadaRequest) => isWrite(request) && request.path.endsWith(`/deployments/${APP}`);
const ordersBase = ({ method, path }: KarmadaRequest) => method === "PATCH" && /\/zzzzzz-.*-rollout-\w{6}$/.test(path);

async function openWithWorker() {
  const world = await openFastWorld({ noBot: true });
  const [worker] = await Promise.all([startProcess(world.env, "worker"), world.runBot("slack")]);
  const recorded = async (text: string) => (await world.audit()).filter((entry) => entry.text.includes(text)).length;
  return { world, worker, recorded };
}

it("refuses a command that was held up until after an abort", async () => {
  const world = await openFastWorld();
  const preflight = holdNext(world, ({ query }) => query.has("dryRun"));
  const late = world.ask("canary member2 --tag v3");
  await preflight.arrived;
  await startCanary(world);
  await world.click(/Abort/);
  await world.ends("aborted");

  preflight.release();
  expect(await late).toMatch(/Rollout \w+ was aborted while this was on its way/);
  expect([world.cards().length, world.fleetPods()]).toEqual([1, STABLE]);
});

describe("a worker that is killed", () => {
  it("between a record and its write leaves the write to another, which does not record it again", async () => {
    const { world, worker, recorded } = await openWithWorker();
    const write = holdNext(world, createsCanary);
    await world.type("canary member1 --tag v2");
    await write.arrived;
    await end(worker.child);
    write.release({ reset: true });
    const creations = async () =>
      (await world.audit()).filter(({ text }) => text === "create the canary workload").length;
    expect(await creations()).toBe(1);

    await world.runBot("worker");
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual(CANARY);
    expect([await creations(), await recorded("member1 is healthy"), world.cards().length]).toEqual([1, 1, 1]);
  });

  it("between writing the template and the next record has that taken for its own write", async () => {
    const { world, worker, recorded } = await openWithWorker();
    const witness = world.ns.witness();
    const write = holdNext(world, writesTemplate);
    await world.type("rolling all --tag v2 --wait 0");
    await world.click(/Finalize/);
    await write.arrived;
    await end(worker.child);
    write.release();

    await world.runBot("worker");
    await world.ends("finalized");
    expect([await recorded("commit the pod template"), await recorded("Someone else")]).toEqual([1, 0]);
    expect(MEMBERS.map((member) => witness.report()[member]!.started.length)).toEqual([2, 2, 2]);
    await expectWholeThread(world);
  });
});

describe("a worker that is frozen past its lock", () => {
  it("cannot put the release back over an abort", async () => {
    const { world, worker, recorded } = await openWithWorker();
    const witness = world.ns.witness();
    const late = holdNext(world, ordersBase);
    await world.type("rolling member1 --tag v2");
    await late.arrived;
    worker.child.kill("SIGSTOP");
    await world.ask("abort");

    // The policy is still there, with the abort's orders in it, when the late write lands.
    const removal = holdNext(world, ({ method }) => method === "DELETE");
    await world.runBot("worker");
    await removal.arrived;
    const policies = () => world.ns.list("OverridePolicy");
    const before = await policies();
    late.release();
    worker.child.kill("SIGCONT");
    expect(await policies()).toEqual(before);
    removal.release();

    await world.ends("aborted");
    expect(witness.report().member1!.started).toEqual([]);
    expect(await recorded("refused")).toBe(0);
    await expectWholeThread(world);
  });

  it("starts no pod with what it creates after the end, and that is swept", async () => {
    const { world, worker } = await openWithWorker();
    // A policy of the user's for every Deployment would take the copy to every cluster.
    await world.ns.apply({
      apiVersion: "policy.karmada.io/v1alpha1",
      kind: "PropagationPolicy",
      metadata: { name: "everything" },
      spec: { resourceSelectors: [{ apiVersion: "apps/v1", kind: "Deployment" }], placement: {} },
    });
    const witness = world.ns.witness();
    const late = holdNext(world, createsCanary);
    await world.type("canary member1 --tag v2");
    await late.arrived;
    worker.child.kill("SIGSTOP");
    await world.ask("abort");
    await world.runBot("worker");
    await world.ends("aborted");

    // Both workers may sweep.
    const sweep = holdNext(world, ({ method }) => method === "DELETE", Infinity);
    late.release();
    worker.child.kill("SIGCONT");
    await sweep.arrived;
    await expect.poll(async () => (await world.ns.list("Deployment")).length).toBe(2);
    await world.ns.settled();
    sweep.release();

    await expect.poll(world.leftovers).toEqual([]);
    expect(MEMBERS.flatMap((member) => witness.report()[member]!.started)).toEqual([]);
    expect(world.fleetPods()).toEqual(STABLE);
  });
});

describe("a Slack half that is frozen", () => {
  it("does not run a command that Slack has reported as failed meanwhile", async () => {
    const world = await openFastWorld({ noBot: true });
    const { child, output } = await startProcess(world.env, "slack");
    child.kill("SIGSTOP");
    await expect(world.type("canary member1 --tag v2")).rejects.toThrow("not acknowledged");
    world.slack.violations.pop();
    child.kill("SIGCONT");

    await expect.poll(output).toContain("dropped a Slack request");
    expect(await world.audit()).toEqual([]);
  });
});

describe("SIGTERM", () => {
  it("ends a Slack half and a worker cleanly in mid-write, and the next process goes on", async () => {
    const world = await openFastWorld({ noBot: true });
    const halves = await Promise.all([startProcess(world.env, "slack"), startProcess(world.env, "worker")]);
    expect(world.slack.connections()).toBe(1);
    await startCanary(world);
    const write = holdNext(world, ordersBase);
    await world.ask("promote");
    await write.arrived;
    for (const { child } of halves) child.kill("SIGTERM");
    write.release();
    expect(await Promise.all(halves.map(({ exited }) => exited))).toEqual([0, 0]);

    await world.runBot();
    await world.offered(/Promote member2/);
    await expectWholeThread(world);
  });
});
