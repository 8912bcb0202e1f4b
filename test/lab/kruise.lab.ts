// Kruise's kinds under Kruise's own manager and webhook, judged by the pods that the members run.
import { describe, expect } from "vitest";
import { Rollouts } from "../../src/store/rollouts.js";
import { APP, V2 } from "../support/fleet-objects.js";
import { started } from "../support/witness.js";
import { type Member, memberOf, SIZE } from "../workloads/controllers.js";
import { openCheck } from "../workloads/job-check.js";
import { endPods, type Outcome } from "../workloads/jobs.js";
import { hasKruise, ON_POOL, runKruise } from "../workloads/kruise.js";
import { restartInPlace } from "../workloads/kubelet.js";
import {
  abortFromCommandLine,
  abortStuckPod,
  drawInDemo,
  findByInit,
  keepsPace,
  rollUndoAndFinalize,
  splitAndFinalize,
} from "../workloads/stories.js";
import { KRUISE_KINDS, openWorkload, scenario, workloadOf } from "../workloads/world.js";

type KruiseKind = (typeof KRUISE_KINDS)[number];

const REPLACING = ["CloneSet", "AdvancedStatefulSet", "AdvancedDaemonSet"] as const;

function openInPlace(kind: KruiseKind, limits: object = {}, noKubelet = false) {
  const { template } = workloadOf("AdvancedStatefulSet", APP).spec;
  // The webhook asks for this gate, where it adds it to the other kinds itself.
  template.spec.readinessGates = [{ conditionType: "InPlaceUpdateReady" }];
  const spec = {
    CloneSet: { updateStrategy: { type: "InPlaceOnly", ...limits } },
    AdvancedStatefulSet: { template, updateStrategy: { rollingUpdate: { podUpdatePolicy: "InPlaceIfPossible" } } },
    AdvancedDaemonSet: { updateStrategy: { rollingUpdate: { rollingUpdateType: "InPlaceIfPossible", ...limits } } },
    SidecarSet: { updateStrategy: limits },
  }[kind];
  return openWorkload(kind, { spec, noKubelet });
}

const VARIANTS = [...REPLACING, ...KRUISE_KINDS.map((kind) => `${kind} in place` as const)];

async function openVariant(variant: (typeof VARIANTS)[number]) {
  const kind = variant.split(" ")[0] as KruiseKind;
  const inPlace = kind !== variant;
  return [await (inPlace ? openInPlace(kind) : openWorkload(kind)), inPlace] as const;
}

/** Reports that the pod's first container has crashed so many more times, last at that moment, and runs again. */
function restart(member: Member, pod: any, times: number, at: string) {
  const [first, ...others] = pod.status.containerStatuses;
  const lastState = { terminated: { exitCode: 1, reason: "Error", startedAt: at, finishedAt: at } };
  const restarted = { ...first, restartCount: first.restartCount + times, lastState };
  return member.report("Pod", pod, { containerStatuses: [restarted, ...others] });
}

/** Starts a canary whose check is a BroadcastJob on the added nodes. */
async function broadcast(own: object = {}, pod: object = ON_POOL) {
  // Karmada takes this for its replicas, and makes it 1 where it is missing.
  const world = await openCheck("BroadcastJob", { parallelism: SIZE, ...own }, pod);
  const member = memberOf(world, "member1");
  const running = () => world.pods("member1", undefined, ({ image }) => image.includes("smoke"));
  await world.type("canary member1 --tag v2");
  const allRun = () => expect.poll(running).toEqual({ smoke: SIZE });
  const end = async (outcome: Outcome, most?: number) =>
    endPods(member, (await member.list("BroadcastJob"))[0], outcome, most);
  return { ...world, allRun, end };
}

