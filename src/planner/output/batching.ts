// Clusters of one step get ready moments apart. Their next changes wait for each other, so that one write carries all.
import { type ActiveCluster, activeClusters, type PlanContext, waitUntil } from "../context.js";
import type { ClusterStatus, DesiredWorkload } from "../model/cluster-status.js";
import type { ObservedWorkload } from "../model/fleet.js";
import { statusesIn } from "../model/workloads.js";

const LONGEST_HOLD = 1000;
/** Karmada works through its changes at a fixed rate, so one write ends an undo sooner than one for each cluster. */
const LONGEST_HOLD_OF_UNDO = 500;

function hasNews({ stable, canary }: ClusterStatus): boolean {
  return stable?.unwritten === true || canary?.unwritten === true;
}

/** It has no next change yet, or one that would change again as the rest of its pods get ready. */
function isInFlight({ fleet }: PlanContext, { cluster, spec, status }: ActiveCluster): boolean {
  const { stable, canary, reachedAt, unreachableSince, failure } = status;
  if (!(stable ?? canary) || (reachedAt ?? unreachableSince ?? spec.skipped ?? failure) !== undefined) return false;
  const isStarting = (desired: DesiredWorkload | undefined, observed: ObservedWorkload | undefined): boolean =>
    desired !== undefined && !desired.unwritten && (observed?.available ?? 0) < desired.replicas;
  return !hasNews(status) || isStarting(stable, cluster.stable) || isStarting(canary, fleet.canaries[cluster.name]);
}

/** Returns true while the writes are held. A new decision and old pods that come back never wait. */
export function holdForBatch(context: PlanContext): boolean {
  const { status } = context.rollout;
  // Several workloads are never all at rest together, so each would only wait for the others.
  if (context.urgent || context.rollout.workloads || status.lastDecision.at > (status.writtenAt ?? 0)) return false;
  const members = activeClusters(context);
  const ahead = members.filter((member) => hasNews(member.status));
  const steps = new Set(ahead.map(({ spec }) => spec.step));
  // The next step follows the probes at once.
  const isProbing = status.waiting?.code === "Rechecking" && ahead.some((member) => member.status.newPodsReadyAt);
  if (!isProbing && !members.some((member) => steps.has(member.spec.step) && isInFlight(context, member))) return false;
  const longest = ahead.some(({ spec }) => spec.target.kind === "stable") ? LONGEST_HOLD_OF_UNDO : LONGEST_HOLD;
  return !waitUntil(context, (status.batchingSince ??= context.now) + longest);
}

export function markWritten({ rollout: { status }, now }: PlanContext): void {
  status.writtenAt = now;
  for (const { stable, canary } of Object.values(status.clusters).flatMap(statusesIn))
    for (const desired of [stable, canary]) if (desired?.unwritten) desired.unwritten = undefined;
}
