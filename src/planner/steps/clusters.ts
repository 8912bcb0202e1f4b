import { deactivate } from "../actions/targets.js";
import { type ActiveCluster, activeClusters, type PlanContext, tell } from "../context.js";
import { assess, isUnproven } from "../health/assess.js";
import { explain } from "../model/reasons.js";
import { generationIsRestored } from "../model/rollout.js";
import { statusesIn } from "../model/workloads.js";
import { reconcileCluster } from "../replicas/reconcile.js";
import { handleFailure } from "./failure.js";

export function assessClusters(context: PlanContext): void {
  for (const member of generationIsRestored(context.rollout) ? [] : activeClusters(context)) {
    const { cluster, spec, status } = member;
    const progress = reconcileCluster(context, member);
    skipUnprovenUndo(context, member);
    const isBack =
      spec.target.kind === "stable" && statusesIn(status).every(({ stable, canary }) => !stable && !canary);
    if (spec.skipped !== undefined || (isBack && status.healthyAt !== undefined)) continue;
    const failure = assess(context, member, progress);
    if (failure) handleFailure(context, member, failure);
    else if (isBack && !status.failure && status.healthyAt !== undefined) deactivate(context, cluster.name);
  }
}

/** An abort waits for no proof that cannot come. A skip takes canary pods at once, so they go within the limits first. */
function skipUnprovenUndo(context: PlanContext, member: ActiveCluster): void {
  const { cluster, spec, status } = member;
  if (context.rollout.spec.outcome?.kind !== "aborted" || spec.skipped !== undefined || !isUnproven(member)) return;
  if (statusesIn(status).some(({ canary }) => canary?.replicas)) return;
  spec.skipped = "its undo cannot be proven";
  tell(context, "alert", `${cluster.name} gets the old version, but is skipped: ${explain({ code: "Unproven" })}.`);
}

/** Once more, for the targets that this plan has set. */
export function reconcileClusters(context: PlanContext): void {
  const { rollout, stored } = context;
  // The fleet was observed for the release that has just been replaced.
  if (rollout.spec.releases.length !== stored.spec.releases.length) context.wakeAt = context.now;
  else if (!generationIsRestored(rollout))
    for (const member of activeClusters(context)) reconcileCluster(context, member);
}
