// Judges one cluster: healthy, away, or failed.
import type { Progress } from "./converge.js";
import type { CheckResult, ClusterState, Inspection } from "./model.js";
import { deadlineOf } from "./pace.js";
import { isDue, type Pass, requestInspection, tell, type Touched } from "./pass.js";
import { FIRST_LOOK, HOPELESS_GRACE, isRestarting, lookWhenDue, noteRestarts, podFailure } from "./pod-failures.js";
import { duration, stageWords } from "./words.js";

export const SUSPENDED =
  "its PropagationPolicy suspends dispatching, so no change arrives. Take the cluster out of `spec.suspension` there";
const PENDING_LOOK = 2000;
const TREND_LENGTH = 8;

export function restartClock(state: ClusterState, now: number): void {
  state.since = now;
  state.reachedAt = state.healthyAt = state.held = state.hopelessSince = state.alerted = undefined;
  if (state.inspection) state.inspection.problem = undefined;
}

/** Returns the reason if the cluster has failed. */
export function judge(pass: Pass, member: Touched, progress: Progress): string | undefined {
  const { cluster, state } = member;
  const { now } = pass;
  state.deliveredAt = progress.delivered ? (state.deliveredAt ?? now) : undefined;
  if (cluster.inspection && cluster.inspection.at > (state.inspection?.at ?? 0))
    absorb(pass, member, cluster.inspection);
  if (isAway(pass, member)) return undefined;
  if (cluster.evictsAfter !== undefined && state.base?.partition && !pass.rollout.outcome)
    return "Karmada's application failover would evict a workload that a partition splits";

  if (progress.reached && !(progress.wanted > 0 && isRestarting(pass, state))) {
    state.reachedAt ??= now;
    state.held = progress.ready;
    state.hopelessSince = state.shortSince = state.unhealthySince = undefined;
    // A pod that is back may have been evicted, or be crashing in a loop. Only the member knows which.
    if (state.lostPod && (state.inspection?.at ?? 0) < state.reachedAt) {
      requestInspection(pass, cluster.name, false);
      return undefined;
    }
    state.lostPod = undefined;
    return judgeChecks(pass, member, progress);
  }
  if (state.held !== undefined && progress.ready < Math.min(state.held, progress.wanted)) {
    tell(
      pass,
      "decision",
      `${cluster.name} is down to ${progress.ready} of ${progress.wanted} new pods ready, so its soak starts again.`,
    );
    restartClock(state, now);
    state.lostPod = true;
  } else if (state.held === 0 && progress.wanted > 0) {
    // Scaling has brought the release here for the first time.
    restartClock(state, now);
  } else if (state.reachedAt !== undefined) {
    // Scaling: not a success for now, but neither the soak nor the deadline starts over.
    state.reachedAt = undefined;
    state.since = now;
  }
  if (isHeldBySuspension(member)) {
    state.since = now;
    return undefined;
  }
  // A cluster that is only catching up with its autoscaler has lost nothing.
  const isBlamed = progress.delivered && state.healthyAt === undefined && !pass.rollout.rollbackOf;
  state.shortSince = isBlamed && progress.short ? (state.shortSince ?? now) : undefined;
  const isAtRisk = isBlamed && cluster.evictsAfter !== undefined && state.base?.release && !cluster.base?.healthy;
  state.unhealthySince = isAtRisk ? (state.unhealthySince ?? now) : undefined;
  return judgeProgress(pass, member);
}

export function isHeldBySuspension({ cluster, state }: Touched): boolean {
  // A canary's Work is deleted even then.
  const needsNoDispatch = state.stage.kind === "stable" && !state.base;
  return cluster.suspended === true && state.reachedAt === undefined && !needsNoDispatch;
}

function absorb(pass: Pass, { cluster, state }: Touched, { checks, restarts, ...seen }: Inspection): void {
  // A look from before that may have been at the pods of a release that this one replaces.
  const inspection = { ...seen, restarts: seen.at >= (state.deliveredAt ?? Infinity) ? restarts : undefined };
  const restartedAt = inspection.restarts && noteRestarts(state, inspection.restarts, inspection.at);
  if (restartedAt !== undefined && restartedAt >= (state.reachedAt ?? state.healthyAt ?? Infinity)) {
    if (state.healthyAt !== undefined)
      tell(pass, "decision", `In ${cluster.name}, ${restarts?.text}, so its soak starts again.`);
    restartClock(state, pass.now);
  }
  state.inspection = inspection;
  if (inspection.problem?.hopeless) state.hopelessSince ??= inspection.at;
  // A crashing pod looks well between restarts, but a hiccup long past must not use up the grace of the next.
  else if (inspection.at > (state.hopelessSince ?? Infinity) + 2 * HOPELESS_GRACE) state.hopelessSince = undefined;
  if (!checks) return;
  const trendOf = ({ name, value }: CheckResult): [string, number[]] => [
    name,
    [...(state.checks?.trends[name] ?? []), ...(value === undefined ? [] : [value])].slice(-TREND_LENGTH),
  ];
  const inconclusive = checks.some(({ verdict }) => verdict === "inconclusive");
  state.checks = {
    at: inspection.at,
    results: checks,
    trends: Object.fromEntries(checks.map(trendOf)),
    inconclusiveRuns: inconclusive ? (state.checks?.inconclusiveRuns ?? 0) + 1 : 0,
    pendingSince: checks.some(({ verdict }) => verdict === "pending")
      ? (state.checks?.pendingSince ?? inspection.at)
      : undefined,
  };
}

