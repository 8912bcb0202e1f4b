import type { FleetCluster } from "./fleet.js";
import type { Limits, Rollout } from "./model.js";
import { isRolling, limitsOf, revise, type Side } from "./orders.js";
import type { Pass } from "./pass.js";

/** The base runs every pod, so the member's own controller keeps the limits while it rolls. */
export function rollInPlace(pass: Pass, cluster: FleetCluster, base: Side, release: number): void {
  const rolls = isRolling(base) || base.order.release !== release;
  const limits = rolls ? commandLimits(pass.rollout, cluster) : base.order.limits;
  revise(pass, base, { release, limits, replicas: cluster.size, pinned: false }, limitsOf(pass.rollout, cluster));
}

function commandLimits({ options: { surge, unavailable } }: Rollout, cluster: FleetCluster): Limits | undefined {
  if (surge === undefined && unavailable === undefined) return undefined;
  return { surge: surge ?? cluster.surge, unavailable: unavailable ?? cluster.unavailable };
}
