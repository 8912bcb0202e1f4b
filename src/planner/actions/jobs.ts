// What people and the bot do about the Jobs of `before`.
import type { Draft } from "../context.js";
import type { JobRun } from "../model/cluster-status.js";

export function stopRun(run: JobRun): void {
  run.state = "stopped";
  run.reason = { code: "JobStopped" };
}

/** A Job that runs in one of them for all clusters goes on. */
export function stopJobsIn({ rollout }: Draft, clusters: string[]): void {
  for (const run of rollout.status.jobs ?? [])
    if (run.state === "running" && run.inEach && clusters.includes(run.cluster)) stopRun(run);
}
