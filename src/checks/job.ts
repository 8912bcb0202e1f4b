// A check that is a Job: run once for a cluster and its target, in that cluster alone, and removed afterwards.
import { hash } from "node:crypto";
import { redactorFor } from "../common/redact.js";
import type { Check } from "../config/checks.js";
import type { JobManifest } from "../config/job.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { CachedJob } from "../karmada/cache/transforms.js";
import type { Recorder } from "../karmada/members/stuck-pods.js";
import { bindingName, namesOf, ROLLOUT_LABEL } from "../karmada/names.js";
import { checkPolicies } from "../karmada/observe/leftovers.js";
import { confinedTo } from "../karmada/write/policies.js";
import { hasStatus } from "../kube/client.js";
import { pathOf, typeOf } from "../kube/kinds.js";
import type { KubeObject, Metadata } from "../kube/types.js";
import { isSkipped, type Rollout, targetOf } from "../planner/model/rollout.js";
import { STABLE } from "../planner/model/targets.js";
import { publishedKind } from "../planner/model/words.js";
import { fillManifest } from "./placeholders.js";
import type { CheckContext, Judgement } from "./provider.js";

/** On a check's PropagationPolicy: what it is for. */
const RUN_ANNOTATION = "rollout-bot/check";
/** While this field is true, the Job starts no pod wherever it lands. */
const HOLD = { Job: "suspend", BroadcastJob: "paused" } as const;

interface Run {
  check: string;
  cluster: string;
  kind: JobManifest["kind"];
}

function jobName(rollout: Rollout, { check, cluster }: Run): string {
  const { target = STABLE, step } = rollout.spec.clusters[cluster] ?? {};
  const run = JSON.stringify([
    check,
    cluster,
    rollout.spec.releases.length,
    { ...target, kind: publishedKind(target) },
    step,
  ]);
  return `${namesOf(rollout).canary}-${hash("sha256", run).slice(0, 7)}`;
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

function workOf(plane: ControlPlane, { workload }: Rollout, { cluster }: Run, name: string): CachedJob | undefined {
  const work = plane.works.get(`${workload.namespace}/${name}`, cluster);
  return work && "status" in work ? work : undefined;
}

/** Takes the run one step on. */
export async function checkJob({ name: check, manifest: template }: Check, context: CheckContext): Promise<Judgement> {
  const { rollout, cluster, jobs } = context;
  const { plane, record, reread } = jobs;
  const manifest = fillManifest(template as JobManifest, context);
  const { kind } = manifest;
  const { namespace } = rollout.workload;
  const run = { check, cluster, kind };
  const name = jobName(rollout, run);
  const starting: Judgement = { verdict: "pending", detail: `the ${kind} is starting` };
  const path = pathOf(kind, namespace, name);
  const known = knownResult(rollout, run);
  if (known) return known;

  const job = await plane.client.find<KubeObject & { spec: Record<string, unknown> }>({ path });
  const latest = await reread();
  if (!isWanted(latest, run, name))
    return (latest && jobName(latest, run) === name && knownResult(latest, run)) || starting;
  const binding = plane.bindings.get(namespace, bindingName(kind, name));
  if (!job) {
    if (!binding && !workOf(plane, rollout, run, name)) await create(context, run, manifest);
    return starting;
  }
  if (!job.spec[HOLD[kind]]) return { ...judge(manifest, workOf(plane, rollout, run, name)), job: name };

  const { uid } = job.metadata;
  if (!binding || binding.uid !== uid) return starting;
  if (binding.policy !== name) {
    await record(`delete-${uid}`, `delete ${title(run, name)}, which another policy claimed before it started`);
    await remove(plane, path, uid);
    return starting;
  }
  await record(`start-${uid}`, `start ${title(run, name)}`);
  const body = [
    { op: "test", path: "/metadata/uid", value: uid },
    { op: "add", path: `/spec/${HOLD[kind]}`, value: false },
  ];
  await plane.client.find({ method: "PATCH", path, body });
  return { verdict: "pending", detail: `the ${kind} is running` };
}

function title({ kind, check, cluster }: Run, name: string): string {
  return `${kind} ${name} for check ${check} in ${cluster}`;
}

/** The policy comes first, or a broad one of the user's would claim the Job. */
async function create({ jobs, rollout }: CheckContext, run: Run, manifest: JobManifest): Promise<void> {
  const { plane, record } = jobs;
  const { client } = plane;
  const { namespace } = rollout.workload;
  const name = jobName(rollout, run);
  const labels = { [ROLLOUT_LABEL]: rollout.id };
  const since = rollout.status.clusters[run.cluster]?.since;
  await record(`create-${name}-${since}`, `create ${title(run, name)}, not started, and its PropagationPolicy`);
  const post = (path: string, body: object): Promise<KubeObject | undefined> =>
    client.request<KubeObject>({ method: "POST", path, body }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
      return client.find<KubeObject>({ path: `${path}/${name}` });
    });

  const policy = await post(pathOf("PropagationPolicy", namespace), {
    ...typeOf("PropagationPolicy"),
    metadata: { name, namespace, labels, annotations: { [RUN_ANNOTATION]: JSON.stringify(run) } },
    spec: { resourceSelectors: [{ ...typeOf(run.kind), name }], ...confinedTo([run.cluster]), propagateDeps: true },
  });
  if (!policy || policy.metadata.deletionTimestamp) return;
  plane.placements.put(policy);
  await post(pathOf(run.kind, namespace), {
    ...typeOf(run.kind),
    metadata: {
      name,
      namespace,
      labels: { ...manifest.metadata?.labels, ...labels },
      annotations: manifest.metadata?.annotations,
      // So that Karmada collects one that a late worker makes after its policy has gone.
      ownerReferences: [{ ...typeOf("PropagationPolicy"), name, uid: policy.metadata.uid }],
    },
    spec: { ...manifest.spec, [HOLD[run.kind]]: true },
  });
}

