// Runs the Jobs of `before` as the planner has recorded them, and reports what Karmada and the member say.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { type Redactor, redactorFor } from "../common/redact.js";
import { Refusal } from "../common/refusal.js";
import type { BeforeManifest } from "../config/before.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { jobProblem } from "../karmada/members/job-pods.js";
import { bindingName } from "../karmada/names.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import {
  confineJob,
  createJob,
  deleteJob,
  findJob,
  isJobGone,
  jobNameOf,
  jobWorkOf,
  judgeJob,
  type PlacedJob,
  policyPathOf,
  removeJob,
  startJob,
} from "../karmada/write/job.js";
import { annotate, testUid } from "../karmada/write/patch.js";
import { recordAnnotation } from "../karmada/write/records.js";
import { annotationOf } from "../kube/annotations.js";
import { hasStatus } from "../kube/client.js";
import { sourceOf, withConfigMaps } from "../kube/config-map.js";
import { referencesOf } from "../kube/pod-template.js";
import type { KubeObject, Metadata } from "../kube/types.js";
import type { JobReport, JobRun } from "../planner/model/cluster-status.js";
import { runId, withQueuedRelease } from "../planner/model/jobs.js";
import { latestRelease, type Rollout } from "../planner/model/rollout.js";
import { workloadsIn, workloadsOf } from "../planner/model/workloads.js";
import { withReleaseImages } from "../release/images.js";
import { placedBy } from "./job-policy.js";
import { fillManifest } from "./placeholders.js";
import type { CheckContext } from "./provider.js";

/** On the PropagationPolicy: which Job and cluster it is for, and the uid of the Job that was let start. */
const BEFORE_ANNOTATION = "rollout-bot/before";
const STARTED_ANNOTATION = "rollout-bot/started";
const ARRIVAL = { patience: 2000, pause: 25 };

type Policy = KubeObject & { spec: { suspension?: object } };
const purposeSchema = z.object({ name: z.string(), cluster: z.string() });
type Purpose = z.output<typeof purposeSchema>;

function placed(
  jobs: Pick<PlacedJob, "plane" | "record">,
  rollout: Rollout,
  name: string,
  purpose: Purpose,
): PlacedJob {
  return { ...jobs, rollout, kind: "Job", name, cluster: purpose.cluster, purpose: `before ${purpose.name}` };
}

function nameOfRun(rollout: Rollout, run: JobRun): string {
  return jobNameOf(rollout, [runId(run)]);
}

/** Hides the secrets of the app's Jobs and of its workloads. */
export function jobRedactor(plane: ControlPlane, { before }: App, rollout: Rollout): Redactor {
  const all = [
    redactorFor(before),
    ...workloadsOf(withQueuedRelease(rollout)).map(({ workload, spec }) => redactorOf(plane, workload, spec.releases)),
  ];
  return (text) => all.reduce((rest, hide) => hide(rest), text);
}

/** Takes each run in this cluster one step on. */
export function advanceJobs(app: App, context: CheckContext): Promise<JobReport[]> {
  const { rollout, cluster, jobs } = context;
  const hide = (text: string): string => jobRedactor(jobs.plane, app, rollout)(text).slice(0, 300);
  const advance = async (run: JobRun): Promise<JobReport> => {
    const given = app.before.find(({ name }) => name === run.name)?.manifest;
    const report = await advanceRun(context, run, given, hide).catch((error: Error): Omit<JobReport, "id"> => {
      // Anything but a refusal may pass, and says nothing against the release.
      const terminal = run.state === "pending" && (error instanceof Refusal || hasStatus(error, 400, 403, 422));
      return { phase: "creating", problem: { text: hide(error.message), terminal } };
    });
    return { id: runId(run), ...report };
  };
  const runs = (rollout.status.jobs ?? []).filter(
    (run) => run.cluster === cluster && (run.state === "running" || (run.state === "pending" && !rollout.spec.outcome)),
  );
  return Promise.all(runs.map(advance));
}

