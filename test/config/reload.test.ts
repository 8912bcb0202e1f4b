import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { type ProcessRole, startBot } from "../../src/main/bot.js";
import { ConfigFiles, QUIET_MS } from "../../src/main/config-files.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { openFastWorld, STABLE } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { notice, notices } from "../support/guard.js";
import { API_ENV } from "../support/incident.js";
import { probeApp } from "../support/probe-app.js";
import { configNews, configOf, lastNewsIs, reconfigure, reloadMetric } from "../support/reload.js";
import { LEAD, OTHER_CHANNEL, type World } from "../support/world.js";
import { fileWith } from "./files.js";

describe("the configuration's files", () => {
  const HEAD = "defaults: {namespace: shop, channel: C012, deployers: [U012]}\napps:\n  web: {}\n";
  const jobOf = (image: string) =>
    JSON.stringify({ apiVersion: "batch/v1", kind: "Job", spec: { template: { spec: { containers: [{ image }] } } } });

  /** `afterQuiet` gives the apps once a change has been seen and has come to rest. */
  function follow(path: string) {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const files = new ConfigFiles(path);
    const afterQuiet = () => {
      expect(files.poll()).toBe(false);
      vi.advanceTimersByTime(QUIET_MS);
      expect(files.poll()).toBe(true);
      return files.configuration().apps;
    };
    afterQuiet();
    return { files, afterQuiet };
  }

  it("are followed through the swap of a ConfigMap's symlink", () => {
    const dir = join(fileWith("", "unused"), "..");
    const publish = (version: string, text: string) => {
      mkdirSync(join(dir, version));
      writeFileSync(join(dir, version, "rollout.yaml"), text);
      symlinkSync(version, join(dir, "..data_tmp"));
      renameSync(join(dir, "..data_tmp"), join(dir, "..data"));
    };
    publish("..1", HEAD);
    symlinkSync("..data/rollout.yaml", join(dir, "rollout.yaml"));
    const { afterQuiet } = follow(join(dir, "rollout.yaml"));
    publish("..2", `${HEAD}  cart: {}\n`);
    rmSync(join(dir, "..1"), { recursive: true });
    expect([...afterQuiet().keys()]).toEqual(["web", "cart"]);
  });

  it("are not at rest while an editor has moved one away, or has written a valid half", () => {
    const path = fileWith(`${HEAD}  cart: {}\n`);
    const { files, afterQuiet } = follow(path);
    for (const step of [() => renameSync(path, `${path}~`), () => writeFileSync(path, HEAD)]) {
      step();
      expect(files.poll()).toBe(false);
      vi.advanceTimersByTime(QUIET_MS - 1);
      expect(files.poll()).toBe(false);
    }
    appendFileSync(path, "  cart: {guard: true}\n");
    expect(afterQuiet().get("cart")?.guard).toBe(true);
  });

  it("include a Job's, even one that is still missing", () => {
    const path = fileWith(HEAD);
    const { afterQuiet } = follow(path);
    appendFileSync(path, "  cart: {checks: [{name: smoke, job: smoke.yaml}]}\n");
    expect(afterQuiet).toThrow("apps.cart.checks: smoke.yaml: ENOENT");
    for (const image of ["smoke:1", "smoke:2"]) {
      writeFileSync(join(path, "../smoke.yaml"), jobOf(image));
      expect(JSON.stringify(afterQuiet().get("cart")?.checks)).toContain(image);
    }
  });
});

