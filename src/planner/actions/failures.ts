// What a person can do about a cluster that has failed or is stuck.
import { decide, type Draft } from "../context.js";
import { restartClock } from "../health/assess.js";
import { failedJobs } from "../model/jobs.js";
import { clustersIn } from "../model/rollout.js";
import { STABLE } from "../model/targets.js";
import { lift } from "./pause.js";
import { enqueue, setTarget, type Signature } from "./targets.js";

/** A failed cluster that kept its target is watched afresh; one that was undone queues for its target again. */
export function retry(draft: Draft, text: string, signature: Signature): void {
  const { rollout, now } = draft;
  const queued = rollout.spec.queue.splice(0);
  for (const { name, spec, status } of clustersIn(rollout)) {
    if (!status.failure || spec.skipped !== undefined) continue;
    if (spec.target.kind !== "stable") restartClock(status, now);
    else enqueue(draft, { ...signature, kind: "promote", to: status.failure.target, clusters: [name] });
    status.failure = undefined;
    status.restarts &&= { count: status.restarts.count, forgiven: status.restarts.count };
  }
  rollout.spec.queue.push(...queued);
  for (const run of failedJobs(rollout)) run.retried = true;
  if (!rollout.spec.paused?.by) lift(draft);
  decide(draft, "command", text, signature.by);
}

export function skip(draft: Draft, names: string[], reason: string, text: string, by: string): void {
  const { rollout } = draft;
  for (const name of names) if (!rollout.spec.clusters[name]) setTarget(draft, name, STABLE);
  const clusters = clustersIn(rollout);
  for (const { name, spec } of clusters) if (names.includes(name)) spec.skipped = reason;
  const { paused } = rollout.spec;
  const failed = clusters.filter(({ status }) => status.failure);
  const wasPausedForThem = paused && !paused.by && !paused.drift && failed.some(({ name }) => names.includes(name));
  if (wasPausedForThem && failed.every(({ spec }) => spec.skipped !== undefined || spec.target.kind === "stable"))
    lift(draft);
  decide(draft, "command", text, by);
}