async function advanceRun(
  context: CheckContext,
  run: JobRun,
  given: BeforeManifest | undefined,
  hide: Redactor,
): Promise<Omit<JobReport, "id">> {
  const { rollout, jobs } = context;
  const asPlanned = placed(jobs, rollout, nameOfRun(rollout, run), run);
  // In this order, since the policy is marked before the Job starts.
  const found = await findJob(asPlanned);
  const policy = await jobs.plane.client.find<Policy>({ path: policyPathOf(asPlanned) });
  const marks = policy?.metadata.annotations ?? {};
  const job = placed(jobs, rollout, asPlanned.name, purposeIn(policy?.metadata) ?? run);
  const uid = marks[STARTED_ANNOTATION] ?? (run.state === "running" ? run.uid : undefined);

  if (uid === undefined)
    return given ? prepare(context, job, run, manifestFor(given, run, context), found?.uid) : { phase: "creating" };
  if (!policy || found?.uid !== uid) return { phase: "lost", uid };
  if (found.isSuspended) {
    const latest = await stillIn("running", context, run);
    if (!latest) return { phase: "suspended", uid };
    const annotations = Object.entries({ [STARTED_ANNOTATION]: uid, ...recordAnnotation(latest) });
    await patchPolicy(
      job,
      policy,
      annotations.map(([key, value]) => annotate(key, value)),
    );
    await startJob(job, uid);
  }
  if (!policy.spec.suspension && (await hasArrived(job))) {
    // Karmada would put back a Job that its member has lost, and that would run again.
    await job.record(`suspend-${uid}`, `suspend dispatching of Job ${job.name}, which has started`);
    await patchPolicy(job, policy, [{ op: "add", path: "/spec/suspension", value: { dispatching: true } }]);
  }
  return { uid, ...(await progressOf(job, hide)) };
}

/** Creates it suspended, and sees that it could start. `uid` is that of the one which is there. */
async function prepare(
  context: CheckContext,
  job: PlacedJob,
  run: JobRun,
  manifest: BeforeManifest,
  uid: string | undefined,
): Promise<Omit<JobReport, "id">> {
  const { plane, rollout, cluster } = job;
  const waitFor = (text: string): Omit<JobReport, "id"> => ({ phase: "creating", problem: { text, terminal: false } });
  const stopped = rollout.status.jobs?.find(
    (other) => other.state === "stopped" && !isJobGone(placed(job, rollout, nameOfRun(rollout, other), other)),
  );
  if (stopped) return waitFor(`an earlier Job has yet to leave ${stopped.cluster}`);
  if (uid === undefined) {
    const latest = await stillIn("pending", context, run);
    const purpose = JSON.stringify({ name: run.name, cluster });
    if (latest) await createJob(job, manifest, { [BEFORE_ANNOTATION]: purpose, ...recordAnnotation(latest, true) });
    return { phase: "creating" };
  }
  if (!(await confineJob(job, uid))) return { phase: "creating" };
  // A pod would start without one that is optional.
  const copy = [...referencesOf(manifest.spec.template).values()].find(
    ({ kind, name }) =>
      sourceOf(name) !== name &&
      !plane.bindings.get(rollout.workload.namespace, bindingName(kind, name))?.applied.includes(cluster),
  );
  return copy
    ? waitFor(`the release's ConfigMap ${sourceOf(copy.name)} has yet to arrive`)
    : { phase: "suspended", uid };
}

/** The rollout as the store has it now, if the run is in that state there. */
async function stillIn(state: JobRun["state"], { jobs }: CheckContext, run: JobRun): Promise<Rollout | undefined> {
  const latest = await jobs.reread();
  const isIn = latest?.status.jobs?.some((each) => runId(each) === runId(run) && each.state === state);
  return isIn && !latest?.spec.outcome ? latest : undefined;
}

