import { describe, expect, it } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { autoscalerOf, countsWritten } from "../support/autoscalers.js";
import { APP } from "../support/fleet-objects.js";
import { probeApp } from "../support/probe-app.js";
import type { World } from "../support/world.js";

const refuseWatches = ({ fleet }: World) =>
  fleet.sandbox!.intercept(({ path }) =>
    /^\/apis\/autoscaling[^/]*\/\w+\/\w+$/.test(path) ? { status: 403 } : undefined,
  );

describe("a wave under an autoscaler", () => {
  it.each(["HorizontalPodAutoscaler", "FederatedHPA"] as const)(
    "is planned on top of the pods of a %s",
    async (kind) => {
      const world = await openFastWorld({ objects: [...probeApp({ replicas: 18 }), autoscalerOf(kind)] });
      const plan = await world.ask("plan wave member1 10,25,50,100 --tag v2");
      expect(plan.match(/\d+ new, \d+ old/g)).toEqual(["1 new, 6 old", "2 new, 6 old", "6 new, 6 old", "6 new, 0 old"]);
      expect(plan.match(/come on top of an autoscaler's/g)).toHaveLength(3);
      expect(await world.ask("plan wave all 10 --across-fleet --tag v2")).toContain(
        "member1, member2 (1 new, 6 old), member3 (0 new, 6 old)",
      );
      expect((await world.ask("plan wave member1 25 --tag v2 --policies")).match(/kind: OverridePolicy/g)).toHaveLength(
        1,
      );
    },
  );

  it("gives the count back to one that comes in mid-wave", async () => {
    const world = await openFastWorld({ objects: probeApp({ replicas: 12 }) });
    await world.type("wave member1 50,100 --tag v2");
    await world.offered(/to 100%/);
    const witness = world.ns.witness();
    await world.ns.apply(autoscalerOf("FederatedHPA"));
    await world.shows("4 new, 4 old (autoscaled: 50% of the ready pods are new)");
    expect(witness.report().member1!.removed).toEqual([]);
  });

  it("comes on top for that workload alone, of several", async () => {
    const objects = [...probeApp(), ...probeApp({ name: "worker" }), autoscalerOf("FederatedHPA")];
    const world = await openFastWorld({ objects, config: { workloads: [`deployment/${APP}`, "deployment/worker"] } });
    await world.type("wave member1 50,100 --tag v2");
    await world.offered(/to 100%/);
    expect(world.pods("member1", ({ labels, image }) => `${labels.app} ${image.slice(-2)}`)).toEqual({
      [`${APP} v1`]: 2,
      [`${APP} v2`]: 2,
      "worker v1": 1,
      "worker v2": 1,
    });
  });

  it("is refused with a role that cannot watch it, which holds up no other wave", async () => {
    const world = await openFastWorld({ objects: [...probeApp(), autoscalerOf("FederatedHPA")], noBot: true });
    refuseWatches(world);
    await world.runBot();
    expect(await world.ask("wave all --tag v2")).toMatch(/FederatedHPA `auto` owns.*cannot watch autoscalers/);
    await world.ns.remove("FederatedHPA", "auto");
    await world.type("wave member1 50,100 --tag v2");
    await world.offered(/to 100%/);
    expect(world.pods("member1")).toEqual({ v1: 1, v2: 1 });
  });

  it("goes on, and is aborted, by a replica that cannot watch it", async () => {
    const world = await openFastWorld({ objects: [...probeApp(), autoscalerOf("FederatedHPA")] });
    const written = await countsWritten(world);
    await world.type("wave member1 25,50,100 --tag v2");
    await world.offered(/to 50%/);
    await world.bot.stop();
    refuseWatches(world);
    await world.runBot();
    await world.click(/to 50%/);
    await world.click(/to 100%/);
    await expect.poll(() => world.pods("member1")).toEqual({ v2: 2 });
    await world.type("abort");
    await world.ends("aborted");
    expect(written()).toEqual([]);
  });
});
