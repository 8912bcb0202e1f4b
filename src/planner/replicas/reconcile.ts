// Turns a cluster's target into its desired workloads.
import type { ActiveCluster, PlanContext } from "../context.js";
import { brokenIn, countPods, observedRevision } from "../health/running.js";
import { byPods, newPods, sum } from "../model/targets.js";
import { reconcileTraffic } from "../traffic/reconcile.js";
import { activeWorkloads, forEachWorkload } from "../workloads.js";
import { adoptMovedPods, keepShare } from "./autoscaled.js";
import { runCanary } from "./canary.js";
import { budgetOf, isSent, track, unmanaged, update, withdraw, type WorkloadState } from "./desired.js";
import {
  extraPods,
  isReached,
  areNewPodsReady,
  keepsDependencies,
  type Progress,
  splitFor,
  withoutProgress,
  type Workloads,
} from "./goal.js";
import { reconcilePartition } from "./partition.js";
import { rollInPlace } from "./rolling.js";
import { trackStable } from "./stable.js";
import { reconcileWave } from "./wave.js";

/** A cluster has reached its target when each of its workloads has. */
export function reconcileCluster(context: PlanContext, member: ActiveCluster): Progress {
  if (!member.cluster.workloads) return reconcileWorkload(context, member);
  const placed = activeWorkloads(member);
  const reconcileOwn = (own: PlanContext): (Progress & { isForward: boolean })[] =>
    placed
      .filter(({ workload }) => workload === own.rollout.workload.name)
      .map((each) => ({ ...reconcileWorkload(own, each), isForward: each.spec.target.kind !== "stable" }));
  const all = forEachWorkload(context, reconcileOwn, [member.cluster.name]).flat();
  const forward = all.filter(({ isForward }) => isForward);
  return {
    reached: all.every(({ reached }) => reached),
    newPodsReady: all.every(({ reached, newPodsReady }) => reached || newPodsReady),
    wanted: sum(all.map(({ wanted }) => wanted)),
    ready: sum(all.map(({ ready }) => ready)),
    // A workload whose share here is no pod is sent nothing.
    delivered:
      forward.some(({ delivered }) => delivered) && forward.every(({ delivered, wanted }) => delivered || wanted === 0),
    short: all.some(({ short }) => short),
  };
}

function reconcileWorkload(context: PlanContext, member: ActiveCluster): Progress {
  const { cluster, spec, status } = member;
  const stable = trackStable(context, member);
  const desired = status.canary ?? unmanaged(cluster, 0);
  const canary = track(`${cluster.name}/canary`, desired, context.fleet.canaries[cluster.name]);
  const workloads = { cluster, spec, status, stable, canary };
  replayUserOverrides(context, workloads);
  recordPods(context, workloads);
  const [delivered, short] = [isDelivered(context, workloads), isShort(context, workloads)];
  const routed = reconcileTraffic(context, workloads);
  if (routed) return { delivered, ...routed };
  const target = byPods(spec.target);
  if (target !== spec.target) workloads.spec = { ...spec, target };
  const progress = (cluster.partitioned ? reconcilePartition : reconcileSplit)(context, workloads);
  return Object.assign(progress, { delivered, short });
}

function replayUserOverrides(context: PlanContext, { cluster, stable, canary }: Workloads): void {
  for (const workload of [stable, canary].filter(isSent))
    update(context, workload, { overrides: cluster.overrides }, budgetOf(context.rollout, cluster));
}

function recordPods({ rollout, fleet }: PlanContext, { cluster, status, stable, canary }: Workloads): void {
  // Whatever is down before the first change cannot be the release's doing.
  if (!status.stable && !status.canary) status.brokenBefore = brokenIn(cluster);
  for (const workload of [stable, canary]) {
    const { desired, observed } = workload;
    if (!observed) continue;
    desired.pods = countPods(rollout, isSent(workload) ? desired : undefined, observed, fleet.template);
    desired.unready = observed.replicas - observed.available || undefined;
  }
}

function isDelivered({ rollout }: PlanContext, { spec, stable, canary }: Workloads): boolean {
  const ofRelease = [stable, canary].filter(({ desired }) => desired.revision > 0 && !desired.leaving);
  const hasIt = ({ desired, observed }: WorkloadState): unknown =>
    observed && observedRevision(rollout, desired, observed) === rollout.spec.releases.length;
  return spec.target.kind !== "stable" && ofRelease.length > 0 && ofRelease.every(hasIt);
}

function isShort({ rollout }: PlanContext, { cluster, status, stable, canary }: Workloads): boolean {
  const available = (stable.observed?.available ?? 0) + (canary.observed?.available ?? 0);
  const minAvailable = cluster.size - budgetOf(rollout, cluster).unavailable - (status.brokenBefore ?? 0);
  return (stable.desired.revision > 0 || stable.desired.pinned) && available < minAvailable;
}

function reconcileSplit(context: PlanContext, workloads: Workloads): Omit<Progress, "delivered" | "short"> {
  const { cluster, spec, status, stable, canary } = workloads;
  const { outcome, paused } = context.rollout.spec;
  const forward = spec.target.kind !== "stable";
  const keeps = keepsDependencies(context, workloads);
  if (keeps && forward && !outcome && !isSent(canary)) runCanary(context, canary, 0);
  // A canary workload on its way out takes the dependencies with it.
  const isBlocked =
    cluster.suspended ||
    (!cluster.dependenciesArrived && !outcome) ||
    (keeps && (!cluster.dependenciesArrived || canary.desired.leaving));
  const holds = forward && Boolean(paused ?? isBlocked);
  const replaces = holds && !isBlocked && paused?.allowsReplacement === true;
  adoptMovedPods(context, workloads);
  const hasMovedPods = !canary.desired.extra && canary.maxReplicas > 0;
  const goal = splitFor(context, workloads);
  const extra = extraPods(context, workloads, goal);
  const split = holds ? withoutProgress(goal, workloads, replaces) : goal;
  const needsCanary = goal.canaryPods > 0 || keeps;

  if (spec.skipped !== undefined && outcome) {
    // Nothing will be heard from it, so it gets its last state at once.
    if (isSent(stable) || forward) rollInPlace(context, workloads, goal.stableRevision);
    withdraw(context, canary);
  } else if (cluster.autoscaled && hasMovedPods) {
    rollInPlace(context, workloads, split.stableRevision);
  } else if (split.canaryPods > 0 || hasMovedPods) {
    reconcileWave(context, workloads, split);
    if (canary.desired.replicas === 0 && !needsCanary) withdraw(context, canary);
  } else {
    rollInPlace(context, workloads, split.stableRevision);
    if (extra === 0 && !needsCanary) withdraw(context, canary);
    else if (!canary.desired.leaving && (holds ? replaces && isSent(canary) : extra > 0 || isSent(canary)))
      runCanary(context, canary, holds ? canary.desired.replicas : extra);
    if (holds) keepShare(context, workloads, extra);
  }
  status.stable = isSent(stable) ? stable.desired : undefined;
  status.canary = isSent(canary) ? canary.desired : undefined;
  return {
    reached: isReached(context, workloads, goal, extra, keeps),
    newPodsReady: areNewPodsReady(context, workloads, goal),
    wanted: newPods(spec.target, cluster, context.fleet.clusters),
    ready: (canary.observed?.available ?? 0) + (stable.desired.revision > 0 ? (stable.observed?.available ?? 0) : 0),
  };
}