describe.skipIf(!hasKruise)(`Kruise${hasKruise ? "" : " (skipped: needs kruise-manager and KRUISE_CONFIG)"}`, () => {
  runKruise();

  scenario(
    VARIANTS,
    "is rolled in one cluster, undone, rolled again, and finalized without a restart",
    async (variant) => rollUndoAndFinalize(...(await openVariant(variant))),
  );

  scenario(VARIANTS, "runs a canary and a wave with no copy, and is finalized from there", async (variant) =>
    splitAndFinalize(...(await openVariant(variant))),
  );

  scenario(VARIANTS, "fails a release that cannot start, and undoes it without a person", async (variant) => {
    const [world, inPlace] = await openVariant(variant);
    const witness = world.ns.witness();

    await world.type("rolling all --tag missing --wait 0");

    expect(await world.ends("failed and was undone")).toContain("ImagePullBackOff in container main");
    expect(world.bothPods()).toEqual([{ v1: 4 }, { v1: 4 }]);
    expect(witness.report().member2!.fewestReady).toBe(4);
    if (keepsPace(world, inPlace)) expect(witness.report().member1!.fewestReady).toBe(3);
  });

  scenario(["CloneSet", "AdvancedDaemonSet", "SidecarSet"], "tells a restart in place from a crash", async (kind) => {
    const world = await openInPlace(kind, { maxUnavailable: 2 });
    const member = memberOf(world, "member1");
    const hasOldImage = ({ spec }: any) => spec.containers[0].image !== V2;
    await world.type("canary member1 --tag v2");
    await world.offered(/Promote member1/);
    await restart(member, (await member.list("Pod")).find(hasOldImage), 5, "2020-01-01T00:00:00Z");

    await world.click(/Promote member1/);
    await world.click(/Promote member2/);

    await world.offered(/Finalize/);
    expect(world.bothPods()).toEqual([{ v2: 4 }, { v2: 4 }]);
    expect(JSON.stringify(await world.audit())).not.toContain("crashed");

    await restart(member, (await member.list("Pod"))[0], 1, new Date().toISOString());
    await world.type("finalize --wait 0");
    await expect.poll(world.thread).toMatch(/container main has crashed .* so its soak starts again/);
  });

  scenario(["AdvancedStatefulSet"], "is not healthy while the kubelet has yet to restart a container", async (kind) => {
    const world = await openInPlace(kind, {}, true);
    const probed = async () => (await new Rollouts(world.redis).open(APP))?.rollout.status.clusters.member1?.probe;
    await world.type("canary member1 --tag v2");

    // Kruise counts such a pod as updated and available.
    await expect.poll(() => world.inMember("member1")).toHaveProperty("status.updatedReplicas", 1);
    await expect.poll(probed).toMatchObject({ problem: { text: `pod ${APP}-3 is not ready yet` } });
    expect((await world.audit()).map(({ text }) => text).join()).not.toContain("is healthy");

    await restartInPlace(world, "member1");
    await world.click(/Promote member1/);
    await world.offered(/Promote member2/);
    expect(world.bothPods()).toEqual([{ v2: 4 }, { v1: 4 }]);
  });

  scenario(
    ["AdvancedStatefulSet"],
    "with reserved ordinals is split only once its update is unordered",
    async (kind) => {
      const world = await openWorkload(kind, { spec: { reserveOrdinals: [1], podManagementPolicy: "Parallel" } });
      expect(await world.ask("canary member1 --tag v2")).toContain("has `reserveOrdinals`");
      await world.ns.patch(kind, APP, { spec: { updateStrategy: { rollingUpdate: { unorderedUpdate: {} } } } });
      await expect
        .poll(() => world.inMember("member1"))
        .toHaveProperty("spec.updateStrategy.rollingUpdate.unorderedUpdate");

      await world.type("canary member1 --tag v2");

      await world.offered(/Promote member1/);
      expect(world.bothPods()).toEqual([{ v1: 3, v2: 1 }, { v1: 4 }]);
    },
  );

  scenario(["AdvancedStatefulSet"], "has a pod that cannot start deleted on abort, on record", async (kind) =>
    abortStuckPod(await openWorkload(kind)),
  );

  scenario(
    ["AdvancedStatefulSet", "CloneSet"],
    "gets the user's image overrider only where Karmada knows the kind by name",
    async (kind) => {
      const overriders = { imageOverrider: [{ component: "Registry", operator: "replace", value: "mirror.example" }] };
      const image = kind === "CloneSet" ? V2 : V2.replace("registry.", "mirror.");
      const world = await openWorkload(kind, { overriders });
      const witness = world.ns.witness();

      await world.type("rolling all --tag v2 --wait 0");
      await world.click(/Finalize/);

      await world.ends("finalized");
      expect(witness.report().member1!.started.map((pod) => pod.image)).toEqual(Array(4).fill(image));
    },
  );

  scenario(KRUISE_KINDS, "is found by `init` and the demo, and undone by `rollout-bot abort`", async (kind) => {
    const world = await openWorkload(kind);
    await findByInit(world);
    await drawInDemo(world);
    await abortFromCommandLine(world);
  });

  scenario(
    ["BroadcastJob"],
    "runs on each node of the canary's cluster alone, holds it until complete, and is removed",
    async () => {
      const world = await broadcast();
      const witness = world.ns.witness();
      await world.allRun();
      await world.end("Complete", SIZE - 1);
      expect(await world.shows("smoke: the BroadcastJob is running")).not.toContain("healthy at canary");

      await world.end("Complete");

      await world.shows("smoke: the BroadcastJob completed");
      await world.offered(/Promote member1/);
      await expect.poll(world.jobs).toEqual([]);
      // One for each node, and the canary.
      expect(started(witness)).toEqual([SIZE + 1, 0, 0]);
    },
  );

  scenario(
    ["FailFast", "Continue", "Pause"],
    "a BroadcastJob that fails on one node undoes the rollout",
    async (type) => {
      const world = await broadcast({ failurePolicy: { type } });
      await world.allRun();

      await world.end("Failed", 1);

      expect(await world.ends("failed and was undone")).toMatch(
        type === "FailFast"
          ? /the BroadcastJob failed \(.*failed pod is found\)/
          : "the BroadcastJob failed on 1 of its nodes",
      );
      await expect.poll(world.jobs).toEqual([]);
      expect(world.pods("member1")).toEqual({ v1: 2 });
    },
  );

  scenario(["BroadcastJob"], "that fits no node holds the rollout, and says why", async () => {
    const world = await broadcast({}, { nodeSelector: { pool: "nowhere" } });

    expect(await world.shows("the BroadcastJob fits no node")).toContain("inconclusive");

    await world.type("abort");
    await world.ends("aborted");
    await expect.poll(world.jobs).toEqual([]);
  });
});
