// Where an autoscaler owns the stable workload's count, a wave's pods come on top of it, as a canary's do.
import type { PlanContext } from "../context.js";
import { budgetOf, noteScaling, update } from "./desired.js";
import type { Workloads } from "./goal.js";

/**
 * An autoscaler that comes in mid-wave finds pods that were moved to the canary workload. They stay as they are until the
 * stable one has its size again, and count as on top from then on.
 */
export function adoptMovedPods({ rollout }: PlanContext, { cluster, stable, canary }: Workloads): void {
  const minAvailable = cluster.size - budgetOf(rollout, cluster).unavailable;
  const hasItsSize = !stable.desired.pinned && stable.ready >= minAvailable;
  if (cluster.autoscaled && canary.maxReplicas > 0 && hasItsSize) canary.desired.extra = true;
}

/** A pause starts no pod, but the release's share must not grow because the stable workload has shrunk. */
export function keepShare(context: PlanContext, { cluster, spec, canary }: Workloads, extra: number): void {
  if (!cluster.autoscaled || spec.target.kind !== "wave" || extra >= canary.desired.replicas) return;
  noteScaling(context, canary, { to: extra, reason: "Target", numbers: { stable: cluster.size } });
  update(context, canary, { replicas: extra });
}
