import type { Deployment } from "../kinds.js";
import { sum } from "../objects.js";

/** A ReplicaSet, as far as sizing goes. The functions here change `size`. */
export interface Sized {
  size: number;
  available: number;
  /** The Deployment's replicas when this set was last scaled, and that plus the surge. */
  desired: number;
  max: number;
}

export interface Limits {
  replicas: number;
  surge: number;
  unavailable: number;
  recreate: boolean;
}

/** Surge rounds up and unavailability down. If both come to zero, one pod may be unavailable. */
export function limitsOf({ spec: { replicas, strategy } }: Deployment): Limits {
  if (strategy?.type === "Recreate") return { replicas, surge: 0, unavailable: 0, recreate: true };
  const resolve = (limit: number | string | undefined, round: (value: number) => number): number =>
    typeof limit === "string" ? round((Number.parseInt(limit) * replicas) / 100) : (limit ?? 0);
  const surge = resolve(strategy?.rollingUpdate?.maxSurge, Math.ceil);
  const unavailable = resolve(strategy?.rollingUpdate?.maxUnavailable, Math.floor) || (surge === 0 ? 1 : 0);
  return { replicas, surge, unavailable: Math.min(unavailable, replicas), recreate: false };
}

const total = (sets: Sized[]): number => sum(sets, ({ size }) => size);

/** One step of a rolling update. `old` is oldest first. */
export function roll(current: Sized, old: Sized[], { replicas, surge, unavailable }: Limits): void {
  const all = [...old, current];
  const grown = Math.min(replicas, current.size + Math.max(0, replicas + surge - total(all)));
  if (grown !== current.size) return void (current.size = grown);

  const floor = replicas - unavailable;
  let removable = total(all) - floor - (current.size - current.available);
  if (removable <= 0) return;
  // Unready old pods go first: losing them costs no capacity.
  for (const set of old) {
    const count = Math.min(removable, set.size - set.available);
    set.size -= count;
    removable -= count;
  }
  let spare = sum(all, ({ available }) => available) - floor;
  for (const set of old) {
    const count = Math.max(0, Math.min(spare, set.size));
    set.size -= count;
    spare -= count;
  }
}

/** Follows a change of `replicas` without advancing the rollout, so old sets grow too. `all` is oldest first. */
export function rescale(current: Sized | undefined, all: Sized[], { replicas, surge, recreate }: Limits): void {
  const active = all.filter(({ size }) => size > 0);
  if (active.length <= 1) {
    const only = active[0] ?? current ?? all.at(-1);
    if (only) only.size = replicas;
    return;
  }
  if (current?.size === replicas && current.desired === replicas && current.available === replicas) {
    for (const set of active) if (set !== current) set.size = 0;
    return;
  }
  if (recreate) return;

  const allowed = replicas > 0 ? replicas + surge : 0;
  const change = allowed - total(active);
  const largestFirst = (change > 0 ? active.toReversed() : active).toSorted((a, b) => b.size - a.size);
  let left = change;
  for (const set of largestFirst) {
    if (left === 0) break;
    const share = Math.round((set.size * allowed) / set.max) - set.size;
    const step = change > 0 ? Math.min(share, left) : Math.max(share, left);
    set.size += step;
    left -= step;
  }
  const [largest] = largestFirst;
  if (largest) largest.size = Math.max(0, largest.size + left);
}
