// What is certain about the pods of one workload in one cluster, while changes and status are still on their way.
import { isDeepStrictEqual } from "node:util";
import type { PlanContext, Scaling } from "../context.js";
import { resolveLimits } from "../model/amounts.js";
import type { ClusterStatus, DesiredWorkload } from "../model/cluster-status.js";
import { FIRST_BOT_GENERATION, type FleetCluster, type ObservedWorkload } from "../model/fleet.js";
import type { Rollout } from "../model/rollout.js";

export interface WorkloadState {
  /** For the log. */
  name: string;
  desired: DesiredWorkload;
  observed?: ObservedWorkload;
  /** The member has exactly the desired pods. */
  arrived: boolean;
  /** They are all available as well. */
  settled: boolean;
  /** At least this many are ready, and no change on its way takes them. */
  ready: number;
  /** There are never more than this, whichever generation the member is acting on. */
  maxReplicas: number;
}

/** How far a roll may go above and below the replicas. */
export interface Budget {
  surge: number;
  unavailable: number;
}

const NO_BUDGET: Budget = { surge: 0, unavailable: 0 };

export function budgetOf({ spec: { options } }: Rollout, cluster: FleetCluster): Budget {
  return resolveLimits(options.surge ?? cluster.surge, options.unavailable ?? cluster.unavailable, cluster.size);
}

function hasArrived(desired: DesiredWorkload, observed: ObservedWorkload | undefined): boolean {
  return (
    !desired.leaving &&
    observed?.dispatchedGeneration === desired.generation &&
    observed.observedGeneration === desired.generation &&
    observed.intact &&
    observed.replicas === desired.replicas &&
    observed.updated >= desired.replicas - (desired.partition ?? 0)
  );
}

/** Narrows the bounds of a workload that has arrived, and returns its state. */
export function track(name: string, desired: DesiredWorkload, observed: ObservedWorkload | undefined): WorkloadState {
  const arrived = hasArrived(desired, observed);
  if (arrived) {
    desired.minAvailable = desired.maxReplicas = desired.replicas;
    desired.rollingFrom = desired.pinning = desired.overridesChanged = undefined;
  }
  const { available = 0, replicas = 0, healthy } = observed ?? {};
  const settled = arrived && healthy === true && available === desired.replicas;
  const [ready, maxReplicas] = [Math.min(available, desired.minAvailable), Math.max(replicas, desired.maxReplicas)];
  return { name, desired, observed, arrived, settled, ready, maxReplicas };
}

/** Stands for a workload that the bot does not override. It is stored only once it is updated. */
export function unmanaged({ overrides }: FleetCluster, replicas: number, generation = 0): DesiredWorkload {
  const bounds = { minAvailable: replicas, maxReplicas: replicas };
  return { generation, revision: 0, replicas, pinned: false, overrides, sentAt: 0, ...bounds };
}

export function isSent({ desired }: WorkloadState): boolean {
  return desired.sentAt > 0;
}

export function isRolling({ desired }: WorkloadState): boolean {
  return desired.rollingFrom !== undefined;
}

/** Once the release is the template, a canary workload on its way out holds up only the close. */
export function isRidOfCanary({ spec }: Rollout, { canary }: ClusterStatus): boolean {
  return !canary || (canary.leaving === true && spec.outcome?.kind === "finalized");
}

/** Generations rise with the clock, so that none repeats in a later rollout either. */
export function nextGeneration({ rollout: { status }, now }: PlanContext, after = 0): number {
  // One of this very millisecond may be out already.
  return (status.lastGeneration = Math.max(status.lastGeneration, FIRST_BOT_GENERATION + now, after + 1));
}

export function resend(context: PlanContext, desired: DesiredWorkload): void {
  const generation = nextGeneration(context, desired.generation);
  Object.assign(desired, { generation, sentAt: context.now, unwritten: true });
}

/** A member's status is seldom more than a generation or two behind. */
export function leaveRevision(desired: DesiredWorkload): void {
  const { earlier = [], generation: until, revision, sentAt } = desired;
  if (sentAt > 0) desired.earlier = [...earlier, { until, revision }].slice(-3);
}

/** Sets the replicas, and widens the bounds to all that the member may do on its way there. */
export function resize(
  desired: DesiredWorkload,
  replicas: number,
  budget: Budget,
  rollingFrom = desired.rollingFrom,
): void {
  // Cut in mid-roll, it may lose any of its ready pods.
  if (desired.rollingFrom !== undefined && replicas < desired.replicas) desired.minAvailable = 0;
  const { surge, unavailable } = rollingFrom === undefined ? NO_BUDGET : budget;
  desired.minAvailable = Math.max(0, Math.min(desired.minAvailable, replicas - unavailable));
  desired.maxReplicas = Math.max(desired.maxReplicas, replicas + surge);
  Object.assign(desired, { replicas, rollingFrom });
}

type Update = Partial<
  Pick<DesiredWorkload, "revision" | "replicas" | "pinned" | "limits" | "overrides" | "partition" | "paused">
>;

export function update(context: PlanContext, workload: WorkloadState, fields: Update, budget = NO_BUDGET): void {
  const { desired, maxReplicas } = workload;
  const changes = (key: keyof Update): boolean => key in fields && !isDeepStrictEqual(fields[key], desired[key]);
  if (!(Object.keys(fields) as (keyof Update)[]).some(changes)) return;

  const rolls = maxReplicas > 0 && (changes("revision") || (changes("overrides") && !isRolling(workload)));
  if (fields.pinned && !desired.pinned) desired.pinning = true;
  if (changes("revision")) leaveRevision(desired);
  if (changes("overrides")) desired.overridesChanged = true;
  desired.maxReplicas = maxReplicas;
  resize(desired, fields.replicas ?? desired.replicas, budget, rolls ? desired.revision : desired.rollingFrom);
  resend(context, Object.assign(desired, fields));
  Object.assign(workload, track(workload.name, desired, workload.observed));
}

/** Every change of replicas is explained before it is made. */
export function noteScaling(
  context: PlanContext,
  { name, desired }: WorkloadState,
  decision: Pick<Scaling, "to" | "reason" | "numbers">,
): void {
  if (decision.to !== desired.replicas) context.scaling.push({ workload: name, from: desired.replicas, ...decision });
}

/** Takes the canary workload out of a cluster. Its pods count until its Work is gone. */
export function withdraw(context: PlanContext, workload: WorkloadState): void {
  const { name, desired, observed, maxReplicas } = workload;
  if (!isSent(workload)) return;
  if (!desired.leaving) desired.unwritten = true;
  noteScaling(context, workload, { to: 0, reason: "Target", numbers: {} });
  Object.assign(desired, { leaving: true, replicas: 0, minAvailable: 0, maxReplicas, rollingFrom: undefined });
  Object.assign(workload, track(name, desired, observed));
}
