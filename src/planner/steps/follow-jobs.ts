// Follows the Jobs of `before` to their end, whatever the rollout waits for meanwhile.
import { abortFor } from "../actions/abort.js";
import { stopRun } from "../actions/jobs.js";
import { hold } from "../actions/pause.js";
import { type PlanContext, requestProbe, tell, waitUntil } from "../context.js";
import { TERMINAL_GRACE } from "../health/pod-failures.js";
import type { JobReport, JobRun } from "../model/cluster-status.js";
import { isSetAside, jobFailure, runId, runsFor } from "../model/jobs.js";
import { deadlineOf } from "../model/pace.js";
import { explain, message, type Reason } from "../model/reasons.js";
import { latestRelease } from "../model/rollout.js";

const STARTING_PROBE = 250;
const SLOWEST_JOB_PROBE = 5000;

export function followJobs(context: PlanContext): void {
  const { rollout, fleet } = context;
  const isUndone = rollout.spec.outcome?.kind === "aborted" || rollout.spec.rollbackOf !== undefined;
  for (const run of rollout.status.jobs ?? []) {
    if (run.state !== "pending" && run.state !== "running") continue;
    const cluster = fleet.clusters.find(({ name }) => name === run.cluster);
    const { at = 0, jobs = [] } = cluster?.probe ?? {};
    const report = at > (run.probedAt ?? 0) ? jobs.find(({ id }) => id === runId(run)) : undefined;
    if (report) recordReport(context, run, report, at);
    else if (!cluster && run.state === "running") endRun(context, run, "stopped", { code: "JobClusterLeft" });
    if (run.state === "running" && isUndone) stopRun(run);
    if (run.state === "running") scheduleJobProbe(context, run);
  }
}

export function markStarted({ rollout, now }: PlanContext, run: JobRun): void {
  Object.assign(run, { state: "running", startedAt: now, probedAt: undefined });
  rollout.status.activeAt = now;
}

/** Probes grow rarer the longer it runs. */
export function scheduleJobProbe(context: PlanContext, { cluster, probedAt = 0, startedAt = probedAt }: JobRun): void {
  const pause = Math.min(SLOWEST_JOB_PROBE, Math.max(STARTING_PROBE, Math.round((probedAt - startedAt) / 5)));
  if (waitUntil(context, probedAt + pause)) requestProbe(context, cluster);
}

function recordReport(context: PlanContext, run: JobRun, { phase, uid, problem }: JobReport, at: number): void {
  // Karmada knows of a start that Redis has lost.
  if (run.state === "pending" && phase !== "creating" && phase !== "suspended") markStarted(context, run);
  if (run.state === "pending" || run.uid === undefined) run.uid = uid;
  run.probedAt = at;
  run.reason = message(problem?.text);
  run.terminalSince = problem?.terminal ? (run.terminalSince ?? at) : undefined;

  if (phase === "succeeded") {
    run.state = "succeeded";
    context.rollout.status.activeAt = context.now;
    return tell(context, "decision", `Job ${run.name} has completed in ${run.cluster}.`);
  }
  if (phase === "failed") return endRun(context, run, "failed", run.reason);
  if (phase === "lost") return endRun(context, run, "stopped", { code: "JobLost" });
  if (at >= (run.terminalSince ?? Infinity) + TERMINAL_GRACE) return endRun(context, run, "stopped", run.reason);
  // By the probe's time, so that a Job which completed while the bot was away counts.
  const amount = deadlineOf(context.rollout, context.rules) + (run.activeDeadline ?? 0);
  if (at >= (run.startedAt ?? Infinity) + amount)
    endRun(context, run, "stopped", { code: "JobTimedOut", amount, text: problem?.text });
}

function endRun(context: PlanContext, run: JobRun, state: "failed" | "stopped", cause: Reason | undefined): void {
  const { rollout, rules } = context;
  Object.assign(run, { state, reason: cause });
  const reason = jobFailure(run);
  const counts = runsFor(rollout, latestRelease(rollout)).includes(run) && !isSetAside(rollout, run);
  if (!counts || rollout.status.phase !== "open") return tell(context, "alert", explain(reason));
  rollout.status.cause = reason;
  if (rules.onFailure === "rollback") abortFor(context, reason, "Rolling back.");
  else hold(context, reason, "Paused: retry runs it again, or abort.");
}
