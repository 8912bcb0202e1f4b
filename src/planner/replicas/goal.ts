// How a cluster's target divides between its stable and its canary workload.
import type { ActiveCluster, PlanContext } from "../context.js";
import { carriesDependencies } from "../model/rollout.js";
import { isAllNew, isOnTop, newPods } from "../model/targets.js";
import { isRidOfCanary, isRolling, isSent, type WorkloadState } from "./desired.js";

export interface Workloads extends ActiveCluster {
  stable: WorkloadState;
  canary: WorkloadState;
}

export interface Split {
  stableRevision: number;
  canaryRevision: number;
  /** The stable workload gets the rest. */
  canaryPods: number;
}

export function splitFor(
  { rollout, fleet }: PlanContext,
  { cluster, spec: { target }, stable, canary }: Workloads,
): Split {
  const revision = rollout.spec.releases.length;
  const split = (stableRevision: number, canaryPods: number): Split => {
    // One that is stuck in mid-roll holds the surge that the stable one needs. That one's revision gets it moving.
    const draining = isRolling(canary) ? stableRevision : canary.desired.revision;
    return { stableRevision, canaryRevision: canaryPods > 0 ? revision : draining, canaryPods };
  };
  if (isOnTop(target, cluster, fleet.clusters)) return split(0, 0);
  if (!isAllNew(target, cluster, fleet.clusters)) return split(0, newPods(target, cluster, fleet.clusters));
  if (cluster.autoscaled) return split(revision, 0);
  // The canary workload keeps its pods while the stable one rolls the rest in place, which starts fewer pods.
  const handsBack = target.kind === "promoted" && stable.desired.revision === revision && !isRolling(stable);
  return split(revision, handsBack || canary.desired.extra ? 0 : Math.min(canary.desired.replicas, cluster.size));
}

/** Those on top of the split. A canary stays until the stable workload that takes its place is ready. */
export function extraPods(
  { fleet }: PlanContext,
  { cluster, spec: { target }, stable, canary }: Workloads,
  { stableRevision }: Split,
): number {
  if (isOnTop(target, cluster, fleet.clusters)) return newPods(target, cluster, fleet.clusters);
  const isTakingOver = stableRevision > 0 && !(stable.settled && stable.desired.revision === stableRevision);
  return isTakingOver && canary.desired.extra ? canary.desired.replicas : 0;
}

/** With `replaces`, the pods that an earlier release has go to the current one, and no others. */
export function withoutProgress(goal: Split, { stable, canary }: Workloads, replaces: boolean): Split {
  const canaryPods = canary.desired.extra ? 0 : Math.min(goal.canaryPods, canary.desired.replicas);
  const stableMoves = goal.stableRevision === 0 || (replaces && stable.desired.revision > 0);
  return {
    stableRevision: stableMoves ? goal.stableRevision : stable.desired.revision,
    canaryRevision: replaces && canaryPods > 0 ? goal.canaryRevision : canary.desired.revision,
    canaryPods,
  };
}

/** The canary workload keeps new dependencies in a cluster, until the template names them or no pod does. */
export function keepsDependencies({ rollout, fleet }: PlanContext, { spec, stable }: Workloads): boolean {
  if (!carriesDependencies(rollout)) return false;
  if (rollout.spec.outcome?.kind === "finalized") return !fleet.dependenciesHandedOver;
  return spec.target.kind !== "stable" || stable.desired.revision > 0 || isRolling(stable);
}

/** Every pod that the split calls for is there and available, and no other. */
export function isReached(
  context: PlanContext,
  workloads: Workloads,
  goal: Split,
  extra: number,
  keeps: boolean,
): boolean {
  const { cluster, spec, status, stable, canary } = workloads;
  // A fix is not held up by stable pods that were broken before it came.
  const broken = spec.target.kind === "wave" && goal.stableRevision === 0 ? (status.brokenBefore ?? 0) : 0;
  const isUntouched = !isSent(stable) && goal.stableRevision === 0 && goal.canaryPods === 0;
  const isStableDone =
    (stable.settled || (broken > 0 && stable.arrived && stable.ready >= stable.desired.replicas - broken)) &&
    stable.desired.revision === goal.stableRevision &&
    stable.desired.replicas === cluster.size - goal.canaryPods;
  if (!isStableDone && !isUntouched) return false;
  if (goal.canaryPods + extra === 0)
    return isRidOfCanary(context.rollout, status) || (keeps && canary.maxReplicas === 0);
  return isCanaryReady(context, canary, goal, extra);
}

/** Every new pod of a wave is available, and all that is left to do is to remove old ones. */
export function areNewPodsReady(context: PlanContext, { cluster, stable, canary }: Workloads, goal: Split): boolean {
  return (
    goal.canaryPods > 0 &&
    goal.stableRevision === 0 &&
    stable.desired.revision === 0 &&
    !isRolling(stable) &&
    stable.ready >= cluster.size - goal.canaryPods &&
    isCanaryReady(context, canary, goal, 0)
  );
}

function isCanaryReady(context: PlanContext, canary: WorkloadState, goal: Split, extra: number): boolean {
  return (
    canary.settled &&
    canary.desired.revision === context.rollout.spec.releases.length &&
    canary.desired.replicas === goal.canaryPods + extra &&
    extra > 0 === Boolean(canary.desired.extra) &&
    !context.fleet.claimedByOtherPolicy
  );
}

export interface Progress {
  /** Every pod that the target calls for is there and available, and no other. */
  reached: boolean;
  /** The same, but for old pods that have yet to go. */
  newPodsReady?: boolean;
  /** Pods of the release that the target calls for, and that are available. */
  wanted: number;
  ready: number;
  /** The member has the new revision's spec wherever the bot has set a release. */
  delivered: boolean;
  /** Fewer pods are ready than the limits allow, and than before the release came. */
  short: boolean;
}
