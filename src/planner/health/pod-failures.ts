// When the pods of a release have failed a cluster, and how closely they are probed until then.
import { type ActiveCluster, type PlanContext, requestProbe, waitUntil } from "../context.js";
import type { ClusterStatus, Restarts } from "../model/cluster-status.js";
import type { Reason } from "../model/reasons.js";
import { activeWorkloads } from "../workloads.js";

/** Long enough for a registry's hiccup, or a ConfigMap that is a moment behind its pod. */
export const TERMINAL_GRACE = 15_000;
export const FIRST_PROBE = 3000;
export const URGENT_PROBE = 500;
const SLOWEST_PROBE = 10_000;
/** A container that has restarted so often is in a loop, though it may come back each time. */
export const MOST_RESTARTS = 3;
const RESTART_QUIET = 30_000;

/** Returns when the latest restart was, if it is news. */
export function noteRestarts(status: ClusterStatus, seen: Restarts, probedAt: number): number | undefined {
  // An update in place restarts a container once, and its pod may have restarted before.
  const forgiven = status.restarts?.forgiven ?? (seen.inPlace ? seen.count - (seen.afterUpdate ? 1 : 0) : 0);
  const isNews = seen.count > Math.max(forgiven, status.restarts?.count ?? 0);
  const at = isNews ? Math.min(seen.at ?? probedAt, probedAt) : status.restarts?.at;
  status.restarts = { count: seen.count, forgiven: Math.min(forgiven, seen.count), at };
  return isNews ? at : undefined;
}

/** After a restart, a cluster is not healthy before this moment. */
export function quietAfter({ restarts }: ClusterStatus): number {
  return (restarts?.at ?? -Infinity) + RESTART_QUIET;
}

/** The workloads that Karmada's application failover judges by pods of the release. */
export function underFailover(member: ActiveCluster): ActiveCluster[] {
  return activeWorkloads(member).filter(
    ({ cluster, status }) => cluster.evictsAfter !== undefined && status.stable?.revision,
  );
}

/** For how long Karmada lets the cluster be unhealthy, if it is counting. */
function tolerationOf(member: ActiveCluster): number {
  const tolerations = activeWorkloads(member).map(({ cluster }) => cluster.evictsAfter ?? Infinity);
  return member.status.unhealthySince === undefined ? Infinity : Math.min(...tolerations);
}

/** An undo has to be through before Karmada's application failover would evict the workload. */
function failoverDeadline(member: ActiveCluster): number {
  return Math.round((member.status.unhealthySince ?? Infinity) + (tolerationOf(member) * 2) / 3);
}

function hasNoNewPodReady({ cluster, status }: ActiveCluster): boolean {
  const { replicas = 0, updated = 0, available = 0 } = cluster.stable ?? {};
  return available <= replicas - updated - (status.brokenBefore ?? 0) || available === 0;
}

/** Probes grow rarer the longer a cluster takes. They are close together while time is short. */
export function scheduleProbe(context: PlanContext, member: ActiveCluster): void {
  const { probe, since, shortSince, unhealthySince } = member.status;
  waitUntil(context, failoverDeadline(member));
  if (probe?.reach === "denied") return;
  const urgentSince = shortSince ?? unhealthySince;
  const began = urgentSince ?? since;
  const lastProbe = Math.max(began, probe?.at ?? 0);
  const soonest = urgentSince === undefined ? FIRST_PROBE : URGENT_PROBE;
  const pause = Math.min(SLOWEST_PROBE, Math.max(soonest, (lastProbe - began) / 3));
  const isOwed = (probe?.at ?? 0) < (shortSince ?? 0);
  if (isOwed || waitUntil(context, Math.round(lastProbe + pause))) requestProbe(context, member.cluster.name);
}

export function podFailure(member: ActiveCluster, now: number): Reason | undefined {
  const { status } = member;
  const { probe, terminalSince = Infinity, shortSince = Infinity, restarts } = status;
  const { problem, at = 0 } = probe ?? {};
  const text = problem?.terminal ? problem.text : probe?.restarts?.text;
  const toleration = tolerationOf(member);
  const isLooping = restarts && restarts.count - restarts.forgiven >= MOST_RESTARTS && now < quietAfter(status);
  // Grace is for pods that cost no capacity.
  const costsCapacity = (problem?.terminal === true || (probe?.restarts?.down ?? 0) > 1) && at >= shortSince;
  const isPastGrace = problem?.terminal && at >= terminalSince + Math.min(TERMINAL_GRACE, toleration / 4);
  if (text && (isLooping || costsCapacity || isPastGrace)) return { code: "PodsFailing", text };

  const judged = member.cluster.workloads ? underFailover(member) : [member];
  const noNewPodIsReady = judged.some(hasNoNewPodReady);
  return noNewPodIsReady && now >= failoverDeadline(member)
    ? { code: "FailoverImminent", amount: toleration }
    : undefined;
}
