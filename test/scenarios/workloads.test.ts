// StatefulSets and DaemonSets, judged by the pods that the members run.
import { describe, expect } from "vitest";
import { abortStuckPod, rollUndoAndFinalize, splitAndFinalize } from "../workloads/stories.js";
import { scenario, openWorkload } from "../workloads/world.js";

scenario(
  ["DaemonSet", "StatefulSet"],
  "is rolled in one cluster, undone, rolled again, and finalized without a restart",
  async (kind) => rollUndoAndFinalize(await openWorkload(kind)),
);

scenario(["StatefulSet"], "runs a canary and a wave with no copy, and is finalized from there", async (kind) =>
  splitAndFinalize(await openWorkload(kind)),
);

describe("a pod that cannot start", () => {
  scenario(["StatefulSet"], "has it deleted on abort, on record", async (kind) =>
    abortStuckPod(await openWorkload(kind)),
  );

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
