// No autoscaler runs here and no pod has metrics, so each test scales as its autoscaler would.
import { expect, it } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { autoscalerOf, countsWritten, RETAIN_REPLICAS, scaleInMember } from "../support/autoscalers.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import { expectShare, openRouted } from "./routed.js";

const clusters = ["member1", "member2"];

it("a wave follows each member's HPA, and ends with the sizes that they chose", async () => {
  const objects = probeApp({ replicas: 4, clusters });
  Object.assign(objects[0].metadata.labels, RETAIN_REPLICAS);
  const world = await openFastWorld({ objects: [...objects, autoscalerOf("HorizontalPodAutoscaler")] });
  const written = await countsWritten(world);
  await scaleInMember(world, "member1", 6);
  await expect.poll(() => world.ask("plan wave all 25,75,100 --tag v2")).toContain("member1 (2 new, 6 old)");

  const witness = world.ns.witness();
  await world.type("wave all 25,75,100 --tag v2");
  await world.offered(/to 75%/);
  expect(world.fleetPods()).toEqual([{ v1: 6, v2: 2 }, { v1: 2, v2: 1 }, {}]);
  expect(witness.report().member1!.removed).toEqual([]);

  await Promise.all([scaleInMember(world, "member1", 3), scaleInMember(world, "member2", 4)]);
  await expect.poll(world.fleetPods).toEqual([{ v1: 3, v2: 1 }, { v1: 4, v2: 2 }, {}]);
  await world.click(/to 75%/);
  await world.shows(/member1.*75% · 3 new, 3 old \(autoscaled: 50% of the ready pods are new\)/);

  await world.click(/to 100%/);
  await expect.poll(() => world.pods("member2").v1 ?? 0).toBeLessThan(4);
  await scaleInMember(world, "member2", 5);
  await world.type("finalize --wait 0");
  await world.ends("finalized");
  expect([world.fleetPods(), written()]).toEqual([[{ v2: 3 }, { v2: 5 }, {}], []]);
  expect(world.thread()).not.toMatch(/failed|soak starts again/);
});

it("a wave under a guard follows a FederatedHPA across a restart of the bot, and abort leaves its count", async () => {
  const objects = [...probeApp({ replicas: 4, clusters }), autoscalerOf("FederatedHPA")];
  const world = await openFastWorld({ objects, config: { guard: true } });
  const written = await countsWritten(world);
  // It scales the template, and the scheduler divides that.
  const scale = (replicas: number) => world.ns.patch("Deployment", APP, { spec: { replicas } });
  await expect.poll(async () => (await world.ns.list("OverridePolicy")).length).toBe(1);
  await world.type("wave all 25,100 --tag v2");
  await world.offered(/to 100%/);
  expect(world.fleetPods()).toEqual([{ v1: 2, v2: 1 }, { v1: 2, v2: 1 }, {}]);

  await world.bot.stop();
  await scale(12);
  await expect.poll(world.fleetPods).toEqual([{ v1: 6, v2: 1 }, { v1: 6, v2: 1 }, {}]);
  await world.runBot();
  await expect.poll(world.fleetPods).toEqual([{ v1: 6, v2: 2 }, { v1: 6, v2: 2 }, {}]);

  await world.click(/to 100%/);
  await expect.poll(() => world.pods("member1").v1 ?? 0).toBeLessThan(6);
  await scale(6);
  await world.type("abort");
  await world.ends("aborted");
  await expect.poll(world.fleetPods).toEqual([{ v1: 3 }, { v1: 3 }, {}]);
  expect([(await world.ns.get("Deployment", APP)).spec.replicas, written()]).toEqual([6, []]);
});

it.each(["HorizontalPodAutoscaler", "FederatedHPA"] as const)(
  "a routed wave keeps its weight and fails no request while a %s scales",
  async (kind) => {
    const world = await openRouted({ objects: [autoscalerOf(kind)] });
    const written = await countsWritten(world);
    const isFederated = kind === "FederatedHPA";
    if (!isFederated) await world.ns.patch("Deployment", APP, { metadata: { labels: RETAIN_REPLICAS } });
    const scale = (replicas: number) =>
      isFederated
        ? world.ns.patch("Deployment", APP, { spec: { replicas } })
        : scaleInMember(world, "member1", replicas);
    const load = await world.load("member1");

    await world.type("wave member1 75,100 --tag v2");
    await world.offered(/to 100%/);
    await scale(8);
    await world.shows("75% of requests · 6 new, 8 old");
    await world.offered(/to 100%/);
    await expectShare(load, "v2", 75);

    await world.click(/to 100%/);
    await world.shows("100% of requests · 8 new, 8 old");
    await scale(3);
    await world.shows("100% of requests · 8 new, 3 old");
    await world.type("finalize --wait 0");
    await world.ends("finalized");
    expect([world.pods("member1"), world.pods("member2")]).toEqual([{ v2: 3 }, { v2: isFederated ? 3 : 4 }]);
    expect([load.failed(), written()]).toEqual([[], []]);
  },
);
