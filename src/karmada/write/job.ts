// A Job that runs in one cluster alone. It is created suspended, so that one from a late worker starts no pod.
import { hash } from "node:crypto";
import type { Redactor } from "../../common/redact.js";
import { alreadyExists, hasStatus } from "../../kube/client.js";
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { KubeObject, Metadata } from "../../kube/types.js";
import type { CheckResult } from "../../planner/model/cluster-status.js";
import type { Labels } from "../../planner/model/labels.js";
import { isSkipped, type Rollout } from "../../planner/model/rollout.js";
import { workloadsIn } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedBinding, CachedJob } from "../cache/transforms.js";
import type { Recorder } from "../members/stuck-pods.js";
import { bindingName, namesOf, ROLLOUT_LABEL } from "../names.js";
import { testUid } from "./patch.js";
import { confinedTo } from "./policies.js";

/** While this field is true, the Job starts no pod wherever it lands. */
const HOLD = { Job: "suspend", BroadcastJob: "paused" } as const;

/** One Job of a rollout's. Its PropagationPolicy has the same name. */
export interface PlacedJob {
  plane: ControlPlane;
  rollout: Rollout;
  record: Recorder;
  kind: keyof typeof HOLD;
  name: string;
  cluster: string;
  /** For the audit log: "check smoke". */
  purpose: string;
}

/** The same for the same `run`, so that whoever comes second finds the first one's Job. */
export function jobNameOf(rollout: Rollout, run: unknown[]): string {
  return `${namesOf(rollout).canary}-${hash("sha256", JSON.stringify(run)).slice(0, 7)}`;
}

function titleOf({ kind, name, purpose, cluster }: PlacedJob): string {
  return `${kind} ${name} for ${purpose} in ${cluster}`;
}

function pathTo({ kind, rollout, name }: PlacedJob): string {
  return pathOf(kind, rollout.workload.namespace, name);
}

export function policyPathOf({ rollout, name }: PlacedJob): string {
  return pathOf("PropagationPolicy", rollout.workload.namespace, name);
}

function bindingOf({ plane, rollout, kind, name }: PlacedJob): CachedBinding | undefined {
  return plane.bindings.get(rollout.workload.namespace, bindingName(kind, name));
}

export function jobWorkOf({ plane, rollout, name, cluster }: PlacedJob): CachedJob | undefined {
  const work = plane.works.get(`${rollout.workload.namespace}/${name}`, cluster);
  return work && "status" in work ? work : undefined;
}

export async function findJob(job: PlacedJob): Promise<{ uid: string; isSuspended: boolean } | undefined> {
  const found = await job.plane.client.find<KubeObject & { spec: Record<string, unknown> }>({ path: pathTo(job) });
  return found && { uid: found.metadata.uid ?? "", isSuspended: Boolean(found.spec[HOLD[job.kind]]) };
}

/** The policy comes first, or a broad one of the user's would claim the Job. `since` tells tries apart in the audit log. */
export async function createJob(
  job: PlacedJob,
  manifest: { metadata?: Pick<Metadata, "labels" | "annotations">; spec: object },
  annotations: Labels,
  since?: number,
): Promise<void> {
  const { plane, rollout, record, kind, name, cluster } = job;
  // The one before it has yet to go.
  if (bindingOf(job) ?? jobWorkOf(job)) return;
  const { client } = plane;
  const { namespace } = rollout.workload;
  const labels = { [ROLLOUT_LABEL]: rollout.id };
  await record(`create-${name}-${since}`, `create ${titleOf(job)}, not started, and its PropagationPolicy`);
  // Or Karmada would drop a field that is misspelt, and run the Job without it.
  const post = (path: string, body: object): Promise<KubeObject | undefined> =>
    client
      .request<KubeObject>({ method: "POST", path: `${path}?fieldValidation=Strict`, body })
      .catch((error: unknown) => {
        if (!alreadyExists(error)) throw error;
        return client.find<KubeObject>({ path: `${path}/${name}` });
      });

  const policy = await post(pathOf("PropagationPolicy", namespace), {
    ...typeOf("PropagationPolicy"),
    metadata: { name, namespace, labels, annotations },
    spec: { resourceSelectors: [{ ...typeOf(kind), name }], ...confinedTo([cluster]), propagateDeps: true },
  });
  if (!policy || policy.metadata.deletionTimestamp) return;
  plane.placements.put(policy);
  await post(pathOf(kind, namespace), {
    ...typeOf(kind),
    metadata: {
      name,
      namespace,
      labels: { ...manifest.metadata?.labels, ...labels },
      annotations: manifest.metadata?.annotations,
      // So that Karmada collects one that a late worker makes after its policy has gone.
      ownerReferences: [{ ...typeOf("PropagationPolicy"), name, uid: policy.metadata.uid }],
    },
    spec: { ...manifest.spec, [HOLD[kind]]: true },
  });
}

