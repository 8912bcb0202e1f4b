import type { PlanContext } from "../context.js";
import { isZero } from "../model/amounts.js";
import type { FleetCluster } from "../model/fleet.js";
import type { Limits } from "../model/spec.js";
import { budgetOf, isRolling, noteScaling, update } from "./desired.js";
import type { Workloads } from "./goal.js";

/** The stable workload runs every pod, so the member's own controller keeps the limits while it rolls. */
export function rollInPlace(context: PlanContext, { cluster, stable }: Workloads, revision: number): void {
  const { rollout } = context;
  const { desired } = stable;
  const rolls = isRolling(stable) || desired.revision !== revision;
  // Those that a wave worked out end with their roll. Those that were asked for hold for the rest of the rollout.
  const limits = rolls || desired.limits ? commandLimits(rollout.spec.options, cluster) : undefined;
  // The end gives the count back to the scheduler as it restores the generation, which saves a round trip.
  const isEnding = rollout.spec.outcome !== undefined && !cluster.autoscaled;
  const pinned = desired.pinned && desired.replicas === cluster.size && !rolls && isEnding;
  noteScaling(context, stable, { to: cluster.size, reason: "Target", numbers: {} });
  update(context, stable, { revision, limits, replicas: cluster.size, pinned }, budgetOf(rollout, cluster));
}

function commandLimits({ surge, unavailable }: Limits, cluster: FleetCluster): Limits | undefined {
  if (surge === undefined && unavailable === undefined) return undefined;
  const limits = { surge: surge ?? cluster.surge, unavailable: unavailable ?? cluster.unavailable };
  // The member would reject two zeros. This is what its controller makes of percentages that round to them.
  return isZero(limits.surge) && isZero(limits.unavailable) ? { surge: 0, unavailable: 1 } : limits;
}
