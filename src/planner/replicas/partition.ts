// A workload that splits by a partition has no canary workload: the release takes its pods above that ordinal.
import type { PlanContext } from "../context.js";
import { newPods } from "../model/targets.js";
import { budgetOf, isSent, update } from "./desired.js";
import type { Progress, Workloads } from "./goal.js";

/** What leaves `pods` of `size` on the revision. */
export function partitionFor(revision: number, size: number, pods: number): { revision: number; partition?: number } {
  return { revision: pods > 0 ? revision : 0, partition: pods > 0 && pods < size ? size - pods : undefined };
}

export function reconcilePartition(context: PlanContext, workloads: Workloads): Omit<Progress, "delivered" | "short"> {
  const { cluster, spec, status, stable } = workloads;
  const { desired } = stable;
  const { paused, releases, outcome } = context.rollout.spec;
  const wanted = Math.min(cluster.size, newPods(spec.target, cluster, context.fleet.clusters));
  const goal = partitionFor(releases.length, cluster.size, wanted);
  const replaces = paused?.allowsReplacement && desired.revision > 0 && goal.partition === desired.partition;
  // Pods below a partition stay as they are, so an undo has to take the release from them first.
  const isUndoing = goal.partition !== undefined && desired.revision === 0 && Boolean(desired.rollingFrom);
  const isBlocked = isUndoing || (!cluster.dependenciesArrived && !outcome);
  if (((!paused || replaces) && !isBlocked) || goal.revision === 0)
    update(context, stable, goal, budgetOf(context.rollout, cluster));
  status.stable = isSent(stable) ? desired : undefined;
  const isThere = stable.settled && desired.revision === goal.revision && desired.partition === goal.partition;
  const ready = desired.revision > 0 ? Math.max(0, (stable.observed?.available ?? 0) - (desired.partition ?? 0)) : 0;
  return { reached: isThere || (!status.stable && wanted === 0), wanted, ready };
}
