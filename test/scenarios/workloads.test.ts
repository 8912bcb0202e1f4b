// Each kind of workload beside Deployment, judged by the pods that the members run.
import { describe, expect } from "vitest";
import { V2 } from "../support/fleet-objects.js";
import { started } from "../support/witness.js";
import { scenario, openWorkload } from "../workloads/world.js";

const PARTITIONED = ["StatefulSet", "CloneSet", "AdvancedStatefulSet", "AdvancedDaemonSet", "SidecarSet"] as const;

describe("rolling", () => {
  scenario(
    ["DaemonSet", ...PARTITIONED],
    "is rolled in one cluster, undone, rolled again, and finalized without a restart",
    async (kind) => {
      const world = await openWorkload(kind);
      const { size } = world;
      const [template, inMember] = [await world.template(), await world.inMember("member1")];
      const witness = world.ns.witness();

      await world.type("rolling member1 --tag v2");
      await world.offered(/Promote member2/);
      expect(world.bothPods()).toEqual([{ v2: size }, { v1: size }]);
      await world.type("abort");
      await world.ends("aborted");
      expect(world.bothPods()).toEqual([{ v1: size }, { v1: size }]);
      expect((await world.template()).spec).toEqual(template.spec);
      expect((await world.inMember("member1")).spec).toEqual(inMember.spec);

      await world.type("rolling member1 --tag v3");
      await world.shows("v3");
      await world.offered(/Promote member2/);
      await world.type("finalize --wait 0");
      await world.ends("finalized");
      expect(world.bothPods()).toEqual([{ v3: size }, { v3: size }]);
      expect(JSON.stringify((await world.template()).spec)).toContain("http-probe:v3");
      expect(started(witness)).toEqual(kind === "SidecarSet" ? [0, 0, 0] : [3 * size, size, 0]);
      expect(witness.report().member1!.fewestReady).toBe(size - 1);
    },
  );
});

describe("a partition", () => {
  scenario(PARTITIONED, "runs a canary and a wave with no copy, and is finalized from there", async (kind) => {
    const world = await openWorkload(kind);
    const { updateStrategy } = (await world.inMember("member1")).spec;
    const witness = world.ns.witness();

    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    expect(world.bothPods()).toEqual([{ v1: 3, v2: 1 }, { v1: 4 }]);
    await world.shows("1 new, 3 old");
    expect(await world.ask("rolling member1 --tag v3")).toContain("is split by a partition in member1");

    await world.type("wave all 50,100");
    await world.offered(/to 100%/);
    expect(world.bothPods()).toEqual([
      { v1: 2, v2: 2 },
      { v1: 2, v2: 2 },
    ]);
    expect(await world.leftovers()).toEqual(kind === "SidecarSet" ? [] : [expect.stringMatching(/^zzzzzz-/)]);
    await world.type("abort member2");
    await expect.poll(world.bothPods).toEqual([{ v1: 2, v2: 2 }, { v1: 4 }]);

    await world.type("finalize --wait 0");
    await world.ends("finalized");
    expect(world.bothPods()).toEqual([{ v2: 4 }, { v2: 4 }]);
    expect((await world.inMember("member1")).spec.updateStrategy).toEqual(updateStrategy);
    expect(started(witness)).toEqual(kind === "SidecarSet" ? [0, 0, 0] : [4, 8, 0]);
    expect(witness.report().member1).toMatchObject({ fewestReady: 3, mostPods: 4 });
  });
});

describe("a pod that cannot start", () => {
  scenario(["StatefulSet", "AdvancedStatefulSet"], "has it deleted on abort, on record", async (kind) => {
    const world = await openWorkload(kind);
    const witness = world.ns.witness();

    await world.type("canary member1 --tag missing");
    await expect.poll(world.bothPods).toEqual([{ v1: 3, "missing unready": 1 }, { v1: 4 }]);
    await world.type("abort");

    await world.ends("aborted");
    expect(world.bothPods()).toEqual([{ v1: 4 }, { v1: 4 }]);
    expect(started(witness)).toEqual([2, 0, 0]);
    const deletions = (await world.audit()).filter(({ text }) => text.startsWith("delete pod"));
    expect(deletions.map(({ text }) => text.split(":")[0])).toEqual([`delete pod ${world.name}-3 in member1`]);
  });

  scenario(["StatefulSet"], "fails the rollout, which undoes itself without a person", async (kind) => {
    const world = await openWorkload(kind);

    await world.type("rolling all --tag missing --wait 0 --deadline 8s");

    expect(await world.ends("failed and was undone")).toContain("ImagePullBackOff in container main");
    expect(world.bothPods()).toEqual([{ v1: 4 }, { v1: 4 }]);
  });

  scenario(["DaemonSet"], "names the cause, and replaces the pod itself on abort", async () => {
    const world = await openWorkload("DaemonSet");

    await world.type("rolling member1 --tag missing");
    await world.shows("ImagePullBackOff in container main");
    await world.type("abort");

    await world.ends("aborted");
    expect(world.bothPods()).toEqual([{ v1: 1 }, { v1: 1 }]);
    expect((await world.audit()).filter(({ text }) => text.startsWith("delete pod"))).toEqual([]);
  });
});

describe("the user's own image overrider", () => {
  const informer = { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] };
  scenario(["AdvancedStatefulSet", "CloneSet"], "gets it only where Karmada knows the kind by name", async (kind) => {
    const image = kind === "CloneSet" ? V2 : V2.replace("registry.", "mirror.");
    const world = await openWorkload(kind, { overriders: informer });
    const witness = world.ns.witness();

    await world.type("rolling all --tag v2 --wait 0");
    await world.click(/Finalize/);

    await world.ends("finalized");
    expect(witness.report().member1!.started.map((pod) => pod.image)).toEqual(Array(4).fill(image));
  });
});

scenario(["DaemonSet"], "rolls within the command's limits, and gets its own back", async () => {
  const world = await openWorkload("DaemonSet");
  const strategy = async () => (await world.inMember("member1")).spec.updateStrategy;
  const own = await strategy();

  await world.type("rolling member1 --tag v2 --surge 1 --unavailable 0");
  await world.offered(/Promote member2/);
  expect((await strategy()).rollingUpdate).toEqual({ maxSurge: 1, maxUnavailable: 0 });
  await world.type("abort");

  await world.ends("aborted");
  expect(await strategy()).toEqual(own);
});
