import { isZero } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import type { Limits, Rollout } from "./model.js";
import { isRolling, limitsOf, revise, type Side } from "./orders.js";
import type { Pass } from "./pass.js";

/** The base runs every pod, so the member's own controller keeps the limits while it rolls. */
export function rollInPlace(pass: Pass, cluster: FleetCluster, base: Side, release: number): void {
  const rolls = isRolling(base) || base.order.release !== release;
  const asked = commandLimits(pass.rollout, cluster);
  // Those that a wave worked out end with their roll. Those that were asked for hold for the rest of the rollout.
  const limits = rolls || base.order.limits ? asked : undefined;
  // An ending gives the count back to the scheduler as it drops the tokens, which saves a round trip.
  const pinned =
    base.order.pinned && base.order.replicas === cluster.size && !rolls && pass.rollout.outcome !== undefined;
  revise(pass, base, { release, limits, replicas: cluster.size, pinned }, limitsOf(pass.rollout, cluster));
}

function commandLimits({ options: { surge, unavailable } }: Rollout, cluster: FleetCluster): Limits | undefined {
  if (surge === undefined && unavailable === undefined) return undefined;
  const limits = { surge: surge ?? cluster.surge, unavailable: unavailable ?? cluster.unavailable };
  // The member would reject two zeros. This is what its controller makes of percentages that round to them.
  return isZero(limits.surge) && isZero(limits.unavailable) ? { surge: 0, unavailable: 1 } : limits;
}
