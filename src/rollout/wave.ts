// Moves pods between the base and the copy of one cluster, up before down, in either direction.
import { resolveAmount } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import { isRolling, limitsOf, revise, type Side } from "./orders.js";
import { isDue, type Pass } from "./pass.js";

const TIME_TO_START = 10_000;

export interface Split {
  baseRelease: number;
  copyRelease: number;
  /** The base gets the rest. */
  copyPods: number;
}

interface Bounds {
  fewestReady: number;
  mostPods: number;
}

export function shift(pass: Pass, cluster: FleetCluster, base: Side, copy: Side, goal: Split): void {
  const { size } = cluster;
  const { surge, unavailable } = limitsOf(pass.rollout, cluster);
  const bounds = { fewestReady: size - unavailable, mostPods: size + surge };
  copy.order.extra = undefined;

  // The base covers for every pod that the copy lacks, which also brings old pods back when new ones fail.
  const basePods = Math.max(size - goal.copyPods, Math.min(size, bounds.fewestReady - copy.ready));
  const baseIsWrong = base.order.release !== 0 && base.order.release !== goal.baseRelease;
  const baseReplicas = resized(base, copy, basePods, !baseIsWrong, bounds);
  pass.urgent ||= baseReplicas > base.order.replicas && base.order.release === 0;
  resize(pass, base, baseReplicas, baseReplicas !== size);

  // After a scale-down, old pods go before new ones.
  const oldPodsLeaving = goal.copyPods > 0 && base.order.release === 0 && base.most > basePods;
  const stillNeeded = oldPodsLeaving ? copy.ready : Math.min(copy.ready, bounds.fewestReady - base.ready);
  const copyPods = Math.max(0, stillNeeded, Math.min(goal.copyPods, bounds.mostPods - basePods));
  if (copy.most === 0 && copyPods > 0) revise(pass, copy, { release: goal.copyRelease });
  const copyIsWrong = copy.order.release !== goal.copyRelease;
  if (!copy.order.leaving) resize(pass, copy, resized(copy, base, copyPods, !copyIsWrong, bounds), true);

  // A template change that overtakes a scale-up starts old pods, so the way forward waits for both sides.
  const bothInPlace = copy.ready >= goal.copyPods && base.order.floor >= size - goal.copyPods;
  if (copy.order.replicas > 0) roll(pass, copy, base, goal.copyRelease, bounds);
  roll(pass, base, copy, baseIsWrong || bothInPlace ? goal.baseRelease : base.order.release, bounds);
}

/** Shrinks at once; grows only into the room that is left, and never in mid-roll, where Kubernetes would start old pods. */
function resized(side: Side, other: Side, wanted: number, mayGrow: boolean, bounds: Bounds): number {
  const { replicas, limits } = side.order;
  if (!isRolling(side)) return Math.min(wanted, Math.max(replicas, mayGrow ? bounds.mostPods - other.most : 0));
  // A roll cannot be given no room at all, so it would keep its old limits, and take its ready pods below the new count.
  const { surge, unavailable } = roomToRoll(wanted, other, bounds);
  const keepsLimits = wanted > 0 && surge + unavailable === 0;
  const dip = keepsLimits && side.ready > 0 ? resolveAmount(limits?.unavailable ?? 0, wanted) : 0;
  return Math.min(wanted + dip, replicas);
}

function roomToRoll(replicas: number, other: Side, bounds: Bounds): { surge: number; unavailable: number } {
  return {
    surge: Math.max(0, bounds.mostPods - other.most - replicas),
    unavailable: Math.max(0, Math.min(replicas, replicas + other.ready - bounds.fewestReady)),
  };
}

function resize(pass: Pass, side: Side, replicas: number, pinned: boolean): void {
  if (replicas !== side.order.replicas || (replicas > 0 && pinned !== side.order.pinned)) {
    revise(pass, side, { replicas, pinned });
  }
}

/** One side rolls at a time, with whatever room the other leaves it. */
function roll(pass: Pass, side: Side, other: Side, release: number, bounds: Bounds): void {
  if (!isRolling(side) && (side.order.release === release || isRolling(other))) return;
  const { replicas } = side.order;
  const room = roomToRoll(replicas, other, bounds);
  // Pods that are down give no capacity, so a hotfix may take their place even where both sides are failing.
  const down = side.arrived ? replicas - side.ready : 0;
  if (room.surge + room.unavailable === 0 && down > 0 && isDue(pass, side.order.sentAt + TIME_TO_START))
    room.unavailable = down;
  if (room.surge + room.unavailable > 0) revise(pass, side, { release, limits: room }, room);
  else if (isRolling(side) || replicas === 0) revise(pass, side, { release });
}
