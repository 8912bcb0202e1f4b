// A check that is a Job: run once for a cluster and its target, in that cluster alone, and removed afterwards.
import { z } from "zod";
import { redactorFor } from "../common/redact.js";
import type { Check } from "../config/checks.js";
import type { JobManifest } from "../config/job.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { Recorder } from "../karmada/members/stuck-pods.js";
import { checkPolicies } from "../karmada/observe/leftovers.js";
import { confineJob, createJob, findJob, jobNameOf, judgeJob, removeJob, startJob } from "../karmada/write/job.js";
import { annotationOf } from "../kube/annotations.js";
import type { Metadata } from "../kube/types.js";
import { isSkipped, type Rollout, targetOf } from "../planner/model/rollout.js";
import { STABLE } from "../planner/model/targets.js";
import { publishedKind } from "../planner/model/words.js";
import { isBeforePolicy, sweepBefore } from "./before.js";
import { jobKind, placedBy } from "./job-policy.js";
import { fillManifest } from "./placeholders.js";
import type { CheckContext, Judgement } from "./provider.js";

/** On a check's PropagationPolicy: what it is for. */
const RUN_ANNOTATION = "rollout-bot/check";

const runSchema = z.object({ check: z.string(), cluster: z.string(), kind: jobKind });
type Run = z.output<typeof runSchema>;

function jobName(rollout: Rollout, { check, cluster }: Run): string {
  const { target = STABLE, step } = rollout.spec.clusters[cluster] ?? {};
  return jobNameOf(rollout, [
    check,
    cluster,
    rollout.spec.releases.length,
    { ...target, kind: publishedKind(target) },
    step,
  ]);
}

/** A failure stands until someone retries. */
function knownResult(rollout: Rollout, run: Run): Judgement | undefined {
  const state = rollout.status.clusters[run.cluster];
  const name = jobName(rollout, run);
  const result = state?.checks?.results.find((each: Judgement) => each.job === name);
  return result?.verdict === "pass" || (result?.verdict === "fail" && state?.failure) ? result : undefined;
}

function isWanted(rollout: Rollout | undefined, run: Run, name: string): boolean {
  if (!rollout || rollout.spec.outcome || isSkipped(rollout, run.cluster)) return false;
  if (targetOf(rollout, run.cluster).kind === "stable") return false;
  return jobName(rollout, run) === name && !knownResult(rollout, run);
}

/** Takes the run one step on. */
export async function checkJob({ name: check, manifest: template }: Check, context: CheckContext): Promise<Judgement> {
  const { rollout, cluster, jobs } = context;
  const { plane, record, reread } = jobs;
  const manifest = fillManifest(template as JobManifest, context);
  const { kind } = manifest;
  const run = { check, cluster, kind };
  const name = jobName(rollout, run);
  const job = { plane, rollout, record, kind, name, cluster, purpose: `check ${check}` };
  const starting: Judgement = { verdict: "pending", detail: `the ${kind} is starting` };
  const known = knownResult(rollout, run);
  if (known) return known;

  const found = await findJob(job);
  const latest = await reread();
  if (!isWanted(latest, run, name))
    return (latest && jobName(latest, run) === name && knownResult(latest, run)) || starting;
  if (!found) {
    await createJob(job, manifest, { [RUN_ANNOTATION]: JSON.stringify(run) }, rollout.status.clusters[cluster]?.since);
    return starting;
  }
  if (!found.isSuspended) return { ...judgeJob(job, redactorFor(manifest)), job: name };
  if (!(await confineJob(job, found.uid))) return starting;
  await startJob(job, found.uid);
  return { verdict: "pending", detail: `the ${kind} is running` };
}

/** Removes each Job that has been judged or is no longer wanted, those of `before` too. */
export async function sweepJobs(plane: ControlPlane, rollout: Rollout, record: Recorder): Promise<void> {
  const sweep = async (policy: Metadata): Promise<void> => {
    const { name, deletionTimestamp } = policy;
    if (deletionTimestamp) return;
    if (isBeforePolicy(rollout, policy)) return sweepBefore({ plane, record }, rollout, policy);
    const run = annotationOf(policy, RUN_ANNOTATION, runSchema);
    if (run && isWanted(rollout, run, name)) return;
    // One with a damaged annotation goes too. If its check still wants it, that makes it anew.
    const own = { plane, rollout, record, name };
    const job = run ? { ...run, ...own, purpose: `check ${run.check}` } : await placedBy(own);
    if (job) await removeJob(job, policy);
  };
  if (!rollout.status.recovered) await Promise.all(checkPolicies(plane, rollout).map(sweep));
}
