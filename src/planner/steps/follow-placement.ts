import { abortFor } from "../actions/abort.js";
import { hold, stop } from "../actions/pause.js";
import { deactivate } from "../actions/targets.js";
import { type PlanContext, tell, waitUntil } from "../context.js";
import type { ClusterStatus } from "../model/cluster-status.js";
import type { Reason } from "../model/reasons.js";
import { clustersIn, sequenceOf, targetOf } from "../model/rollout.js";
import { isBehind } from "../model/targets.js";
import { namesIn } from "../model/words.js";
import { workloadContexts } from "../workloads.js";
import { gatingClusters } from "./gates/health.js";

/** A canary workload that is taken back as soon as it was made may reach a member before any watch has shown it. */
const TIME_TO_APPEAR = 3000;

/** A cluster that the app leaves drops out, so that it starts from the approved revision if it comes back. */
export function followPlacement(context: PlanContext): void {
  const { rollout, fleet } = context;
  const evicted = new Set(workloadContexts(context).flatMap((own) => followWorkload(context, own)));
  const placed = new Set(namesIn(fleet.clusters));
  const clusters = clustersIn(rollout);
  for (const { name } of clusters) if (!placed.has(name)) deactivate(context, name);
  for (const { name, spec, status } of clusters) {
    if ((placed.has(name) && !evicted.has(name)) || spec.target.kind === "stable") continue;
    if (!placed.has(name)) tell(context, "decision", `${name} no longer runs the app and leaves the rollout.`);
    if (rollout.status.phase === "open" && !rollout.spec.rollbackOf && spec.skipped === undefined)
      followDeparture(context, name, status, evicted.has(name));
  }
}

/** Forgets what has gone of one workload. Returns the clusters that application failover took it from with the release. */
function followWorkload(context: PlanContext, { rollout, fleet }: PlanContext): string[] {
  const placed = new Set(namesIn(fleet.clusters));
  const isRescheduling =
    fleet.objects.canary !== undefined && fleet.objects.placement !== sequenceOf(rollout, "placement");
  const evicted: string[] = [];
  for (const { name, spec, status } of clustersIn(rollout)) {
    if (!placed.has(name)) {
      if (status.stable) context.rollout.status.leftAt = context.now;
      if (status.stable?.revision && fleet.evictions?.some((each) => each.name === name && each.unhealthy))
        evicted.push(name);
      const { workloads } = context.rollout.status.clusters[name] ?? {};
      if (workloads) workloads[rollout.workload.name] = { since: status.since };
    } else if (status.canary?.leaving) {
      const isAbsent = !fleet.canaries[name] && !fleet.canaryBinding?.clusters.includes(name) && !isRescheduling;
      const isUnseen = !status.canary.pods && sequenceOf(rollout, "canary") > 0;
      const isGone = isAbsent && (!isUnseen || waitUntil(context, status.canary.sentAt + TIME_TO_APPEAR));
      if (isGone || (spec.skipped !== undefined && rollout.spec.outcome)) status.canary = undefined;
    }
  }
  return evicted;
}

/** A cluster that takes its verdict on the release away with it must not open the way for the next. */
function followDeparture(context: PlanContext, name: string, { healthyAt }: ClusterStatus, wasEvicted: boolean): void {
  const { rollout, fleet, rules } = context;
  if (wasEvicted) {
    const reason: Reason = { code: "ClusterFailed", clusters: [name], cause: { code: "EvictedByFailover" } };
    rollout.status.cause = reason;
    if (rules.onFailure === "rollback") return abortFor(context, reason, "Rolling back.");
    return hold(context, reason, "Paused: resume or abort.");
  }
  const isUnproven = healthyAt === undefined || gatingClusters(context).length === 0;
  const wouldSpread = rollout.spec.queue.some(({ clusters, to }) =>
    fleet.clusters.some((other) => clusters.includes(other.name) && isBehind(targetOf(rollout, other.name), to)),
  );
  if (isUnproven && wouldSpread && !rollout.spec.paused)
    stop(context, { code: "ClusterLeftUnproven", clusters: [name] });
}
