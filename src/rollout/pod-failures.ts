// When the pods of a release have failed a cluster, and how closely they are looked at until then.

import type { ClusterState, Restarts } from "./model.js";
import { isDue, type Pass, requestInspection, type Touched } from "./pass.js";
import { duration } from "./words.js";

/** Long enough for a registry's hiccup, or a ConfigMap that is a moment behind its pod. */
export const HOPELESS_GRACE = 15_000;
export const FIRST_LOOK = 3000;
const URGENT_LOOK = 500;
const SLOWEST_LOOK = 10_000;
/** A container that has restarted so often is in a loop, though it may come back each time. */
export const MOST_RESTARTS = 3;
/** A cluster is not healthy for this long after a restart. */
const RESTART_QUIET = 30_000;

/** Returns when the latest restart was, if it is news. */
export function noteRestarts(state: ClusterState, seen: Restarts, lookedAt: number): number | undefined {
  // An update in place restarts a container once, and its pod may have restarted before.
  const forgiven = state.restarts?.forgiven ?? (seen.inPlace ? seen.count : 0);
  const isNews = seen.count > Math.max(forgiven, state.restarts?.count ?? 0);
  const at = isNews ? Math.min(seen.at ?? lookedAt, lookedAt) : state.restarts?.at;
  state.restarts = { count: seen.count, forgiven: Math.min(forgiven, seen.count), at };
  return isNews ? at : undefined;
}

export function isRestarting(pass: Pass, { restarts }: ClusterState): boolean {
  return restarts?.at !== undefined && !isDue(pass, restarts.at + RESTART_QUIET);
}

/** Looks grow rarer the longer a cluster takes. They are close together while time is short. */
export function lookWhenDue(pass: Pass, { cluster, state }: Touched): void {
  const { inspection, since, shortSince, unhealthySince } = state;
  if (inspection?.reach === "denied") return;
  const urgentSince = shortSince ?? unhealthySince;
  const began = urgentSince ?? since;
  const lastLook = Math.max(began, inspection?.at ?? 0);
  const soonest = urgentSince === undefined ? FIRST_LOOK : URGENT_LOOK;
  const pause = Math.min(SLOWEST_LOOK, Math.max(soonest, (lastLook - began) / 3));
  const isOwed = shortSince !== undefined && (inspection?.at ?? 0) < shortSince;
  if (isOwed || isDue(pass, Math.round(lastLook + pause))) requestInspection(pass, cluster.name, false);
}

export function podFailure(pass: Pass, { cluster, state }: Touched): string | undefined {
  const { inspection, hopelessSince, shortSince, unhealthySince, restarts } = state;
  const { problem, at = 0 } = inspection ?? {};
  const cause = problem?.hopeless ? problem.text : inspection?.restarts?.text;
  if (restarts && restarts.count - restarts.forgiven >= MOST_RESTARTS && isRestarting(pass, state) && cause)
    return cause;
  // Grace is for pods that cost no capacity.
  const isFailing = problem?.hopeless === true || (inspection?.restarts?.down ?? 0) > 1;
  if (isFailing && shortSince !== undefined && at >= shortSince) return cause;

  // An undo has to be through before Karmada's application failover would evict the workload.
  const toleration = unhealthySince === undefined ? Infinity : (cluster.evictsAfter ?? Infinity);
  const grace = Math.min(HOPELESS_GRACE, toleration / 4);
  if (problem?.hopeless && hopelessSince !== undefined && at >= hopelessSince + grace) return cause;
  const { replicas = 0, updated = 0, available = 0 } = cluster.base ?? {};
  const noNewPodIsReady = available <= replicas - updated - (state.brokenBefore ?? 0) || available === 0;
  if (unhealthySince !== undefined && noNewPodIsReady && isDue(pass, Math.round(unhealthySince + (toleration * 2) / 3)))
    return `no new pod is ready, and Karmada's application failover would evict the workload after ${duration(toleration)}`;
  return undefined;
}
