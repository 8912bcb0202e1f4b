// Moves pods between the stable and the canary workload of one cluster, up before down, in either direction.
//
// With 6 pods, maxSurge 1 and maxUnavailable 0, so that minAvailable is 6 and maxReplicas 7, a wave to 2 goes:
//   stable 6, canary 1  MaxReplicas: only 7 - 6 fit
//   stable 5, canary 1  MinAvailable: one new pod is ready, so 6 - 1 old ones have to stay
//   stable 5, canary 2  Target, once the old pod is gone
//   stable 4, canary 2  Target, once both new pods are ready
import { type PlanContext, type Scaling, waitUntil } from "../context.js";
import { resolveAmount } from "../model/amounts.js";
import { type Budget, budgetOf, isRolling, noteScaling, update, type WorkloadState } from "./desired.js";
import type { Split, Workloads } from "./goal.js";

const TIME_TO_START = 10_000;

interface Wave extends Workloads {
  goal: Split;
  /** For both workloads together. */
  minAvailable: number;
  maxReplicas: number;
  /** The stable workload covers for every pod that the other lacks, which brings old pods back when new ones fail. */
  stablePods: number;
}

export function reconcileWave(context: PlanContext, workloads: Workloads, goal: Split): void {
  const { cluster, canary } = workloads;
  const { surge, unavailable } = budgetOf(context.rollout, cluster);
  const minAvailable = cluster.size - unavailable;
  const stablePods = Math.max(cluster.size - goal.canaryPods, minAvailable - canary.ready);
  const wave = { ...workloads, goal, minAvailable, maxReplicas: cluster.size + surge, stablePods };
  canary.desired.extra = undefined;
  for (const step of [scaleStable, scaleCanary, rollCanary, rollStable, dropStableLimits]) step(context, wave);
}

function hasReplacedRelease({ stable, goal }: Wave): boolean {
  return stable.desired.revision !== 0 && stable.desired.revision !== goal.stableRevision;
}

function scaleStable(context: PlanContext, wave: Wave): void {
  const { cluster, stable, canary, goal, stablePods } = wave;
  const reason = stablePods > cluster.size - goal.canaryPods ? "MinAvailable" : "Target";
  const replicas = decideReplicas(context, wave, stable, [stablePods, reason], !hasReplacedRelease(wave));
  context.urgent ||= replicas > stable.desired.replicas && stable.desired.revision === 0;
  // While the canary workload has pods, a scale-up that reached the stable one unasked would come on top of them.
  setReplicas(
    context,
    stable,
    replicas,
    replicas !== cluster.size || (stable.desired.pinned && canary.maxReplicas > 0),
  );
}

function scaleCanary(context: PlanContext, wave: Wave): void {
  const { stable, canary, goal, stablePods } = wave;
  // After a scale-down, old pods go before new ones.
  const oldPodsLeaving = goal.canaryPods > 0 && stable.desired.revision === 0 && stable.maxReplicas > stablePods;
  const needed = oldPodsLeaving ? canary.ready : Math.min(canary.ready, wave.minAvailable - stable.ready);
  const fitting = Math.max(0, Math.min(goal.canaryPods, wave.maxReplicas - stablePods));
  const wanted: Wanted =
    needed > fitting
      ? [needed, oldPodsLeaving ? "OldPodsFirst" : "MinAvailable"]
      : [fitting, fitting < goal.canaryPods ? "MaxReplicas" : "Target"];
  if (canary.maxReplicas === 0 && wanted[0] > 0) update(context, canary, { revision: goal.canaryRevision });
  const mayGrow = canary.desired.revision === goal.canaryRevision;
  if (!canary.desired.leaving)
    setReplicas(context, canary, decideReplicas(context, wave, canary, wanted, mayGrow), true);
}

function rollCanary(context: PlanContext, wave: Wave): void {
  if (wave.canary.desired.replicas > 0) roll(context, wave, wave.canary, wave.goal.canaryRevision);
}

/** Kubernetes counts its surge from the replicas that it has asked for, so a new pod can come before an old one has gone. */
function hasRoomBesideLeavingPods({ stable, canary, maxReplicas }: Wave): boolean {
  const { replicas } = stable.desired;
  return (
    isRolling(stable) ||
    stable.maxReplicas <= replicas ||
    stable.maxReplicas + replicas + canary.maxReplicas <= maxReplicas
  );
}