/** Returns true once its own policy places the suspended Job. One that another has claimed is deleted, to be made anew. */
export async function confineJob(job: PlacedJob, uid: string): Promise<boolean> {
  const binding = bindingOf(job);
  if (binding?.uid !== uid) return false;
  if (binding.policy === job.name) return true;
  await job.record(`delete-${uid}`, `delete ${titleOf(job)}, which another policy claimed before it started`);
  await remove(job.plane, pathTo(job), uid);
  return false;
}

export async function startJob(job: PlacedJob, uid: string): Promise<void> {
  await job.record(`start-${uid}`, `start ${titleOf(job)}`);
  const body = [testUid({ name: job.name, uid }), { op: "add", path: `/spec/${HOLD[job.kind]}`, value: false }];
  await job.plane.client.find({ method: "PATCH", path: pathTo(job), body });
}

/** What its member says of it. */
export function judgeJob(job: PlacedJob, hide: Redactor): Omit<CheckResult, "name"> {
  const { kind } = job;
  const { status = {}, error } = jobWorkOf(job) ?? {};
  if (error) return { verdict: "inconclusive", detail: hide(error).slice(0, 300) };
  const { conditions = [], succeeded = 0, failed = 0, desired, phase } = status;
  const [failure, completion] = ["Failed", "Complete"].map((wanted) =>
    conditions.find(({ type, status }) => type === wanted && status === "True"),
  );
  // Kruise's reason is always "Failed".
  const cause = kind === "BroadcastJob" ? failure?.message : failure?.reason;
  if (failure) return { verdict: "fail", detail: `the ${kind} failed${cause ? ` (${cause})` : ""}` };
  // A BroadcastJob may go on or pause after a failure, and waits for ever where no node fits.
  if (kind === "BroadcastJob" && failed > 0)
    return { verdict: "fail", detail: `the ${kind} failed on ${failed} of its nodes` };
  if (phase === "running" && desired === 0) return { verdict: "inconclusive", detail: `the ${kind} fits no node` };
  if (!completion) return { verdict: "pending", detail: `the ${kind} is running` };
  if (succeeded === 0) return { verdict: "inconclusive", detail: `the ${kind} completed without running a pod` };
  return { verdict: "pass", detail: `the ${kind} completed` };
}

export async function deleteJob(job: PlacedJob): Promise<void> {
  const found = await findJob(job).catch((error: unknown) => {
    // Without the right to Jobs, none was made.
    if (!hasStatus(error, 403)) throw error;
  });
  if (!found) return;
  await job.record(`delete-${found.uid}`, `delete ${titleOf(job)}`);
  await remove(job.plane, pathTo(job), found.uid);
}

/** Karmada has let go of it, and its member has too, unless that is skipped or has left the app. */
export function isJobGone(job: PlacedJob): boolean {
  const { plane, rollout, cluster } = job;
  const isPlaced = workloadsIn(rollout).some(({ namespace, kind, name }) =>
    plane.bindings.get(namespace, bindingName(kind, name))?.clusters.some((each) => each.name === cluster),
  );
  return !bindingOf(job) && !(isPlaced && !isSkipped(rollout, cluster) && jobWorkOf(job));
}

/** Deletes the Job, and on a later call its policy, once the Job is gone. */
export async function removeJob(job: PlacedJob, { uid }: Metadata): Promise<void> {
  await deleteJob(job);
  if (!isJobGone(job)) return;
  await job.record(`delete-${uid}`, `delete the PropagationPolicy of ${titleOf(job)}`);
  await remove(job.plane, policyPathOf(job), uid);
}

async function remove({ client }: ControlPlane, path: string, uid: string | undefined): Promise<void> {
  const body = { preconditions: { uid }, propagationPolicy: "Background" };
  await client.request({ method: "DELETE", path, body }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
}
