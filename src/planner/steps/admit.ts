// Lets a step's next clusters in, as the pace and the gates allow.
import { setTarget } from "../actions/targets.js";
import { type ActiveCluster, clusterNames, type PlanContext, tell } from "../context.js";
import { isHealthy } from "../health/assess.js";
import type { FleetCluster } from "../model/fleet.js";
import { batchesOf } from "../model/pace.js";
import type { Reason } from "../model/reasons.js";
import { currentRelease } from "../model/rollout.js";
import type { Step } from "../model/spec.js";
import type { Waiting } from "../model/status.js";
import { isFurther } from "../model/targets.js";
import { listOf, namesIn, stepName } from "../model/words.js";
import { approvalGate } from "./gates/approval.js";
import { freezeGate } from "./gates/freeze.js";
import { hasSucceeded, heldBy, successGate } from "./gates/health.js";
import { jobGate } from "./gates/jobs.js";
import { toVerify, verifyAlive } from "./gates/liveness.js";

export const STARTING: Waiting = { kind: "pods", code: "StartingStep" };

function obstacleIn({ conflict, ready, suspended }: FleetCluster): Reason | undefined {
  if (conflict) return { code: "OverrideConflict", text: conflict };
  return suspended ? { code: "DispatchSuspended" } : ready ? undefined : { code: "Unreachable" };
}

/** `pending` are those of the step's `clusters` that have yet to get its target. */
export function admit(
  context: PlanContext,
  step: Step,
  clusters: FleetCluster[],
  pending: FleetCluster[],
  gating: ActiveCluster[],
): Waiting {
  const { rollout, rules } = context;
  const batches = step.together ? [{ clusters, concurrency: clusters.length }] : batchesOf(rules, step.kind, clusters);
  const waitingTheirTurn = new Set(pending);
  // The batches hold all of the step's clusters.
  const batch = batches.find((candidate) => candidate.clusters.some((cluster) => waitingTheirTurn.has(cluster)))!;

  // Only a cluster of this batch and this step may still be on its way, and it takes a slot until it has soaked.
  const inBatch = new Set(batch.clusters);
  const unfinished = gating.filter((member) => !hasSucceeded(context, step, member));
  // One that was healthy and no longer says so is not on its way: it may be dead.
  const mayOverlap = ({ cluster, spec, status }: ActiveCluster): boolean =>
    spec.step === step.id &&
    inBatch.has(cluster) &&
    status.terminalSince === undefined &&
    (status.healthyAt === undefined || status.reachedAt !== undefined);
  const slots = unfinished.every(mayOverlap) ? batch.concurrency - unfinished.length : 0;
  if (slots <= 0) return successGate(context, step, unfinished) ?? STARTING;

  const due = batch.clusters.filter((cluster) => waitingTheirTurn.has(cluster)).slice(0, slots);
  const stuck = due.filter((cluster) => obstacleIn(cluster));
  const next = due.filter((cluster) => !stuck.includes(cluster));
  // One dead cluster must not keep the others on a bad release.
  if (stuck[0] && (next.length === 0 || !rollout.spec.rollbackOf)) return heldBy(namesIn(stuck), obstacleIn(stuck[0]));
  const frozen = freezeGate(context, step);
  if (frozen) return frozen;
  const why: Reason =
    step.kind === "finalize" ? { code: "ToFinalize" } : { code: "ToTakeStep", to: step.to, clusters: namesIn(pending) };
  const approvals = next.map((cluster) => approvalGate(context, step, why, cluster));
  const allowed = next.filter((_, index) => !approvals[index]);
  if (allowed.length === 0) return approvals[0] ?? STARTING;
  const succeeded = gating.filter((member) => !unfinished.includes(member));
  const probed = toVerify(context, step, succeeded, allowed);
  const waiting = jobGate(context, currentRelease(rollout), allowed, () => verifyAlive(context, step, probed));
  if (waiting) return waiting;

  const state = probed.every(isHealthy) ? "checked and healthy" : "checked, with every new pod ready";
  const because = probed.length > 0 ? `: ${listOf(clusterNames(probed))} ${state}` : "";
  for (const cluster of allowed) enter(context, step, cluster);
  rollout.status.activeAt = context.now;
  tell(context, "decision", `${stepName({ to: step.to, clusters: namesIn(allowed) })}${because}.`);
  return STARTING;
}

function enter(context: PlanContext, { to, id }: Step, cluster: FleetCluster): void {
  const spec = context.rollout.spec.clusters[cluster.name];

  // A step that changes no pod here has nothing new to soak.
  if (
    spec?.target.kind === "wave" &&
    to.kind === "wave" &&
    !isFurther(to, spec.target, cluster, context.fleet.clusters)
  )
    spec.target = to;
  else setTarget(context, cluster.name, to, id);
}
