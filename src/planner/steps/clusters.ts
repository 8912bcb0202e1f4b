import { deactivate } from "../actions/targets.js";
import { activeClusters, type PlanContext } from "../context.js";
import { assess } from "../health/assess.js";
import { generationIsRestored } from "../model/rollout.js";
import { statusesIn } from "../model/workloads.js";
import { reconcileCluster } from "../replicas/reconcile.js";
import { handleFailure } from "./failure.js";

export function assessClusters(context: PlanContext): void {
  for (const member of generationIsRestored(context.rollout) ? [] : activeClusters(context)) {
    const { cluster, spec, status } = member;
    const progress = reconcileCluster(context, member);
    const isBack =
      spec.target.kind === "stable" && statusesIn(status).every(({ stable, canary }) => !stable && !canary);
    if (spec.skipped !== undefined || (isBack && status.healthyAt !== undefined)) continue;
    const failure = assess(context, member, progress);
    if (failure) handleFailure(context, member, failure);
    else if (isBack && !status.failure && status.healthyAt !== undefined) deactivate(context, cluster.name);
  }
}

/** Once more, for the targets that this plan has set. */
export function reconcileClusters(context: PlanContext): void {
  const { rollout, stored } = context;
  // The fleet was observed for the release that has just been replaced.
  if (rollout.spec.releases.length !== stored.spec.releases.length) context.wakeAt = context.now;
  else if (!generationIsRestored(rollout))
    for (const member of activeClusters(context)) reconcileCluster(context, member);
}
