import { pino } from "pino";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { ControlPlane } from "../../src/karmada/cache/control-plane.js";
import { KarmadaClient, type KarmadaRequest } from "../../src/kube/client.js";
import { Informer } from "../../src/kube/informer.js";
import { pathOf } from "../../src/kube/kinds.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { CANARY, expectWholeThread, isWrite, openFastWorld, readiness, STABLE, startCanary } from "./support.js";

describe("Karmada", () => {
  it("may answer 409, 429 and 5xx and reset connections, before or after a write has taken effect", async () => {
    const world = await openFastWorld();
    const witness = world.ns.witness();
    const faults = [
      { status: 409 },
      { status: 429 },
      { status: 500, after: true },
      { reset: true },
      { status: 503 },
      { reset: true, after: true },
    ] as const;
    const left = [...faults];
    world.fleet.sandbox!.intercept((request) => (isWrite(request) ? left.shift() : undefined));

    await startCanary(world);
    expect(left).toEqual([]);
    expect(witness.report().member1!.started).toHaveLength(1);
    const entries = (await world.audit()).map(({ text }) => text);
    expect(entries).toEqual([...new Set(entries)]);
    expect(entries.join()).not.toMatch(/Paused|refused/);
  });

  it.for([{ status: 429 }, { status: 503 }, { reset: true }] as const)(
    "may answer a read or a dry run with %o, which is asked again, but never a write",
    async (fault) => {
      const { fleet, ns } = await openFastWorld({ noBot: true });
      const client = new KarmadaClient(fleet.kubeconfig);
      onTestFinished(() => client.close());
      const path = pathOf("ConfigMap", ns.name);
      const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } };
      let failures = 0;
      fleet.sandbox!.intercept((request) => (request.path === path && failures-- > 0 ? fault : undefined));
      const succeedsAfter = (count: number, request: KarmadaRequest) => {
        failures = count;
        return client.request(request).then(Boolean, () => false);
      };

      expect(await succeedsAfter(2, { path })).toBe(true);
      expect(await succeedsAfter(3, { path })).toBe(false);
      expect(await succeedsAfter(1, { method: "POST", path: `${path}?dryRun=All`, body })).toBe(true);
      expect(await succeedsAfter(1, { method: "POST", path, body })).toBe(false);
    },
  );

  it("may refuse the watch of one kind, which holds only the apps of that kind", async () => {
    const world = await openFastWorld({ otherApps: { db: { workload: "statefulset/db" } }, noBot: true });
    world.fleet.sandbox!.intercept(({ path }) => (path.endsWith("/statefulsets") ? { status: 403 } : undefined));
    await world.runBot();
    expect(await world.ask("rolling all --tag v2 --app db")).toMatch(/cannot see Karmada.*statefulsets/);
    await world.type(`canary member1 --tag v2 --app ${APP}`);
    await world.click(/Abort/);
    await world.ends("aborted");
  });

  it("may hold large objects of other apps: they are listed in small pages, and none is kept", async () => {
    const world = await openFastWorld({ noBot: true });
    for (let index = 0; index < 6; index++) {
      // No Service: its small Work would come before or after the large one by a hash of the random namespace.
      const [deployment, , policy] = probeApp({ name: `other-${index}` });
      deployment.spec.template.metadata.annotations = { settings: "x".repeat(250_000) };
      await world.ns.apply([deployment, policy]);
    }
    await world.ns.settled();
    const limits: number[] = [];
    world.fleet.sandbox!.intercept(({ path, query, watch }) => {
      if (path.endsWith("/works") && !watch) limits.push(Number(query.get("limit")));
      return undefined;
    });
    const { name: namespace } = world.ns;
    const workloads = [{ namespace, kind: "Deployment", name: APP }];
    const client = new KarmadaClient(world.fleet.kubeconfig);
    const plane = new ControlPlane(client, new Set([namespace]), pino({ level: "silent" }), workloads);
    onTestFinished(() => plane.close());
    await plane.start(() => {});

    expect(Math.min(...limits)).toBeLessThan(10);
    expect(plane.workloads.entries(namespace).map(([name]) => name)).toEqual([APP]);
    expect([APP, "other-0"].map((name) => plane.works.entries(`${namespace}/${name}`).length)).toEqual([3, 0]);
  });

  it("may fail the last look before the end, when no watch has anything more to say", async () => {
    const world = await openFastWorld();
    await startCanary(world);
    let reads = 0;
    world.fleet.sandbox!.intercept(({ method, path }) =>
      method === "GET" && path.endsWith(`/deployments/${APP}`) && ++reads <= 3 ? { status: 500 } : undefined,
    );
    await world.type("abort");
    await world.ends("aborted");
    expect(reads).toBeGreaterThan(3);
  });

  it("pauses the rollout with a 403, and the rollout goes on when that is mended", async () => {
    const world = await openFastWorld();
    const mend = world.fleet.sandbox!.intercept((request) => (isWrite(request) ? { status: 403 } : undefined));
    await world.type("canary member1 --tag v2");
    await world.shows("Karmada refused a write");
    expect(world.fleetPods()).toEqual(STABLE);

    mend();
    await world.click(/Resume/);
    await world.offered(/Promote member1/);
    expect(world.fleetPods()).toEqual(CANARY);
    await expectWholeThread(world);
  });

  it("may break and expire every watch: the bot is unready meanwhile, and sees what it missed", async () => {
    const world = await openFastWorld();
    const sandbox = world.fleet.sandbox!;
    await startCanary(world);
    const mend = sandbox.intercept(({ watch }) => (watch ? { status: 503 } : undefined));
    sandbox.dropWatches();
    await expect
      .poll(() => readiness(world.bot.port))
      .toMatchObject({ status: 503, redis: "ok", karmada: expect.stringContaining("/apis/") });

    const canary = (await world.ns.list("Deployment")).find(({ metadata }) => metadata.name !== APP);
    await world.ns.remove("Deployment", canary.metadata.name);
    sandbox.dropWatches({ expire: true });
    mend();
    await world.shows("Someone removed the canary workload");
    expect(await readiness(world.bot.port)).toMatchObject({ status: 200, karmada: "ok" });
  });

  it("may leave one replica's watches silent: that one plans nothing from its old view", async () => {
    const world = await openFastWorld();
    world.fleet.sandbox!.silenceWatches();
    const sighted = await world.runBot("worker");
    await startCanary(world);
    await sighted.stop();

    await world.type("abort");
    await world.ends("aborted");
    expect((await world.audit()).map(({ text }) => text).join()).not.toMatch(/is down to|Someone removed/);
  });

  it("hears nothing but the watches from a rollout that waits for a click", async () => {
    const world = await openFastWorld();
    const { requests } = world.fleet.sandbox!;
    await startCanary(world);
    await expectWholeThread(world);
    await expect
      .poll(() => world.redis.zscore("rollout-bot:due", APP).then(Number))
      .toBeGreaterThan(Date.now() + 3_600_000);
    const before = requests.length;

    // A new worker looks at every app once, so even a look costs no request. It lists what it watches.
    await world.runBot("worker");
    await world.ask("status");
    await expect.poll(world.isReconciling).toBe(false);
    expect(requests.slice(before).filter(({ path }) => /\/(namespaces|proxy)\//.test(path))).toEqual([]);
  });
});

