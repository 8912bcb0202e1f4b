// The stable workload is the user's, so it also changes without the bot.
import type { ActiveCluster, PlanContext } from "../context.js";
import { resolveAmount, resolveLimits } from "../model/amounts.js";
import type { DesiredWorkload } from "../model/cluster-status.js";
import type { FleetCluster } from "../model/fleet.js";
import { budgetOf, resize, track, unmanaged, type WorkloadState } from "./desired.js";

export function trackStable({ rollout, now }: PlanContext, { cluster, status }: ActiveCluster): WorkloadState {
  const desired = status.stable ?? untouched(cluster);
  // The scheduler's count reaches the member by itself, unless it is pinned.
  if (!desired.pinned && desired.replicas < cluster.size) desired.scaledAt = now;
  if (!desired.pinned && desired.replicas !== cluster.size) resize(desired, cluster.size, budgetOf(rollout, cluster));
  if (desired.pinning) desired.maxReplicas = Math.max(desired.maxReplicas, cluster.size);
  allowForOthersRoll(desired, cluster);
  return track(`${cluster.name}/stable`, desired, cluster.stable);
}

/** An update of somebody else's may still be rolling, and it has the surge to itself. */
function untouched(cluster: FleetCluster): DesiredWorkload {
  const { stable, size, surge } = cluster;
  const desired = unmanaged(cluster, size, stable?.dispatchedGeneration);
  const isAtRest =
    stable && stable.observedGeneration === stable.dispatchedGeneration && stable.updated >= stable.replicas;
  if (!isAtRest) desired.maxReplicas += resolveAmount(surge, size);
  return desired;
}

/** Somebody else's update may take pods at any moment. */
function allowForOthersRoll(desired: DesiredWorkload, cluster: FleetCluster): void {
  const { stable, partitioned } = cluster;
  if (!stable || stable.updated >= stable.replicas || desired.rollingFrom !== undefined || partitioned) return;
  const { surge = cluster.surge, unavailable = cluster.unavailable } = desired.limits ?? {};
  const kept = desired.replicas - resolveLimits(surge, unavailable, desired.replicas).unavailable;
  desired.minAvailable = Math.max(0, Math.min(desired.minAvailable, kept));
}
