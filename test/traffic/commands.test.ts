// On the stand-in, whose gateways report on routes and serve no request. test/lab/traffic.lab.ts judges the requests.
import { expect, it } from "vitest";
import { parseCommand } from "../../src/commands/parse/command.js";
import { commandsOf } from "../../src/commands/steps.js";
import { openFastWorld, recordWrites } from "../faults/support.js";
import { unlistedCalls } from "../install/support.js";
import { pathOf } from "../support/fleet-api.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { routedApp, routeFor } from "../support/routed-app.js";
import { LEAD, type World, type WorldOptions } from "../support/world.js";

const openRouted = ({ objects = [], config, ...options }: WorldOptions = {}) =>
  openFastWorld({
    ...options,
    objects: [...routedApp(), routeFor("shop.example"), ...objects],
    config: { route: "web", routeDelay: 0, ...config },
  });

async function backendsIn({ fleet, ns }: World, member: string) {
  const { spec } = (await fleet.memberRequest(member, "GET", pathOf("HTTPRoute", ns.name, "web"))).body;
  return spec.rules[0].backendRefs.map(
    ({ name, weight = 1 }: any) => `${name === APP ? "stable" : "canary"} ${weight}`,
  );
}

it("reads a weight and a header", () => {
  expect(parseCommand("canary a --weight 1% --header X-Canary=on").options).toEqual({
    weight: 1,
    header: { name: "x-canary", value: "on" },
  });
});

it.each([
  ["canary a --weight 0", "at least 1"],
  ["canary a --weight 101", "at most 100"],
  ["canary a --weight 0.5", "a whole number"],
  ["canary a --header x-canary", "NAME=VALUE"],
  ["canary a --header authorization=abc", "cannot be a secret"],
  ["bluegreen a --weight 5", "no option `--weight`"],
])("refuses `%s`", (text, cause) => {
  expect(() => parseCommand(text)).toThrow(cause);
});

it("refuses a step that needs a route as the configuration loads", () => {
  const workload = { kind: "Deployment" };
  const app: any = { name: "a", inherited: [], steps: ["bluegreen all"], workload, workloads: [workload] };
  expect(() => commandsOf(app)).toThrow("apps.a.steps[0]: `bluegreen` divides requests, and a has no `route`");
  expect(commandsOf({ ...app, route: "web" })).toHaveLength(1);
});

it("shifts one cluster's requests by steps that come to the same pods, and hands them over at finalize", async () => {
  const world = await openRouted();
  const plan = await world.ask("plan wave member1 1,10 --tag v2 --policies");
  expect(plan).toMatch(/Step 1: 1% of requests[^]*member1 \(1 new, 4 old\)[^]*Step 2: 10% of requests[^]*weight: 99/);
  await world.type("wave member1 1,10 --tag v2");
  await world.click(/to 10%/);
  await world.shows(/healthy at 10%[^]*member1.* 10% of requests · 1 new, 4 old\n/);
  expect([await backendsIn(world, "member1"), await backendsIn(world, "member2")]).toEqual([
    ["stable 9", "canary 1"],
    ["stable 1"],
  ]);
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect([await backendsIn(world, "member1"), world.pods("member1")]).toEqual([["stable 1"], { v2: 4 }]);
  const { requests, watches } = world.fleet.sandbox!;
  const ofRoutes = [...requests, ...watches.map(({ path }) => ({ method: "WATCH", path }))].filter(({ path }) =>
    /proxy|-rollout-/.test(path),
  );
  expect(unlistedCalls(ofRoutes, ["base", "Deployment", "proxy", "route"])).toEqual([]);
});

it("divides the requests of one workload among several, and the pods of the others", async () => {
  const [worker, , policy] = probeApp({ name: "worker", replicas: 4, scheduling: "Duplicated" });
  const config = { workloads: ["deployment/worker", `deployment/${APP}`] };
  const world = await openRouted({ objects: [policy, worker], config });
  const counts = () => world.pods("member1", ({ name, image }) => `${name.split("-")[0]} ${image.split(":").at(-1)}`);
  await world.type("wave member1 50,90 --tag v2");
  await world.shows(/healthy at 50%[^]*member1.* 50% of requests/);
  expect(counts()).toEqual({ "http v1": 4, "http v2": 2, "worker v1": 2, "worker v2": 2 });
  await world.click(/to 90%/);
  await world.shows(/healthy at 90%/);
  expect(await backendsIn(world, "member1")).toEqual(["stable 1", "canary 9"]);
  await world.type("abort");
  await world.ends("aborted");
  expect(counts()).toEqual({ "http v1": 4, "worker v1": 4 });
});

it("takes the requests back when the new pods crash, and undoes the release", async () => {
  const world = await openRouted();
  await world.type("canary member1 --weight 50 --tag crash");
  await world.ends("failed and was undone");
  const writes = (await world.audit())
    .map(({ text }) => text)
    .filter((text) => /^update the (route|canary workload)'s O/.test(text));
  expect(writes.map((text) => text.split(": ")[1]).join()).toContain(
    ["member1 50% of requests", "member1 no requests", "member1 0 new"].join(),
  );
});

it("asks for approval of a canary that takes most of the requests", async () => {
  const world = await openRouted({ config: { approvers: [LEAD] } });
  expect(await world.ask("plan canary member1 --weight 50 --tag v2")).not.toMatch(/Step 1[^]*approval[^]*Step 2/);
  expect(await world.ask("plan canary member1 --weight 51 --tag v2")).toMatch(/Step 1[^]*approval[^]*Step 2/);
});

it("refuses what could not be exact before any write, and still rolls in place", async () => {
  const [other, , otherPolicy] = probeApp({ name: "other", replicas: 1, clusters: ["member3"] });
  other.spec.template.metadata.labels = other.spec.selector.matchLabels = { app: APP, role: "other" };
  const world = await openRouted({ objects: [otherPolicy, other] });
  const writes = recordWrites(world);
  expect(await world.ask("wave all 5 --tag v2")).toMatch(
    /In member3, Service `http-probe-app` also selects pod other-/,
  );
  expect(await world.ask("wave member1 5 --across-fleet --tag v2")).toMatch(/Leave out `--across-fleet`/);
  await world.fleet.memberRequest("member2", "DELETE", pathOf("Gateway", "default", "gateway"));
  expect(await world.ask("bluegreen member2 --tag v2")).toMatch(/In member2, there is no Gateway `default\/gateway`/);
  const stop = world.fleet.sandbox!.intercept(({ path }) =>
    path.includes("/endpointslices") ? { status: 403 } : undefined,
  );
  expect(await world.ask("canary member1 --tag v2")).toMatch(/In member1, the bot may not watch/);
  stop();
  expect(writes.filter((write) => !/selfsubject|gateways/.test(write))).toEqual([]);
  await world.type("rolling member2 --tag v2");
  await world.offered(/Finalize/);
});

it("refuses a route that two apps name, and a weight where there is no route", async () => {
  const objects = ["second", "third"].flatMap((name) => probeApp({ name, replicas: 1 }));
  const world = await openRouted({ objects, otherApps: { second: { route: "web" }, third: {} } });
  expect(await world.ask(`plan canary member1 --tag v2 --app ${APP}`)).toMatch(/`web` is also the route of second/);
  expect(await world.ask("canary all --weight 1 --tag v2 --app third")).toMatch(/third has no `route`/);
});
