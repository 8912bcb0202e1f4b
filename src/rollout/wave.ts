// Moves pods between the base and the copy of one cluster, up before down, in either direction.
import { resolveAmount } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import type { Order } from "./model.js";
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
  // While the copy has pods, a scale-up that reached the base unasked would come on top of them.
  resize(pass, base, baseReplicas, baseReplicas !== size || (base.order.pinned && copy.most > 0));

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
  // Someone else's change must not roll by limits that were the base's share of one roll.
  // A finalize that is about to hand the copy's pods back saves the round trip.
  const { queue, waiting } = pass.rollout;
  const isResizedNext = waiting?.kind === "pods" && queue.some(({ kind }) => kind === "finalize");
  if (!isRolling(base) && !isResizedNext) revise(pass, base, { limits: undefined });
}

/**
 * Shrinks at once, and grows only into the room that is left. In mid-roll Kubernetes would start old pods, or cut old
 * and new ones in proportion, ready or not. So a roll ends first, unless no ready pod of it is needed.
 */
function resized(side: Side, other: Side, wanted: number, mayGrow: boolean, bounds: Bounds): number {
  const { replicas } = side.order;
  if (!isRolling(side)) return Math.min(wanted, Math.max(replicas, mayGrow ? bounds.mostPods - other.most : 0));
  const isNeeded = other.ready < bounds.fewestReady && (side.deployed?.available ?? 0) > 0;
  return isNeeded ? replicas : Math.min(wanted, replicas);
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
  const room = {
    surge: Math.max(0, bounds.mostPods - other.most - replicas),
    unavailable: Math.max(0, Math.min(replicas, replicas + other.ready - bounds.fewestReady)),
  };
  // Pods that are down give no capacity, so a hotfix may take their place even where both sides are failing.
  const down = side.arrived ? replicas - side.ready : 0;
  if (room.surge + room.unavailable === 0 && down > 0 && isDue(pass, side.order.sentAt + TIME_TO_START))
    room.unavailable = down;
  if (room.surge + room.unavailable > 0) revise(pass, side, { release, limits: room }, room);
  else if (replicas === 0) revise(pass, side, { release });
  else if (isRolling(side)) revise(pass, side, { release, limits: leastOf(side.order) });
}

/** A roll cannot be given no room at all, so it keeps one pod of what it had. */
function leastOf({ limits, replicas }: Order): Order["limits"] {
  return (
    limits &&
    (resolveAmount(limits.surge ?? 0, replicas) > 0 ? { surge: 1, unavailable: 0 } : { surge: 0, unavailable: 1 })
  );
}