/** A template change that overtakes a scale-up starts old pods, so the way forward waits for both workloads. */
function rollStable(context: PlanContext, wave: Wave): void {
  const { cluster, stable, canary, goal } = wave;
  const areInPlace = canary.ready >= goal.canaryPods && stable.desired.minAvailable >= cluster.size - goal.canaryPods;
  const mayRoll = areInPlace && hasRoomBesideLeavingPods(wave);
  roll(context, wave, stable, mayRoll || hasReplacedRelease(wave) ? goal.stableRevision : stable.desired.revision);
}

/** Someone else's change must not roll by limits that were this workload's share of one roll. */
function dropStableLimits(context: PlanContext, { cluster, stable }: Wave): void {
  const { limits, unwritten } = stable.desired;
  const allowed = budgetOf(context.rollout, cluster);
  const isWider = (key: keyof Budget): boolean => resolveAmount(limits?.[key] ?? 0, cluster.size) > allowed[key];
  // Those within the cluster's own can wait for its next change, which saves a round trip.
  if (!isRolling(stable) && (unwritten || isWider("surge") || isWider("unavailable")))
    update(context, stable, { limits: undefined });
}

type Wanted = [replicas: number, reason: Scaling["reason"]];

/**
 * Shrinks at once, and grows only into the budget that is left. In mid-roll Kubernetes would start old pods, or cut old
 * and new ones in proportion, ready or not. So a roll ends first, unless no ready pod of it is needed.
 */
function decideReplicas(
  context: PlanContext,
  wave: Wave,
  workload: WorkloadState,
  want: Wanted,
  mayGrow: boolean,
): number {
  const { minAvailable, maxReplicas } = wave;
  const [wanted, why] = want;
  const { replicas } = workload.desired;
  const other = workload === wave.stable ? wave.canary : wave.stable;
  const isNeeded = isRolling(workload) && other.ready < minAvailable && (workload.observed?.available ?? 0) > 0;
  const fitting = mayGrow && !isRolling(workload) ? maxReplicas - other.maxReplicas : 0;
  const to = isNeeded ? replicas : Math.min(wanted, Math.max(replicas, fitting));
  const numbers = { wanted, minAvailable, maxReplicas, otherReady: other.ready, otherReplicas: other.maxReplicas };
  noteScaling(context, workload, { to, reason: to === wanted ? why : "MaxReplicas", numbers });
  return to;
}

function setReplicas(context: PlanContext, workload: WorkloadState, replicas: number, pinned: boolean): void {
  if (replicas > 0 || workload.desired.replicas > 0) update(context, workload, { replicas, pinned });
}

/** One workload rolls at a time, with whatever budget the other leaves it. */
function roll(context: PlanContext, wave: Wave, workload: WorkloadState, revision: number): void {
  const { replicas, sentAt, scaledAt = 0, limits } = workload.desired;
  const other = workload === wave.stable ? wave.canary : wave.stable;
  if (!isRolling(workload) && (workload.desired.revision === revision || isRolling(other))) return;
  const budget = {
    surge: Math.max(0, wave.maxReplicas - other.maxReplicas - replicas),
    unavailable: Math.max(0, Math.min(replicas, replicas + other.ready - wave.minAvailable)),
  };
  // Pods that are down give no capacity, so a hotfix may take their place even where both workloads are failing.
  const down = workload.arrived ? replicas - workload.ready : 0;
  const startedBy = Math.max(sentAt, scaledAt) + TIME_TO_START;
  if (budget.surge + budget.unavailable === 0 && down > 0 && waitUntil(context, startedBy)) budget.unavailable = down;
  // A roll cannot be given no budget at all, so it keeps one pod of what it had.
  const least =
    resolveAmount(limits?.surge ?? 0, replicas) > 0 ? { surge: 1, unavailable: 0 } : { surge: 0, unavailable: 1 };
  if (budget.surge + budget.unavailable > 0) update(context, workload, { revision, limits: budget }, budget);
  else if (replicas === 0) update(context, workload, { revision });
  else if (isRolling(workload)) update(context, workload, { revision, limits: limits && least });
}
