// Judged by the requests that real gateways answer, at 100 a second.
import { expect, it } from "vitest";
import { runCli, startProcess } from "../faults/support.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { end } from "../support/programs.js";
import { GATEWAY_API, routedApp, routeFor } from "../support/routed-app.js";
import { DEPLOYER } from "../support/world.js";
import { expectGuarded, imageOf, offerOf } from "./guarded.js";
import { CLUSTERS, expectShare, openRouted, tagsOf } from "./routed.js";

const LONG = 600_000;

it(
  "meets each weight of a wave, and fails no request up to finalize, with the bot killed in each step",
  { timeout: LONG },
  async () => {
    const world = await openRouted({ noBot: true });
    let bot = await startProcess(world.env);
    async function killWhen(state: RegExp) {
      await world.shows(state);
      await end(bot.child);
      bot = await startProcess(world.env);
    }
    const [first, second] = await Promise.all([world.load("member1"), world.load("member2", { perSecond: 20 })]);
    const witness = world.ns.witness();

    await world.type("wave member1 1,10,50,90,100 --tag v2");
    for (const [weight, next] of [
      [1, /to 10%/],
      [10, /to 50%/],
      [50, /to 90%/],
      [90, /to 100%/],
      [100, /Promote member2/],
    ] as const) {
      await killWhen(new RegExp(`shifting to ${weight}%`));
      await world.offered(next);
      await expectShare(first, "v2", weight);
      await world.shows(new RegExp(`member1.* ${weight}% of requests · ${Math.ceil(weight / 25)} new, 4 old`));
      if (weight < 100) await world.click(next);
    }
    expect(tagsOf(second)).toEqual(["v1"]);
    expect(await world.ask("status")).toMatch(/100% of requests: member1/);

    const switched = Date.now();
    await world.type("finalize --wait 0");
    await killWhen(/finalizing/);
    await world.ends("finalized");
    await expectShare(first, "v2", 100);
    expect(first.replies.filter(({ sentAt, tag }) => sentAt > switched && tag !== "v2")).toEqual([]);
    expect([first.failed(), second.failed()]).toEqual([[], []]);
    expect(witness.report().member1!.fewestReady).toBe(4);
    expect(CLUSTERS.map((member) => world.pods(member))).toEqual([{ v2: 4 }, { v2: 4 }]);
    await world.expectNoTrace();
  },
);

it(
  "fails no request when it is aborted at any step, by a failure, or from the command line",
  { timeout: LONG },
  async () => {
    const world = await openRouted();
    const load = await world.load("member1");
    const witness = world.ns.witness();
    async function expectUndone(how: "aborted" | "failed and was undone" = "aborted") {
      await world.ends(how);
      await expectShare(load, "v1", 100);
      await world.expectNoTrace();
    }
    async function start(command: string, state: RegExp) {
      const before = world.card()?.ts;
      await world.type(command);
      await expect.poll(() => world.card()?.ts).not.toBe(before);
      await world.shows(state);
    }

    const steps: [command: string, state: RegExp][] = [
      ["canary member1 --tag a", /starting canary/],
      ["canary member1 --tag b", /healthy at canary[^]*member1.* 5% of requests/],
      ["wave member1 50,100 --tag c", /member1.* no requests → 50% of requests · 2 new/],
      ["wave member1 50,100 --tag d", /healthy at 50%/],
      ["wave member1 100 --tag e", /healthy at 100%/],
    ];
    for (const [command, state] of steps) {
      await start(command, state);
      await world.type("abort");
      await expectUndone();
    }

    await start("canary member1 --weight 20 --tag f", /healthy at canary/);
    await expectShare(load, "f", 20);
    await world.bot.stop();
    const run = runCli(world.env, "abort", "--app", APP, "--namespace", world.ns.name);
    expect(await run.exited, run.output()).toBe(0);
    await world.runBot();
    await expectUndone();

    await start("canary member1 --weight 50 --tag missing", /starting canary|not ready/);
    await expectUndone("failed and was undone");
    expect(load.failed()).toEqual([]);
    expect(witness.report().member1!.started.filter(({ image }) => image.endsWith("v1"))).toEqual([]);
  },
);

it(
  "previews by a header, switches blue to green and back, and keeps the meaning of other rules",
  { timeout: LONG },
  async () => {
    const [other, otherService, otherPolicy] = probeApp({
      name: "other",
      replicas: 1,
      clusters: ["member1"],
      image: "registry.example/other:other",
    });
    const to = (name: string, weight = 1) => ({ name, port: 80, weight });
    const rules = [
      { matches: [{ path: { type: "PathPrefix", value: "/other" } }], backendRefs: [to("other")] },
      { matches: [{ path: { type: "PathPrefix", value: "/both" } }], backendRefs: [to(APP, 3), to("other")] },
      { backendRefs: [to(APP)] },
    ];
    const world = await openRouted({ objects: [otherPolicy, other, otherService], rules });
    const headers = { "x-canary": "1" };
    const [plain, marked, foreign, both] = await Promise.all([
      world.load("member1"),
      world.load("member1", { headers }),
      world.load("member1", { headers, path: "/other", perSecond: 20 }),
      world.load("member1", { path: "/both" }),
    ]);

    await world.type("canary member1 --header X-Canary=1 --tag v2");
    await world.shows(/healthy at canary[^]*member1.* requests with x-canary=1 · 1 new, 4 old/);
    await expectShare(marked, "v2", 100);
    await world.type("bluegreen member1 --header x-canary=1");
    await world.shows(/healthy at preview[^]*member1.* 4 new, 4 old/);
    expect(tagsOf(plain)).toEqual(["v1"]);

    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    await Promise.all([expectShare(plain, "v2", 100), expectShare(both, "v2", 75), expectShare(both, "other", 25)]);
    expect(world.pods("member1")).toEqual({ v1: 4, v2: 4, other: 1 });

    await world.type("abort");
    await world.ends("aborted");
    await Promise.all([expectShare(plain, "v1", 100), expectShare(marked, "v1", 100)]);
    expect(tagsOf(foreign)).toEqual(["other"]);
    expect([plain, marked, foreign, both].flatMap((load) => load.failed())).toEqual([]);
    await world.expectNoTrace();
  },
);