function judge(manifest: JobManifest, { status, error }: CachedJob = { status: {} }): Judgement {
  const { kind } = manifest;
  if (error) return { verdict: "inconclusive", detail: redactorFor(manifest)(error).slice(0, 300) };
  const { conditions = [], succeeded = 0, failed = 0 } = status;
  const [failure, completion] = ["Failed", "Complete"].map((wanted) =>
    conditions.find(({ type, status }) => type === wanted && status === "True"),
  );
  if (failure) return { verdict: "fail", detail: `the ${kind} failed${failure.reason ? ` (${failure.reason})` : ""}` };
  // A BroadcastJob may go on after a failure and complete, and completes at once where no node fits.
  if (kind === "BroadcastJob" && failed > 0)
    return { verdict: "fail", detail: `the ${kind} failed on ${failed} of its nodes` };
  if (!completion) return { verdict: "pending", detail: `the ${kind} is running` };
  if (succeeded === 0) return { verdict: "inconclusive", detail: `the ${kind} completed without running a pod` };
  return { verdict: "pass", detail: `the ${kind} completed` };
}

async function remove({ client }: ControlPlane, path: string, uid: string | undefined): Promise<void> {
  const body = { preconditions: { uid }, propagationPolicy: "Background" };
  await client.request({ method: "DELETE", path, body }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
}

/** Removes each Job that has been judged or is no longer wanted, and its policy once the member has lost the Job. */
export async function sweepJobs(plane: ControlPlane, rollout: Rollout, record: Recorder): Promise<void> {
  const { namespace, kind, name: workload } = rollout.workload;
  const sweep = async ({ name, uid, annotations, deletionTimestamp }: Metadata): Promise<void> => {
    if (deletionTimestamp || !annotations?.[RUN_ANNOTATION]) return;
    const run = JSON.parse(annotations[RUN_ANNOTATION]) as Run;
    if (isWanted(rollout, run, name)) return;
    const path = pathOf(run.kind, namespace, name);
    const job = await plane.client.find<KubeObject>({ path }).catch((error: unknown) => {
      // Without the right to Jobs, none was made.
      if (!hasStatus(error, 403)) throw error;
    });
    if (job) {
      await record(`delete-${job.metadata.uid}`, `delete ${title(run, name)}`);
      await remove(plane, path, job.metadata.uid);
    }
    const isPlaced = plane.bindings
      .get(namespace, bindingName(kind, workload))
      ?.clusters.some((each) => each.name === run.cluster);
    const isHeard = isPlaced && !isSkipped(rollout, run.cluster);
    if (plane.bindings.get(namespace, bindingName(run.kind, name)) || (isHeard && workOf(plane, rollout, run, name)))
      return;
    await record(`delete-${uid}`, `delete the PropagationPolicy of ${title(run, name)}`);
    await remove(plane, pathOf("PropagationPolicy", namespace, name), uid);
  };
  if (!rollout.status.recovered) await Promise.all(checkPolicies(plane, rollout).map(sweep));
}
