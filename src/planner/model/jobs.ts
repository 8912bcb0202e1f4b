// The Jobs of an app's `before`, as one rollout runs them.
import type { BeforeJob, JobRun } from "./cluster-status.js";
import type { Reason } from "./reasons.js";
import { isRestart, type Release } from "./release.js";
import { currentRelease, isSkipped, latestRelease, type Rollout, withSpec } from "./rollout.js";
import type { Rules } from "./rules.js";
import { listOf, namesIn } from "./words.js";

/** A record that Redis has lost comes to the same id again, even if it picks another cluster. */
export function runId({ name, revision, fingerprint, inEach, cluster, attempt }: JobRun): string {
  return [name, revision, fingerprint, inEach ? cluster : "", attempt].join("/");
}

/** A restart brings no new version, and `rulesFor` has left a rollback none. */
export function jobsFor({ before = [] }: Rules, release: Release): BeforeJob[] {
  return isRestart(release) ? [] : before;
}

export function revisionNumberOf({ spec: { releases } }: Rollout, release: Release): number {
  return releases.indexOf(release) + 1 || releases.length + 1;
}

export function runsFor(rollout: Rollout, release: Release): JobRun[] {
  const revision = revisionNumberOf(rollout, release);
  return (rollout.status.jobs ?? []).filter(
    (run) => run.revision === revision && run.fingerprint === release.fingerprint,
  );
}

/** The latest attempt that stands for this cluster. */
export function runIn(runs: JobRun[], { name, inEach }: BeforeJob, cluster: string): JobRun | undefined {
  return runs.findLast((run) => run.name === name && (!inEach || run.cluster === cluster));
}

export function awaitsRetry({ state, retried }: JobRun): boolean {
  return (state === "failed" || state === "stopped") && !retried;
}

/** A cluster that is skipped takes its own Jobs out of the rollout, but not one that runs there for all. */
export function isSetAside(rollout: Rollout, { inEach, cluster }: JobRun): boolean {
  return inEach && isSkipped(rollout, cluster);
}

/** Those that hold the rollout until someone retries. */
export function failedJobs(rollout: Rollout): JobRun[] {
  return [...new Set([currentRelease(rollout), latestRelease(rollout)])]
    .flatMap((release) => runsFor(rollout, release))
    .filter((run) => awaitsRetry(run) && !isSetAside(rollout, run));
}

export function jobWords({ name, inEach, cluster }: JobRun): string {
  return `Job ${name}${inEach ? ` in ${cluster}` : ""}`;
}

export function jobFailure({ name, cluster, reason }: JobRun): Reason {
  return { code: "JobFailed", name, clusters: [cluster], cause: reason };
}

/** Of the Jobs that were let start, whatever became of them. */
function startedJobs({ status }: Rollout): string[] {
  return [...new Set(namesIn((status.jobs ?? []).filter(({ startedAt }) => startedAt !== undefined)))];
}

/** For every way back to say. Empty if no Job was started. */
export function notReversed(...rollouts: (Rollout | undefined)[]): string {
  const names = [...new Set(rollouts.flatMap((rollout) => (rollout ? startedJobs(rollout) : [])))];
  if (names.length === 0) return "";
  return `Undoing does not reverse what ${names.length > 1 ? "Jobs" : "Job"} ${listOf(names, 3)} did.`;
}

/** A replacement's Jobs run while it is still queued, and read its ConfigMaps. */
export function withQueuedRelease(rollout: Rollout): Rollout {
  const latest = latestRelease(rollout);
  return latest === currentRelease(rollout)
    ? rollout
    : withSpec(rollout, { releases: [...rollout.spec.releases, latest] });
}