describe("a watch", () => {
  async function openMirror() {
    const world = await openFastWorld({ noBot: true });
    const client = new KarmadaClient(world.fleet.kubeconfig);
    const transform = ({ metadata }: any) => ({ group: "", key: metadata.name, value: metadata.labels.seen });
    const source = { path: pathOf("Deployment"), transform, onChange() {} };
    const informer = new Informer(client, source, pino({ level: "silent" }));
    const stop = new AbortController();
    onTestFinished(() => (stop.abort(), client.close()));
    const run = () => new Promise((live) => void informer.run(stop.signal, live));
    const label = (seen: string) => world.ns.patch("Deployment", APP, { metadata: { labels: { seen } } });
    return { sandbox: world.fleet.sandbox!, world, informer, run, label };
  }

  it("begins with every page of a long list", async () => {
    const { informer, run, world } = await openMirror();
    const [deployment] = probeApp({ replicas: 0 }) as any[];
    const names = Array.from({ length: 450 }, (_, index) => `many-${index}`);
    await world.ns.apply(names.map((name) => ({ ...deployment, metadata: { name, labels: { seen: name } } })));
    await run();
    expect(informer.values("")).toEqual(expect.arrayContaining(names));
  });

  it("that outlasts the server's own timeout in silence is replaced", async () => {
    const { sandbox, informer, run, label } = await openMirror();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    await run();
    sandbox.silenceWatches();
    await label("late");
    expect(informer.get("", APP)).toBeUndefined();

    vi.advanceTimersByTime(30_000);
    await expect.poll(() => informer.get("", APP)).toBe("late");
  });

  it("that another replica's is ahead of lists again, even if that version never comes", async () => {
    const { sandbox, informer, run, label } = await openMirror();
    await run();
    sandbox.silenceWatches();
    await label("late");
    expect(informer.reaches(1e9)).toBe(false);
    await expect.poll(() => informer.reaches(1e9)).toBe(true);
    expect(informer.get("", APP)).toBe("late");
  });
});
