// A guard, steps, several workloads, a ConfigMap, a migration and a route in one rollout.
import { expect, it, onTestFinished } from "vitest";
import { openFastWorld, startProcess } from "../faults/support.js";
import { jobFile } from "../support/before.js";
import { everywhere, notice } from "../support/guard.js";
import { startLoad } from "../support/load.js";
import { end } from "../support/programs.js";
import { GATEWAY_API, routeFor } from "../support/routed-app.js";
import { at, shop, watchReads, WEB_AND_WORKER, type Shop } from "../support/shop.js";
import { DEPLOYER } from "../support/world.js";
import { runJobs } from "../workloads/jobs.js";
import { expectShare } from "./routed.js";

function routedShop(given: Shop) {
  const objects = shop({ ...given, secret: "keys" });
  objects[0].spec.resourceSelectors.push({ apiVersion: GATEWAY_API, kind: "HTTPRoute", name: "web" });
  return objects;
}

it("fails no request and starts nothing twice, with the bot killed in mid-step", async () => {
  const config = {
    ...WEB_AND_WORKER,
    guard: true,
    route: "web",
    before: [{ name: "migrate", job: "migrate.yaml" }],
    steps: ["canary member1 --weight 10", "finalize --wait 0"],
  };
  const files = { "migrate.yaml": jobFile("migrate", {}, "registry.example/shop/app") };
  const world = await openFastWorld({ objects: routedShop({}), config, files, noBot: true });
  await world.ns.apply(routeFor(world.ns.name, [{ backendRefs: [{ name: "web", port: 80 }] }]));
  const migrations = await runJobs(world, "Job", () => "Complete");
  let bot = await startProcess(world.env);
  async function killWhen(state: RegExp) {
    await world.shows(state);
    await end(bot.child);
    bot = await startProcess(world.env);
  }
  await notice(world, /is guarded/);
  const reads = await watchReads(world);
  const load = startLoad("member1", world.ns.name);
  onTestFinished(() => load.stop());
  await expect.poll(() => load.replies.at(-1)?.status).toBe(200);
  load.replies.length = 0;

  await world.ns.apply(routedShop({ tag: "v2", mode: "wild" }));
  await world.slack.click(
    DEPLOYER,
    await notice(world, /holds a new revision[^]*\(web, worker\) `.*v1` → `.*v2`/),
    /Start/,
  );
  await killWhen(/starting canary/);
  await world.offered(/Finalize/);
  await expectShare(load, "v2", 10);
  expect(reads.running()[0]).toEqual({ ...at("v1 calm"), "web v2 wild": 1, "worker v2 wild": 1 });

  await world.click(/Finalize/);
  await killWhen(/finalizing/);
  await world.ends("finalized");
  expect(reads.running()).toEqual(everywhere(at("v2 wild")));
  expect([load.failed(), migrations.length]).toEqual([[], 1]);
  // The write of the release replaced the Secret, and so took its finalizer off.
  expect((await world.ns.get("Secret", "keys")).metadata.finalizers).toHaveLength(1);
  reads.expectSound();
}, 400_000);