async function patchPolicy(job: PlacedJob, { metadata }: Policy, operations: object[]): Promise<void> {
  await job.plane.client.request({
    method: "PATCH",
    path: policyPathOf(job),
    body: [testUid(metadata), ...operations],
  });
}

/** Waits a moment for the member to start it, so that dispatching stays on no longer than it must. */
async function hasArrived(job: PlacedJob): Promise<boolean> {
  const hasStarted = (): boolean => jobWorkOf(job)?.status.startTime !== undefined;
  for (let waited = 0; waited < ARRIVAL.patience && !hasStarted(); waited += ARRIVAL.pause) await sleep(ARRIVAL.pause);
  return hasStarted();
}

async function progressOf(job: PlacedJob, hide: Redactor): Promise<Pick<JobReport, "phase" | "problem">> {
  const { verdict, detail } = judgeJob(job, hide);
  if (verdict === "pass") return { phase: "succeeded" };
  if (verdict === "inconclusive") return { phase: "running", problem: { text: detail, terminal: true } };
  const isActive = Boolean(jobWorkOf(job)?.status.active);
  const problem = await jobProblem(job.plane, job.rollout, job.cluster, job.name, isActive);
  const text = problem && hide(problem.text);
  if (verdict === "fail")
    return { phase: "failed", problem: { text: text ? `${detail}: ${text}` : detail, terminal: true } };
  return { phase: "running", problem: text ? { ...problem, text } : undefined };
}

function manifestFor(given: BeforeManifest, run: JobRun, context: CheckContext): BeforeManifest {
  const { rollout, cluster, jobs } = context;
  const release = rollout.spec.releases[run.revision - 1] ?? latestRelease(rollout);
  if (release.fingerprint !== run.fingerprint) throw new Error("its release was replaced");
  let manifest: BeforeManifest;
  try {
    manifest = fillManifest(given, context);
  } catch (error) {
    throw new Refusal("release", (error as Error).message);
  }
  const template = withReleaseImages(jobs.plane, workloadsIn(rollout), release, cluster, manifest.spec.template);
  return { ...manifest, spec: { ...manifest.spec, template: withConfigMaps(template, release) } };
}

function purposeIn(policy: Metadata | undefined): Purpose | undefined {
  return annotationOf(policy, BEFORE_ANNOTATION, purposeSchema);
}

function runOf(rollout: Rollout, policy: Metadata): JobRun | undefined {
  return rollout.status.jobs?.find((run) => nameOfRun(rollout, run) === policy.name);
}

/** Either sign is enough, since a Job of `before` that was taken for a check's would be ended early. */
export function isBeforePolicy(rollout: Rollout, policy: Metadata): boolean {
  return policy.annotations?.[BEFORE_ANNOTATION] !== undefined || runOf(rollout, policy) !== undefined;
}

/** The name of the latest Job that was let start in this cluster, if it has not succeeded. */
export function unfinishedJobIn(rollout: Rollout, cluster: string): string | undefined {
  const run = rollout.status.jobs?.findLast((each) => each.cluster === cluster && each.startedAt !== undefined);
  return run?.state === "running" || (run?.state === "failed" && !run.retried) ? nameOfRun(rollout, run) : undefined;
}

/**
 * A policy stays until the rollout ends: it carries the record, and is the proof that its Job has started. Only an undo
 * or a deadline ends a Job early.
 */
export async function sweepBefore(
  jobs: Pick<PlacedJob, "plane" | "record">,
  rollout: Rollout,
  policy: Metadata,
): Promise<void> {
  const state = runOf(rollout, policy)?.state;
  const hasEnded = rollout.spec.outcome && state !== "running";
  if (!hasEnded && state !== "stopped") return;
  const { name } = policy;
  const purpose = purposeIn(policy);
  const job = purpose ? placed(jobs, rollout, name, purpose) : await placedBy({ ...jobs, rollout, name });
  if (job) await (hasEnded ? removeJob(job, policy) : deleteJob(job));
}
