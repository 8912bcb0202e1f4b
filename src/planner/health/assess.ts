// Whether one cluster is healthy, unreachable or has failed.
import { type ActiveCluster, type PlanContext, requestProbe, tell, waitUntil } from "../context.js";
import type { ClusterStatus, Probe } from "../model/cluster-status.js";
import { deadlineOf } from "../model/pace.js";
import { explain, type Reason } from "../model/reasons.js";
import { shareWords } from "../model/traffic.js";
import { targetWords } from "../model/words.js";
import { placedIn, statusesIn } from "../model/workloads.js";
import type { Progress } from "../replicas/goal.js";
import { trafficIn } from "../traffic/goal.js";
import { activeWorkloads } from "../workloads.js";
import { assessChecks, recordChecks } from "./checks.js";
import {
  FIRST_PROBE,
  noteRestarts,
  podFailure,
  quietAfter,
  scheduleProbe,
  TERMINAL_GRACE,
  underFailover,
  URGENT_PROBE,
} from "./pod-failures.js";

export function restartClock(status: ClusterStatus, now: number): void {
  status.since = now;
  status.reachedAt = status.healthyAt = status.readyWhenReached = status.terminalSince = status.alerted = undefined;
  status.firstReachedAt = status.newPodsReadyAt = undefined;
  if (status.probe) status.probe.problem = undefined;
}

/** A cluster that was undone keeps its failure for the record, which says nothing against the approved revision. */
export function isHealthy({ spec, status: { reachedAt, healthyAt, failure } }: ActiveCluster): boolean {
  return reachedAt !== undefined && healthyAt !== undefined && (!failure || spec.target.kind === "stable");
}

export function isSuspended({ cluster, spec, status }: ActiveCluster): boolean {
  // A canary's Work is deleted even then.
  const needsNoDispatch = spec.target.kind === "stable" && statusesIn(status).every(({ stable }) => !stable);
  return cluster.suspended === true && status.reachedAt === undefined && !needsNoDispatch;
}

/** It waits for a change whose arrival nothing will prove. */
export function isUnproven(member: ActiveCluster): boolean {
  return activeWorkloads(member).some(
    ({ cluster, status: { stable, canary } }) => cluster.lacksGeneration && (stable ?? (canary && !canary.leaving)),
  );
}

/** Returns the reason if the cluster has failed. */
export function assess(context: PlanContext, member: ActiveCluster, progress: Progress): Reason | void {
  const { cluster, status } = member;
  const { rollout, now } = context;
  status.deliveredAt = progress.delivered ? (status.deliveredAt ?? now) : undefined;
  if (cluster.probe && cluster.probe.at > (status.probe?.at ?? 0)) recordProbe(context, member, cluster.probe);
  trackReachability(context, member);
  if (status.unreachableSince !== undefined) return undefined;
  const isSplit = activeWorkloads(member).some(
    (own) => own.cluster.evictsAfter !== undefined && own.status.stable?.partition,
  );
  if (isSplit && !rollout.spec.outcome) return { code: "PartitionUnderFailover" };
  const isQuiet = waitUntil(context, quietAfter(status));
  const isAhead = progress.newPodsReady && !progress.reached;
  status.newPodsReadyAt = isAhead ? (status.newPodsReadyAt ?? now) : undefined;
  if (progress.reached && (isQuiet || progress.wanted === 0)) return assessReached(context, member, progress);

  noteSetback(context, member, progress);
  if (isSuspended(member)) return void (status.since = now);
  // A cluster that is only catching up with its autoscaler has lost nothing.
  const isBlamed = progress.delivered && status.healthyAt === undefined && !rollout.spec.rollbackOf;
  status.shortSince = isBlamed && progress.short ? (status.shortSince ?? now) : undefined;
  const isAtRisk = isBlamed && underFailover(member).some((own) => !own.cluster.stable?.healthy);
  status.unhealthySince = isAtRisk ? (status.unhealthySince ?? now) : undefined;
  scheduleProbe(context, member);
  return podFailure(member, now) ?? enforceDeadline(context, member);
}

function assessReached(context: PlanContext, member: ActiveCluster, { ready, wanted }: Progress): Reason | void {
  const { cluster, spec, status } = member;
  status.reachedAt ??= context.now;
  status.readyWhenReached = ready;
  status.terminalSince = status.shortSince = status.unhealthySince = undefined;
  // A pod that is back may have been evicted, or be crashing in a loop. Only the member knows which.
  if (status.lostPod && (status.probe?.at ?? 0) < status.reachedAt) return requestProbe(context, cluster.name);
  status.lostPod = undefined;
  if (mayRunOldContainers(member)) {
    const probedAt = status.probe?.at ?? 0;
    if (probedAt < status.reachedAt || waitUntil(context, probedAt + URGENT_PROBE)) requestProbe(context, cluster.name);
    return enforceDeadline(context, member);
  }
  const verdict = assessChecks(context, member, wanted);
  if (verdict !== "pass") return verdict;
  const { followed } = trafficIn(status) ?? {};
  const state = followed ? shareWords(followed) : targetWords(spec.target);
  const news = spec.target.kind === "stable" ? "is back on the old version" : `is healthy (${state})`;
  const hasNoShare = spec.target.kind === "wave" && wanted === 0;
  if (status.healthyAt === undefined && !status.failure && !hasNoShare)
    tell(context, "decision", `${cluster.name} ${news}.`);
  status.healthyAt ??= context.now;
  status.alerted = undefined;
}

