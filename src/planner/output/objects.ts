// The objects that a rollout wants in Karmada. Their manifests follow from the record.
import type { PlanContext, Write } from "../context.js";
import type { DesiredWorkload } from "../model/cluster-status.js";
import { generationIsRestored, type Rollout } from "../model/rollout.js";
import { listOf } from "../model/words.js";
import { routeOf } from "../traffic/goal.js";
import { routeObjects } from "../traffic/objects.js";
import type { DesiredObject } from "./desired-object.js";

export const OBJECT_TITLES: Record<Write["object"], string> = {
  canary: "the canary workload",
  placement: "the canary workload's PropagationPolicy",
  canaryOverride: "the canary workload's OverridePolicy",
  stableOverride: "the workload's OverridePolicy",
  canaryService: "the canary Service",
  serviceOverride: "the Service's OverridePolicy",
  routeOverride: "the route's OverridePolicy",
  template: "the pod template",
  guard: "the revision on the guard",
};

export function desiredWorkloads({ status }: Rollout, which: "stable" | "canary"): [string, DesiredWorkload][] {
  return Object.entries(status.clusters).flatMap(([name, { [which]: desired }]): [string, DesiredWorkload][] =>
    desired && !desired.leaving ? [[name, desired]] : [],
  );
}

/** With `pick`, the scheduler chooses that many of the clusters. */
export function placementOf(rollout: Rollout): { clusters: string[]; pick?: number } {
  const [step] = rollout.spec.queue;
  if (step?.pick !== undefined) return { clusters: step.clusters, pick: step.pick };
  return { clusters: desiredWorkloads(rollout, "canary").map(([name]) => name) };
}

function generationsOf(workloads: [string, DesiredWorkload][]): string {
  return workloads.map(([name, { generation }]) => `${name}=${generation}`).join();
}

function replicasOf(workloads: [string, DesiredWorkload][]): string {
  const parts = workloads.map(
    ([name, { replicas, revision }]) => `${name} ${replicas} ${revision > 0 ? "new" : "old"}`,
  );
  return listOf(parts, 20) || "no clusters";
}

export function desiredObjects(context: PlanContext): DesiredObject[] {
  const { rollout, fleet } = context;
  const [stable, canary] = [desiredWorkloads(rollout, "stable"), desiredWorkloads(rollout, "canary")];
  const { clusters, pick } = placementOf(rollout);
  const revision = rollout.spec.releases.length;
  const isOver = rollout.status.phase === "removing" || rollout.status.phase === "closed";
  const hasCanary = clusters.length > 0 && !isOver;
  const isRestored = generationIsRestored(rollout);
  // Pods outlive a deleted PropagationPolicy, so the canary workload goes first.
  const isBound = fleet.canaryBinding !== undefined;
  // Karmada takes the Works of a terminating binding away, whatever becomes of its PropagationPolicy.
  const isGoing = fleet.canaryBinding?.terminating === true && rollout.spec.outcome?.kind === "finalized";
  const hasPods = isBound || Object.values(rollout.status.clusters).some((each) => each.canary);
  const exists = fleet.objects.canary !== undefined;
  return [
    {
      key: "placement",
      content: hasCanary ? `${revision} ${pick} ${clusters.join()}${routeOf(rollout) ? " routed" : ""}` : undefined,
      // One that names no cluster would mean all of them.
      blocked: [(exists || (hasPods && !isGoing)) && "delete", !hasCanary && "update"],
      batched: ["update"],
      describe: () => listOf(clusters, 20),
    },
    {
      key: "canaryOverride",
      content: hasCanary ? generationsOf(canary) : undefined,
      // Karmada may still be writing Works, and one without this override would start a pod.
      blocked: [(exists || hasPods) && "delete"],
      batched: ["update"],
      describe: () => replicasOf(canary),
    },
    {
      key: "canary",
      content: hasCanary && !fleet.claimedByOtherPolicy ? `${revision}` : undefined,
      // Or a broad policy of the user's would claim it.
      createAfter: ["placement", "canaryOverride"],
      blocked: [isBound && "create"],
      batched: [],
    },
    {
      key: "stableOverride",
      content: stable.length > 0 && !isOver ? `${generationsOf(stable)} ${isRestored}` : undefined,
      blocked: [!isOver && "delete"],
      batched: ["create", "update"],
      describe: () => (isRestored ? "the workload's own generation" : replicasOf(stable)),
    },
    ...routeObjects(context, hasCanary, isOver),
  ];
}
