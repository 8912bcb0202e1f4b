// In every state one command, and one button, returns to the last good version.
import { createServer } from "node:http";
import { describe, expect, it } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { clicked, prompted } from "../commands/support.js";
import { openFastWorld, STABLE } from "../faults/support.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { API_ENV, apiStatus, crash, idOf, reportPod, ship } from "../support/incident.js";
import { sixEach } from "../support/probe-app.js";
import { listen } from "../support/servers.js";
import { CHANNEL, DEPLOYER, SECOND, type World } from "../support/world.js";

const inOne = (options = {}) => ({ objects: sixEach({ clusters: ["member1"], ...options }) });
const templateImage = async (world: World) =>
  (await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image;

it("an abort ends with `--surge 0` where no pod may be unavailable", async () => {
  const world = await openFastWorld();
  await world.type("rolling member1 --tag v2");
  await world.offered(/Promote member2/);
  expect(await world.ask("abort --surge 0")).toContain("one pod at a time is unavailable");
  await world.ends("aborted");
  expect(world.fleetPods()).toEqual(STABLE);
});

describe("when every pod crashes after finalize has written the template", () => {
  it.each([
    ["`rollback`", (world: World) => world.type("rollback")],
    ["`abort`", (world: World) => world.type("abort")],
    ["the card's button", (world: World) => world.click(/Roll back/)],
  ])("%s goes back before that rollout has ended", async (_, goBack) => {
    // Handing the copy's pods back one by one keeps the ending open.
    const world = await openFastWorld({ ...inOne(), env: API_ENV, fleet: { podStartMs: 700 } });
    await world.type("wave member1 50,100 --wait 0 --tag v2");
    await world.click(/Finalize/);
    await expect.poll(() => templateImage(world)).toMatch(/v2$/);
    await crash(world, "v2");
    await goBack(world);

    const id = idOf(await world.ends("rolled back"));
    expect([world.pods("member1"), await templateImage(world), world.cards().length]).toEqual([{ v1: 6 }, V1, 1]);
    expect(await world.ask("history")).toMatch(/rollback finalized by[^]*`v2` → `v1`[^]*then rolled back.*`v1` → `v2`/);
    expect(await apiStatus(world, `&id=${id}.1`)).toMatchObject({ state: "aborted" });
  });

  it("the channel hears of it after the end too, with a button, and so do `status` and CI", async () => {
    const world = await openFastWorld({ env: API_ENV });
    const id = idOf(textOf(await ship(world, "v2")));
    await crash(world, "v2");
    const alerts = () => world.slack.messages(CHANNEL).filter((message) => textOf(message).includes("🚨"));
    await expect.poll(alerts).toHaveLength(1);
    const [alert] = alerts();
    expect(textOf(alert)).toMatch(/Pods are failing in member.*CrashLoopBackOff/);
    await world.shows(/^🔴 .*finalized, and its pods are failing/);
    await expect.poll(() => world.ask("status")).toMatch(/🔴 2 `v2` not ready: member1, member2, member3[^]*rollback/);
    expect(await apiStatus(world, `&id=${id}.1`)).toMatchObject({ state: "degraded" });

    await world.slack.click(DEPLOYER, alert, /Roll back/);
    await world.ends("rolled back");
    expect(world.fleetPods()).toEqual(STABLE);
    expect(await apiStatus(world, `&id=${id}.1`)).toMatchObject({ state: "aborted" });
  });
});

describe("a rollback", () => {
  it("is not held to the check that fails in the incident", async () => {
    let status = 200;
    const http = await listen(createServer((_, response) => response.writeHead(status).end()));
    const world = await openFastWorld({ config: { checks: [{ name: "front page", http }] } });
    await ship(world, "v2");
    status = 503;
    await world.ask("rollback");
    await world.ends("rolled back");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("extends cluster by cluster, looks like one, and is not cancelled by a bare `abort`", async () => {
    const world = await openFastWorld();
    await ship(world, "v2");
    await world.ask("rollback member1");
    await world.shows(/rolled back in 1 of 3 clusters[^]*member2\*.*not rolled back/);
    expect(buttonsOf(world.card())).toEqual(["Roll back the rest", "Cancel the rollback"]);
    expect(await world.ask("rollback member2", SECOND)).toContain("Rolling back member2 too");
    expect(await world.ask("rollback member2")).toContain("rolled back already");
    expect(buttonsOf(await prompted(world, "abort"))).toEqual(["Cancel the rollback"]);
    await world.shows("rolled back in 2 of 3 clusters");
    expect(world.fleetPods()).toEqual([{ v1: 2 }, { v1: 2 }, { v2: 2 }]);
    await world.click(/Roll back the rest/);
    await world.ends("rolled back");
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("goes back past a fix that does not help, after a confirmation", async () => {
    const world = await openFastWorld(inOne({ replicas: 2 }));
    await ship(world, "v2");
    await crash(world, "v2");
    await world.type("canary member1 --tag v3");
    await world.offered(/Promote member1/);
    const question = await prompted(world, "rollback");
    expect(textOf(question)).toMatch(/`v2` → `v1`[^]*one release further/);
    await clicked(world, question, /Roll back/);
    await world.ends("rolled back");
    expect([world.pods("member1"), await templateImage(world)]).toEqual([{ v1: 2 }, V1]);
  });

  it("is not refused after `kubectl rollout restart`", async () => {
    const world = await openFastWorld(inOne({ replicas: 1 }));
    await ship(world, "v2");
    const annotations = { "kubectl.kubernetes.io/restartedAt": new Date().toISOString() };
    await world.ns.patch("Deployment", APP, { spec: { template: { metadata: { annotations } } } });
    await world.ns.settled();
    await world.ask("rollback");
    await world.ends("rolled back");
    expect(world.pods("member1")).toEqual({ v1: 1 });
  });
});

it("a wave ships a fix where every stable pod is broken", async () => {
  const world = await openFastWorld(inOne({ replicas: 4 }));
  await crash(world, "v1");
  await expect.poll(() => world.ask("status")).toContain("4 `v1` not ready");
  await world.type("wave member1 50,100 --tag v2");
  await world.offered(/to 100%/);
  await world.shows("2 new, 2 old (2 not ready)");
  await world.click(/to 100%/);
  await world.click(/Finalize/);
  await world.ends("finalized");
  expect(world.pods("member1")).toEqual({ v2: 4 });
});

it("pods that crash and cost capacity are undone at the first look", async () => {
  const world = await openFastWorld(inOne());
  await world.type("rolling member1 --tag v2 --surge 100%");
  await world.offered(/Finalize/);
  await crash(world, "v2");
  await world.ends("failed and was undone");
  expect(world.pods("member1")).toEqual({ v1: 6 });
  const at = async (text: string) => (await world.audit()).find((entry) => entry.text.includes(text))!.at;
  expect((await at("member1 failed")) - (await at("is down to")), "less than the grace").toBeLessThan(15_000);
});

it("a pod that is OOM-killed and comes back is not healthy, and fails the rollout the third time", async () => {
  const world = await openFastWorld();
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
  const { name } = world.ns.pods("member1").find(({ image }) => image.endsWith("v2"))!;
  const killed = async (restartCount: number, whileDown?: () => Promise<unknown>) => {
    const terminated = { reason: "OOMKilled", exitCode: 137, finishedAt: new Date().toISOString() };
    const container = { restartCount, state: { running: {} }, lastState: { terminated } };
    await reportPod(world, "member1", name, false, container);
    await whileDown?.();
    await reportPod(world, "member1", name, true, container);
  };
  await killed(1, () => expect.poll(world.thread).toContain("is down to 0 of 1"));
  await world.shows(/1 restart, last OOMKilled/);
  expect(await world.ask("promote")).toContain("still under way");
  await killed(2);
  await killed(3);
  expect(await world.ends("failed and was undone")).toContain("3 restarts, last OOMKilled with exit code 137");
});
