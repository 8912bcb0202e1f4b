// A release's Jobs complete, in order, before a cluster gets its first pod of it.
import { type PlanContext, tell } from "../../context.js";
import type { BeforeJob, JobRun } from "../../model/cluster-status.js";
import type { FleetCluster } from "../../model/fleet.js";
import { awaitsRetry, jobFailure, jobsFor, revisionNumberOf, runIn, runsFor } from "../../model/jobs.js";
import type { Release } from "../../model/release.js";
import { currentRelease, isSkipped } from "../../model/rollout.js";
import type { Waiting } from "../../model/status.js";
import { listOf, namesIn } from "../../model/words.js";
import { markStarted, scheduleJobProbe } from "../follow-jobs.js";

/**
 * It is asked only once the step's freeze and approvals are open, so a Job starts only while they are. `lastGate` is
 * asked right before that, and not again while the Job runs.
 */
export function jobGate(
  context: PlanContext,
  release: Release,
  clusters: FleetCluster[],
  lastGate: () => Waiting | undefined = () => undefined,
): Waiting | undefined {
  const { rollout, rules } = context;
  const own = runsFor(rollout, release);
  // Two migrations at once would be worse than a replacement that waits.
  const earlier = (rollout.status.jobs ?? []).filter((run) => run.state === "running" && !own.includes(run));
  if (earlier[0] && clusters.length > 0) return waitingFor(earlier);

  for (const job of jobsFor(rules, release)) {
    const places = (job.inEach ? clusters : clusters.slice(0, 1)).map(({ name }) => ({
      cluster: name,
      run: runIn(own, job, name),
    }));
    const open = places.filter(({ run }) => run?.state !== "succeeded");
    if (open.length === 0) continue;
    const runs = open.flatMap(({ run }) => run ?? []);
    const failed = runs.find(awaitsRetry);
    if (failed) return { kind: "person", ...jobFailure(failed) };
    const due = open.filter(({ run }) => run?.state !== "running");
    if (due.length === 0) return waitingFor(runs);
    const waiting = lastGate();
    if (waiting) return waiting;
    const started = due.map(({ cluster, run }) =>
      isUsable(run, clusters) ? run : newAttempt(context, release, job, cluster, run),
    );
    startRuns(context, started);
    return waitingFor([...runs.filter((run) => run.state === "running" && !started.includes(run)), ...started]);
  }
  return lastGate();
}

function isUsable(run: JobRun | undefined, clusters: FleetCluster[]): run is JobRun {
  return run?.state === "pending" && clusters.some(({ name }) => name === run.cluster);
}

/** The one before was retried, or has not started and is in a cluster that the step no longer takes. */
function newAttempt(
  { rollout }: PlanContext,
  release: Release,
  job: BeforeJob,
  cluster: string,
  before?: JobRun,
): JobRun {
  if (before?.state === "pending") Object.assign(before, { state: "stopped", retried: true });
  const run: JobRun = {
    ...job,
    revision: revisionNumberOf(rollout, release),
    fingerprint: release.fingerprint,
    cluster,
    attempt: (before?.attempt ?? 0) + 1,
    state: "pending",
  };
  (rollout.status.jobs ??= []).push(run);
  return run;
}

/** The uid is on record before the Job starts, and no other Job ever starts for this run. */
function startRuns(context: PlanContext, pending: JobRun[]): void {
  const ready = pending.filter(({ uid }) => uid !== undefined);
  for (const run of ready) markStarted(context, run);
  for (const run of pending) scheduleJobProbe(context, run);
  if (ready[0])
    tell(context, "decision", `Starting Job ${ready[0].name} in ${listOf(ready.map(({ cluster }) => cluster))}.`);
}

function waitingFor(runs: JobRun[]): Waiting {
  const code = runs.some(({ state }) => state === "running") ? "JobRunning" : "JobStarting";
  const cause = runs.find(({ reason }) => reason)?.reason;
  return { kind: "pods", code, name: runs[0]?.name, clusters: runs.map(({ cluster }) => cluster), cause };
}

/** The template brings the release to a skipped cluster too, and nothing runs its Jobs there. */
export function warnOfSkippedJobs(context: PlanContext): void {
  const { rollout, rules, fleet } = context;
  const release = currentRelease(rollout);
  const runs = runsFor(rollout, release);
  for (const job of jobsFor(rules, release)) {
    const without = namesIn(fleet.clusters).filter(
      (name) => isSkipped(rollout, name) && runIn(runs, job, name)?.state !== "succeeded",
    );
    if (without.length > 0)
      tell(
        context,
        "alert",
        `Job ${job.name} has not completed in ${listOf(without, 20)}, which was skipped and gets the release without it.`,
      );
  }
}