it(
  "takes a guarded app through an abort and through its steps, and pauses for an edit of the route",
  { timeout: LONG },
  async () => {
    const steps = ["canary member1 --weight 10", "bluegreen member2 --wait 0", "wave all 50,100 --wait 0", "finalize"];
    const world = await openRouted({ config: { guard: true, steps } });
    await expectGuarded(world);
    const loads = await Promise.all(CLUSTERS.map((member) => world.load(member)));
    async function startCanary(tag: string) {
      await world.ns.apply(routedApp({ clusters: CLUSTERS, maxSurge: 2, image: imageOf(tag) }));
      await offerOf(world, tag);
      await world.type("start");
      await world.offered(/preview in member2/);
      await expectShare(loads[0]!, tag, 10);
    }
    await startCanary("rejected");
    await world.type("abort");
    await world.ends("aborted");
    await expectShare(loads[0]!, "v1", 100);
    await startCanary("v2");

    const route = routeFor(world.ns.name);
    route.spec.rules.unshift({
      matches: [{ path: { type: "PathPrefix", value: "/new" } }],
      backendRefs: [{ name: APP, port: 80 }],
    });
    await world.ns.apply(route);
    await world.shows(/Someone else changed HTTPRoute `web`/);
    await expect.poll(async () => (await world.inMember("member1", "HTTPRoute", "web")).spec.rules).toHaveLength(2);
    await world.click(/Resume/);
    await world.offered(/preview in member2/);
    await expectShare(loads[0]!, "v2", 10);

    await world.click(/preview in member2/);
    await world.ends("finalized");
    for (const load of loads) await expectShare(load, "v2", 100);
    expect(loads.flatMap((load) => load.failed())).toEqual([]);
    await world.expectNoTrace();
  },
);

it(
  "keeps the stable pods behind their Service through a hotfix and through someone else's change",
  { timeout: LONG },
  async () => {
    const world = await openRouted();
    const load = await world.load("member1");
    await world.type("canary member1 --weight 50 --tag v2");
    await world.offered(/Promote member1/);
    const question = await world.answerTo(DEPLOYER, () => world.type("canary member1 --weight 50 --tag v3"));
    await world.slack.click(DEPLOYER, question, /Replace/);
    await expect.poll(() => world.pods("member1")).toEqual({ v1: 4, v3: 2 });
    await world.offered(/Promote member1/);

    await world.ns.apply(routedApp({ clusters: CLUSTERS, maxSurge: 2, image: imageOf("theirs") }));
    await world.shows(/Someone else changed the pod template/);
    await expect.poll(() => world.pods("member2")).toEqual({ theirs: 4 });
    await Promise.all([expectShare(load, "v1", 50), expectShare(load, "v3", 50)]);
    await world.type("abort");
    await world.ends("aborted");
    expect(world.pods("member1")).toEqual({ theirs: 4 });
    expect(load.failed()).toEqual([]);
    await world.expectNoTrace();
  },
);

it("refuses by name, before any write, where a share could not be exact", async () => {
  const world = await openRouted();
  await world.load("member1", { perSecond: 1 });
  const override = (kind: string, apiVersion: string, name: string, path: string, value: unknown) => ({
    apiVersion: "policy.karmada.io/v1alpha1",
    kind: "OverridePolicy",
    metadata: { name: "local" },
    spec: {
      resourceSelectors: [{ apiVersion, kind, name }],
      overrideRules: [
        { targetCluster: { clusterNames: ["member2"] }, overriders: { plaintext: [{ operator: "add", path, value }] } },
      ],
    },
  });
  const refuses = (cause: RegExp) =>
    expect.poll(() => world.ask("plan wave all 5 --tag v2"), { interval: 700 }).toMatch(cause);

  await world.ns.apply(override("HTTPRoute", GATEWAY_API, "web", "/spec/parentRefs/0/name", "absent"));
  await refuses(/In member2, there is no Gateway `default\/absent`/);
  expect(await world.ask("canary member2 --tag v2")).toMatch(/In member2, there is no Gateway/);
  expect(await world.ask("plan wave member1 5 --tag v2")).toMatch(/Step 1: 5% of requests[^]*member1 \(1 new, 4 old\)/);
  const doctor = runCli(world.env, "doctor");
  await doctor.exited;
  expect(doctor.output()).toMatch(/In member2, there is no Gateway/);

  await world.ns.apply(override("Service", "v1", APP, "/spec/ports/0/targetPort", 9090));
  await refuses(/In member2, an edit or an override gives Service/);
  await world.ns.remove("HTTPRoute", "web");
  await refuses(/Karmada has no HTTPRoute `web`/);
  expect([world.cards(), await world.leftovers()]).toEqual([[], []]);
});
