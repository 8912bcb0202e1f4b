import { KubeConfig } from "@kubernetes/client-node";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { pathOf } from "../support/fleet-api.js";
import { APP, smallApp } from "../support/fleet-objects.js";
import { openFleet, type TestFleet } from "../support/fleet.js";

const MAPS = pathOf("ConfigMap", "default");
let fleet: TestFleet;
beforeEach(async () => void (fleet = await openFleet()));
afterEach(() => fleet.close());

const create = (name: string, labels = {}) => fleet.request("POST", MAPS, { metadata: { name, labels } });
const names = async (query = "") =>
  (await fleet.request("GET", MAPS + query)).body.items.map((item: any) => item.metadata.name);
const seen = ({ events }: { events: any[] }) =>
  events.map(({ type, object }) => `${type} ${object.metadata.name ?? object.code ?? ""}`.trim());

describe("requests", () => {
  test("need the bearer token", async () => {
    const config = new KubeConfig();
    config.loadFromFile(fleet.kubeconfig);
    expect((await fetch(`${config.getCurrentCluster()!.server}/version`)).status).toBe(401);
    expect(await fleet.request("GET", "/readyz")).toEqual({ status: 200, body: "ok" });
  });

  test.for([
    ["tier=web", ["a"]],
    ["tier", ["a", "b"]],
    ["!tier", ["c"]],
    ["tier,tier!=web", ["b"]],
    ["tier in (db,cache)", ["b"]],
  ] as const)("a list by %s gives %j", async ([selector, expected]) => {
    await Promise.all([create("a", { tier: "web" }), create("b", { tier: "db" }), create("c")]);
    expect(await names(`?labelSelector=${encodeURIComponent(selector)}`)).toEqual(expected);
  });

  test.for<[string, object]>([
    ["a label that is too long", { metadata: { labels: { a: "x".repeat(64) } } }],
    ["a new selector", { spec: { selector: { matchLabels: { app: null } } } }],
    ["pods outside the selector", { spec: { template: { metadata: { labels: { app: "other" } } } } }],
    ["no room to roll", { spec: { strategy: { rollingUpdate: { maxSurge: 0 } } } }],
    ["no template", { spec: { template: null } }],
  ])("a Deployment with %s is refused", async ([, patch]) => {
    await fleet.request("POST", pathOf("Deployment", "default"), smallApp()[1]);
    const { body } = await fleet.request("PATCH", pathOf("Deployment", "default", APP), patch);
    expect(body).toMatchObject({ kind: "Status", code: 422, reason: "Invalid" });
  });

  test("a Deployment's generation rises with its spec and annotations, not its labels", async () => {
    await fleet.request("POST", pathOf("Deployment", "default"), smallApp()[1]);
    const after = async (patch: object) =>
      (await fleet.request("PATCH", pathOf("Deployment", "default", APP), patch)).body.metadata.generation;
    expect(await after({ metadata: { labels: { a: "b" } } })).toBe(1);
    expect(await after({ metadata: { annotations: { a: "b" } } })).toBe(2);
    expect(await after({ spec: { replicas: 9 } })).toBe(3);
    expect(await after({ spec: { replicas: 9 } })).toBe(3);
  });

  test("deleting a namespace removes its contents everywhere", async () => {
    const ns = await fleet.namespace();
    await ns.apply(smallApp());
    await ns.settled();
    await ns.remove("Namespace", ns.name);
    await expect.poll(() => ns.list("Work")).toEqual([]);
    await expect.poll(() => ns.pods("member1")).toEqual([]);
    await expect(ns.apply(smallApp())).rejects.toThrow("404");
  });
});

describe("watches", () => {
  test("resume from a version, follow the selector, and end with a bookmark", async () => {
    const { resourceVersion } = (await create("before", { on: "1" })).body.metadata;
    await create("missed", { on: "1" });
    const watch = await fleet.watch(
      `${MAPS}?watch=true&resourceVersion=${resourceVersion}&labelSelector=on&allowWatchBookmarks=true&timeoutSeconds=1`,
    );
    await create("unselected");
    await fleet.request("PATCH", `${MAPS}/before`, { metadata: { labels: null } });
    await expect.poll(() => watch.open).toBe(false);
    expect(seen(watch)).toEqual(["ADDED missed", "DELETED before", "BOOKMARK"]);
  });

  test("can be dropped, and then found too old to resume", async () => {
    const path = `${MAPS}?watch=true&resourceVersion=${(await create("a")).body.metadata.resourceVersion}`;
    const dropped = await fleet.watch(path);
    fleet.sandbox!.dropWatches({ expire: true });
    await expect.poll(() => dropped.open).toBe(false);
    const resumed = await fleet.watch(path);
    await expect.poll(() => seen(resumed)).toEqual(["ERROR 410"]);
  });

  test("can go silent while a new one works", async () => {
    const silent = await fleet.watch(`${MAPS}?watch=true`);
    fleet.sandbox!.silenceWatches();
    const fresh = await fleet.watch(`${MAPS}?watch=true`);
    await create("a");
    await expect.poll(() => seen(fresh)).toEqual(["ADDED a"]);
    expect(silent).toMatchObject({ open: true, events: [] });
    expect(fleet.sandbox!.watches).toHaveLength(2);
    expect(fleet.sandbox!.requests).toEqual([{ method: "POST", path: MAPS }]);
  });
});

describe("injected faults", () => {
  test.for([
    [{ status: 429 }, 429, []],
    [{ status: 500, after: true }, 500, ["a"]],
    [{ reset: true }, "ECONNRESET", []],
    [{ reset: true, after: true }, "ECONNRESET", ["a"]],
  ] as const)("%j gives %s and leaves %j", async ([fault, outcome, left]) => {
    const stop = fleet.sandbox!.intercept(({ method }) => (method === "POST" ? fault : undefined));
    expect(
      await create("a").then(
        ({ status }) => status,
        ({ code }) => code,
      ),
    ).toBe(outcome);
    expect(await names()).toEqual(left);
    stop();
    expect((await create("b")).status).toBe(201);
  });
});

test("closing leaves no timer behind", async () => {
  const timers = () => process.getActiveResourcesInfo().filter((resource) => resource === "Timeout").length;
  const before = timers();
  const busy = await openFleet({ lagMs: 60_000 });
  await (await busy.namespace()).apply(smallApp());
  expect(timers()).toBeGreaterThan(before);
  await busy.close();
  expect(timers()).toBeLessThanOrEqual(before);
});