/** Karmada goes on calling a dead member healthy, so only a direct look or its Ready condition can tell. */
function isAway(pass: Pass, { cluster, state }: Touched): boolean {
  const unanswered = state.inspection?.reach === "unreachable" ? state.inspection : undefined;
  if (cluster.ready && !unanswered) {
    if (state.awaySince === undefined) return false;
    state.since = Math.min(pass.now, state.since + pass.now - state.awaySince);
    state.awaySince = undefined;
    tell(pass, "decision", `${cluster.name} answers again.`);
    return false;
  }
  if (state.awaySince === undefined) {
    if (state.healthyAt !== undefined) state.since = pass.now;
    state.awaySince = pass.now;
    state.reachedAt = state.healthyAt = state.held = state.hopelessSince = undefined;
    tell(
      pass,
      "alert",
      `${cluster.name} is unreachable. Its deadline is stopped; the rollout holds until it returns or is skipped.`,
    );
  }
  if (cluster.ready && unanswered && isDue(pass, unanswered.at + FIRST_LOOK))
    requestInspection(pass, cluster.name, false);
  return true;
}

function judgeChecks(pass: Pass, { cluster, state }: Touched, { wanted }: Progress): string | undefined {
  const interval = pass.rules.checkInterval;
  // A cluster that is not checked must not be held by what was found before.
  if (interval === undefined || wanted === 0 || pass.rollout.outcome) {
    if (inconclusiveCheck(state)) state.checks = undefined;
  } else {
    const checks = currentChecks(state);
    const pending = checks?.results.find(({ verdict }) => verdict === "pending");
    if (!checks || isDue(pass, checks.at + (pending ? PENDING_LOOK : interval)))
      requestInspection(pass, cluster.name, true);
    const failed = checks?.results.find(({ verdict }) => verdict === "fail");
    if (failed) return `check ${failed.name} failed: ${failed.detail}`;
    const unsure = checks?.results.find(({ verdict }) => verdict === "inconclusive");
    if (unsure) state.healthyAt = undefined;
    // The first run often finds no data yet, which is no reason to call anyone.
    if (unsure && !state.alerted && (checks?.inconclusiveRuns ?? 0) > 1) {
      state.alerted = true;
      tell(
        pass,
        "alert",
        `Check ${unsure.name} is inconclusive in ${cluster.name}: ${unsure.detail}. The rollout holds: mend the check, skip the cluster or abort.`,
      );
    }
    if (unsure || !checks) return undefined;
    if (pending) {
      // A later run resets no soak, and has a deadline of its own.
      const began = state.healthyAt === undefined ? state.since : (checks.pendingSince ?? checks.at);
      const deadline = deadlineOf(pass.rollout, pass.rules);
      return isDue(pass, began + deadline)
        ? `check ${pending.name} did not finish within ${duration(deadline)}`
        : undefined;
    }
  }
  const hasNoShare = state.stage.kind === "shifted" && wanted === 0;
  if (state.healthyAt === undefined && !state.failure && !hasNoShare) {
    const text =
      state.stage.kind === "stable" ? "is back on the old version" : `is healthy (${stageWords(state.stage)})`;
    tell(pass, "decision", `${cluster.name} ${text}.`);
  }
  state.healthyAt ??= pass.now;
  state.alerted = undefined;
  return undefined;
}

/** Results from before the pods were there say nothing of them. Scaling a healthy cluster voids none. */
function currentChecks({ checks, reachedAt, healthyAt }: ClusterState): ClusterState["checks"] {
  return checks && reachedAt !== undefined && (healthyAt !== undefined || checks.at >= reachedAt) ? checks : undefined;
}

function judgeProgress(pass: Pass, member: Touched): string | undefined {
  const { cluster, state } = member;
  const { since, inspection } = state;
  const problem = inspection?.problem;
  lookWhenDue(pass, member);
  const failure = podFailure(pass, member);
  if (failure) return failure;
  if (cluster.conflict && state.stage.kind !== "stable" && !pass.rollout.outcome) return cluster.conflict;

  const deadline = deadlineOf(pass.rollout, pass.rules);
  // A pause holds pods back, which is no fault of the release.
  const held = pass.rollout.paused !== undefined && state.stage.kind !== "stable";
  if (held || !isDue(pass, since + deadline)) return undefined;
  const cause = problem?.text ?? cluster.base?.error ?? pass.fleet.copies[cluster.name]?.error;
  const reason = `not healthy within ${duration(deadline)}${cause ? `: ${cause}` : ""}`;
  if (state.healthyAt === undefined) return reason;
  // Scaling fails no cluster, but people must hear of one that never catches up.
  if (!state.alerted)
    tell(pass, "alert", `${cluster.name} was healthy, but since its last change it is ${reason}. The rollout holds.`);
  state.alerted = true;
  return undefined;
}

/** A cluster that was undone keeps its failure for the record, which says nothing against the stable version. */
export function isHealthy({ state: { reachedAt, healthyAt, failure, stage } }: Touched): boolean {
  return reachedAt !== undefined && healthyAt !== undefined && (!failure || stage.kind === "stable");
}

export function inconclusiveCheck(state: ClusterState): CheckResult | undefined {
  if (state.stage.kind === "stable") return undefined;
  return currentChecks(state)?.results.find(({ verdict }) => verdict === "inconclusive");
}
