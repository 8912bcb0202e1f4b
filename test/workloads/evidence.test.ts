// What needs the sandbox: a controller that stalls, a right that is missing, and a log of the bot's requests.
import { expect } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { unlistedCalls } from "../install/support.js";
import { APP } from "../support/fleet-objects.js";
import { KINDS, openWorkload, scenario } from "./world.js";

scenario(KINDS, "is not healthy by the status from before the release", async (kind) => {
  const world = await openWorkload(kind);
  world.stalled.add("member1");

  await world.type(`${kind === "DaemonSet" ? "rolling" : "canary"} member1 --tag v2`);

  await world.shows("its controller has yet to act on the latest change");
  expect(await world.audit()).not.toContainEqual(
    expect.objectContaining({ text: expect.stringMatching(/is healthy/) }),
  );
  expect(buttonsOf(world.card()).join()).not.toContain("Promote");
  world.stalled.clear();
  await world.offered(/Promote/);
});

scenario(["StatefulSet"], "names the pod to delete where the bot may not", async (kind) => {
  const world = await openWorkload(kind);
  world.fleet.sandbox!.intercept(({ method, path }) =>
    method === "DELETE" && path.includes("/proxy/") ? { status: 403 } : undefined,
  );
  await world.type("canary member1 --tag missing");
  await expect.poll(() => world.pods("member1")).toEqual({ v1: 3, "missing unready": 1 });

  await world.type("abort");

  await world.shows(`kubectl delete pod -n ${world.ns.name} ${APP}-3`);
  expect((await world.audit()).filter(({ text }) => text.startsWith("delete pod"))).toEqual([]);
});

scenario(["StatefulSet"], "is not split again before its undo is through", async (kind) => {
  const world = await openWorkload(kind);
  await world.type("rolling all --tag v2 --wait 0");
  await world.offered(/Finalize/);
  world.stalled.add("member1");
  await world.type("abort member1");
  await world.shows("its controller has yet to act on the latest change");

  expect(await world.ask("canary member1")).toContain("is still going back in member1");
});

scenario(["SidecarSet"], "is refused without the cluster proxy", async (kind) => {
  const world = await openWorkload(kind);
  world.fleet.sandbox!.intercept(({ path }) => (path.includes("/member2/proxy/") ? { status: 403 } : undefined));

  expect(await world.ask("canary member1 --tag v2")).toContain("does not show it to the bot in member2");
});

scenario(["SidecarSet"], "is not healthy by what a broken watch last saw", async (kind) => {
  const world = await openWorkload(kind);
  const sandbox = world.fleet.sandbox!;
  await world.type("canary member1 --tag v2");
  await world.shows("healthy at canary");

  const mend = sandbox.intercept(({ path, watch }) =>
    watch && path.includes("/proxy/") ? { status: 503 } : undefined,
  );
  sandbox.dropWatches();

  await expect.poll(() => textOf(world.card()!)).not.toContain("healthy at canary");
  mend();
  await world.shows("healthy at canary");
});

scenario(KINDS, "costs no request while it waits for a click, and none beyond its rights", async (kind) => {
  const world = await openWorkload(kind, { noBot: true });
  const { requests, watches } = world.fleet.sandbox!;
  const [requested, watched] = [requests.length, watches.length];
  await world.runBot();
  await world.type("rolling member1 --tag v2");
  await world.offered(/Promote member2/);
  const due = () => world.redis.zscore("rollout-bot:due", APP).then(Number);
  await expect.poll(due).toBeGreaterThan(Date.now() + 3_600_000);
  const idleFrom = requests.length;

  // A new worker looks at every app once. It lists what it watches.
  await world.runBot("worker");
  await world.ask("status");
  await expect.poll(world.isReconciling).toBe(false);
  const watchedPaths = new Set(watches.map(({ path }) => path));
  expect(requests.slice(idleFrom).filter(({ path }) => !watchedPaths.has(path))).toEqual([]);

  await world.type("finalize --wait 0");
  await world.shows(/: finalized\n/);
  const calls = [
    ...watches.slice(watched).map(({ path }) => ({ method: "WATCH", path })),
    ...requests.slice(requested),
  ];
  expect(unlistedCalls(calls, ["base", kind])).toEqual([]);
});