/** Only the pods themselves show that an update in place has restarted their containers. */
function mayRunOldContainers(member: ActiveCluster): boolean {
  const { probe, reachedAt = 0, healthyAt } = member.status;
  if (healthyAt !== undefined || member.spec.target.kind === "stable" || probe?.reach === "denied") return false;
  const isConfirmed = probe !== undefined && probe.at >= reachedAt && !probe.problem;
  return !isConfirmed && activeWorkloads(member).some(({ cluster, status }) => cluster.updatesInPlace && status.stable);
}

function noteSetback(context: PlanContext, { cluster, status }: ActiveCluster, { ready, wanted }: Progress): void {
  if (ready < Math.min(status.readyWhenReached ?? 0, wanted)) {
    tell(
      context,
      "decision",
      `${cluster.name} is down to ${ready} of ${wanted} new pods ready, so its soak starts again.`,
    );
    restartClock(status, context.now);
    status.lostPod = true;
  } else if (status.readyWhenReached === 0 && wanted > 0) {
    // Scaling has brought the release here for the first time.
    restartClock(status, context.now);
  } else if (status.reachedAt !== undefined) {
    // Scaling: not a success for now, but the soak does not start over.
    status.reachedAt = undefined;
    status.since = context.now;
  }
}

function recordProbe(
  context: PlanContext,
  { cluster, status }: ActiveCluster,
  { checks, jobs: _, restarts, ...seen }: Probe,
): void {
  // An earlier one may have seen the pods of a release that this one replaces.
  const probe = { ...seen, restarts: seen.at >= (status.deliveredAt ?? Infinity) ? restarts : undefined };
  const restartedAt = probe.restarts && noteRestarts(status, probe.restarts, probe.at);
  if ((restartedAt ?? -Infinity) >= (status.reachedAt ?? status.healthyAt ?? Infinity)) {
    if (status.healthyAt !== undefined)
      tell(context, "decision", `In ${cluster.name}, ${restarts?.text}, so its soak starts again.`);
    restartClock(status, context.now);
  }
  status.probe = probe;
  if (probe.problem?.terminal) status.terminalSince ??= probe.at;
  // A crashing pod looks well between restarts, but a hiccup long past must not use up the grace of the next.
  else if (probe.at > (status.terminalSince ?? Infinity) + 2 * TERMINAL_GRACE) status.terminalSince = undefined;
  if (checks) recordChecks(status, checks, probe.at, context.rules.checkInterval);
}

/** Karmada goes on calling a dead member healthy, so only a probe or its Ready condition can tell. */
function trackReachability(context: PlanContext, { cluster, status }: ActiveCluster): void {
  const { now } = context;
  const unanswered = status.probe?.reach === "unreachable" ? status.probe : undefined;
  if (cluster.ready && !unanswered) {
    if (status.unreachableSince === undefined) return;
    status.since = Math.min(now, status.since + now - status.unreachableSince);
    status.unreachableSince = undefined;
    return tell(context, "decision", `${cluster.name} answers again.`);
  }
  if (status.unreachableSince === undefined) {
    if (status.healthyAt !== undefined) status.since = now;
    status.unreachableSince = now;
    status.reachedAt = status.healthyAt = status.readyWhenReached = status.terminalSince = undefined;
    status.newPodsReadyAt = undefined;
    const consequence = "Its deadline is stopped; the rollout holds until it returns or is skipped.";
    tell(context, "alert", `${cluster.name} is unreachable. ${consequence}`);
  }
  if (cluster.ready && unanswered && waitUntil(context, unanswered.at + FIRST_PROBE))
    requestProbe(context, cluster.name);
}

function enforceDeadline(context: PlanContext, { cluster, spec, status }: ActiveCluster): Reason | undefined {
  const { rollout, rules, fleet } = context;
  const forward = spec.target.kind !== "stable";
  if (cluster.conflict && forward && !rollout.spec.outcome) return { code: "OverrideConflict", text: cluster.conflict };
  const amount = deadlineOf(rollout, rules);
  // A pause holds pods back, which is no fault of the release.
  if ((rollout.spec.paused && forward) || !waitUntil(context, status.since + amount)) return undefined;
  const observed = [
    ...placedIn(cluster).map(({ stable }) => stable),
    ...(fleet.workloads ?? [fleet]).map(({ canaries }) => canaries[cluster.name]),
  ];
  const lacking = placedIn(cluster).every(({ dependenciesArrived }) => dependenciesArrived)
    ? undefined
    : "a ConfigMap or Secret of the release has not arrived";
  const error = observed.find((each) => each?.error)?.error;
  const unproven = placedIn(cluster).some(({ lacksGeneration }) => lacksGeneration)
    ? explain({ code: "Unproven" })
    : undefined;
  const text = unproven ?? status.probe?.problem?.text ?? error ?? trafficIn(status)?.problem ?? lacking;
  const reason: Reason = { code: "ProgressDeadlineExceeded", amount, text };
  if (status.healthyAt === undefined) return reason;
  // Scaling fails no cluster, but people must hear of one that never catches up.
  const news = `${cluster.name} was healthy, but since its last change it is ${explain(reason)}. The rollout holds.`;
  if (!status.alerted) tell(context, "alert", news);
  status.alerted = true;
  return undefined;
}