describe("a changed configuration", () => {
  const TWO_APPS = { objects: [...probeApp(), ...probeApp({ name: "cart" })] };
  const cart = { channel: OTHER_CHANNEL };

  /** A replica whose file Kubernetes has yet to update. */
  async function laggingReplica(world: World, apps: Record<string, object>, role: ProcessRole) {
    await world.write("lagging.yaml", configOf(world, apps));
    const bot = await startBot({ ...world.env, ROLLOUT_CONFIG: join(world.dir, "lagging.yaml") }, role);
    onTestFinished(() => bot.stop());
  }

  it("is reported once in each channel by three replicas if it is bad, each time, and the last good one stays", async () => {
    const world = await openFastWorld({ otherApps: { cart } });
    const bots = [world.bot, await world.runBot(), await world.runBot("worker")];
    const metricsAre = (value: number) =>
      world.until(async () => expect(await Promise.all(bots.map(reloadMetric))).toEqual([value, value, value]));
    const bad = "apps:\n  web: {password: hunter2\n";
    await metricsAre(1);
    await world.write("rollout.yaml", bad);
    await metricsAre(0);
    expect(textOf(await notice(world, /last good one stays/))).toMatch(/rollout\.yaml: .*\(\d+:\d+\)/);
    expect(await world.ask("status")).toContain(APP);
    expect(await world.ask("freeze --reason test", LEAD)).toMatch(/not among/);

    await reconfigure(world, { [APP]: { deployers: [LEAD] }, cart });
    await metricsAre(1);
    expect(await world.ask("freeze --reason test", LEAD)).toMatch(/Frozen/);
    await world.write("rollout.yaml", bad);
    await metricsAre(0);
    const told = [/last good one stays/, /is in force/, /last good one stays/].map((text) =>
      expect.stringMatching(text),
    );
    const posted = () => world.slack.messages(OTHER_CHANNEL).map((message) => textOf(message));
    await world.until(() => expect(posted()).toEqual(told));
    await world.until(() => expect(notices(world, /configuration/)).toHaveLength(3));
    expect(await configNews(world)).toEqual(told);
    expect(JSON.stringify(await world.audit())).not.toContain("hunter2");
  });

  it("waits for an open rollout whose app it removes or moves, and is taken up when that has ended", async () => {
    const world = await openFastWorld();
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    const files = [{ [APP]: { workloads: [`deployment/${APP}`, "deployment/worker"] } }, { [APP]: cart }, { cart }];
    for (const [index, apps] of files.entries()) {
      await reconfigure(world, apps);
      await world.until(async () => expect(await configNews(world)).toHaveLength(index + 1));
      await lastNewsIs(world, new RegExp(`stays\\.\napps\\.${APP}: rollout \\w+ is open`));
    }
    await world.type("abort");
    await world.ends("aborted");
    await lastNewsIs(world, new RegExp(`is in force\\. Added: cart\\. Removed: ${APP}\\.`));
    expect(world.fleetPods()).toEqual(STABLE);
  });

  it("may not take one of `workloads` from an open rollout", async () => {
    const world = await openFastWorld({ ...TWO_APPS, config: { workloads: [`deployment/${APP}`, "deployment/cart"] } });
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await reconfigure(world, { [APP]: { workloads: [`deployment/${APP}`] } });
    await lastNewsIs(world, /is open/);
    await reconfigure(world, { [APP]: { workloads: [`deployment/${APP}`, "deployment/cart"], deployers: [LEAD] } });
    await lastNewsIs(world, new RegExp(`is in force\\. Changed: ${APP}`));
    await world.type("abort", LEAD);
    await world.ends("aborted");
    expect(world.fleetPods()).toEqual(STABLE.map(() => ({ v1: 4 })));
  });

  it("is refused if an API token names an app that it lacks, or the kubeconfig lacks its context", async () => {
    const world = await openFastWorld({ env: API_ENV });
    await reconfigure(world, { cart });
    await lastNewsIs(world, /stays\.\n.*ROLLOUT_API_APPS_\w+: it names an app that is not configured/);
    await reconfigure(world, { [APP]: {}, cart: { context: "nowhere" } });
    await lastNewsIs(world, /stays\.\n.*nowhere/);
    expect(await world.ask("status")).toContain(APP);
  });

  it("is not taken up while its new watches fail, and the old ones carry an abort meanwhile", async () => {
    const world = await openFastWorld(TWO_APPS);
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    let [refused, isDown] = [0, true];
    world.fleet.sandbox!.intercept(({ path, query }) => {
      if (!isDown || !path.endsWith("/works") || query.has("watch")) return undefined;
      refused++;
      return { status: 500 };
    });
    await reconfigure(world, { [APP]: {}, cart });
    await world.until(() => expect(refused).toBeGreaterThan(0));
    await world.type("abort");
    await world.shows(/: aborted\n/);
    await lastNewsIs(world, /watches of Karmada do not come up/);
    isDown = false;
    await lastNewsIs(world, /is in force\. Added: cart/);
  });

  it("gets an app back for which a lagging replica has opened a rollout", async () => {
    const world = await openFastWorld({ ...TWO_APPS, otherApps: { cart }, noBot: true });
    const worker = await world.runBot("worker");
    await reconfigure(world, { cart });
    await lastNewsIs(world, /Removed/);
    await laggingReplica(world, { [APP]: {}, cart }, "slack");
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await lastNewsIs(world, /is open/);
    await world.type("abort");
    await world.ends("aborted");
    await world.until(async () => expect(await reloadMetric(worker)).toBe(1));
  });

  it("sets a guard that a lagging replica does not lift", async () => {
    const world = await openFastWorld({ noBot: true });
    await reconfigure(world, { [APP]: {} });
    await world.runBot();
    await laggingReplica(world, { [APP]: {} }, "worker");
    await reconfigure(world, { [APP]: { guard: true } });
    await notice(world, /is guarded/);
    for (const replicas of [3, 6, 3, 6]) {
      await world.ns.patch("Deployment", APP, { spec: { replicas } });
      await expect.poll(() => world.fleetPods()).toEqual(STABLE.map(() => ({ v1: replicas / 3 })));
    }
    const writes = (await world.audit()).filter(({ text }) => /(create|delete) the guard/.test(text));
    expect(writes.map(({ text }) => text.split(" ")[0])).toEqual(["create"]);
  });
});
