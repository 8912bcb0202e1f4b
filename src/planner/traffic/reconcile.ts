// Moves requests between the stable and the canary workload of one cluster. Pods are ready before requests reach them,
// and requests have left before they go. The stable workload keeps its pods until the release is finalized.
//
//   forward    narrow the Service, canary pods, weight
//   back       weight, canary pods, widen the Service
//   finalized  widen the Service, roll the stable workload, narrow to its new pods, and then as back
import type { PlanContext } from "../context.js";
import { isRouted } from "../model/targets.js";
import { hasRequests, NO_SHARE } from "../model/traffic.js";
import { isRolling, isSent, noteScaling, update } from "../replicas/desired.js";
import type { Progress, Workloads } from "../replicas/goal.js";
import { rollInPlace } from "../replicas/rolling.js";
import { canaryPodsAt, podsToCarry, routeOf, shareAt } from "./goal.js";
import {
  follows,
  isNarrowed,
  isWide,
  narrow,
  noteArrivals,
  type Routed,
  sendShare,
  sentShare,
  whatIsLate,
  widen,
} from "./overrides.js";

/** Returns nothing where the route plays no part, or no longer does. */
export function reconcileTraffic(context: PlanContext, workloads: Workloads): Omit<Progress, "delivered"> | undefined {
  const { cluster, spec, status, stable, canary } = workloads;
  const { outcome, rollbackOf } = context.rollout.spec;
  const route = routeOf(context.rollout);
  if (!route || !(status.traffic ?? isRouted(spec.target))) return undefined;
  const traffic = (status.traffic ??= { size: 0, followed: NO_SHARE });
  traffic.size = Math.max(traffic.size, cluster.size);
  const routed = { ...workloads, route, traffic, seen: cluster.traffic ?? {} };
  noteArrivals(context, routed);

  const isLeaving = spec.target.kind === "stable" || Boolean(outcome ?? rollbackOf);
  // Nothing will be heard from a skipped cluster, so it gets its last state at once.
  if (isLeaving && ((spec.skipped !== undefined && outcome) || leave(context, routed))) {
    update(context, stable, { paused: undefined });
    return (status.traffic = undefined);
  }
  const reached = !isLeaving && advance(context, routed);
  status.stable = isSent(stable) ? stable.desired : undefined;
  status.canary = isSent(canary) ? canary.desired : undefined;
  const ready = readyCanaryPods(routed);
  return {
    reached,
    ready,
    wanted: isLeaving ? 0 : canaryPodsAt(spec.target, traffic.size),
    short:
      !isLeaving && traffic.route !== undefined && ready < Math.max(1, podsToCarry(sentShare(traffic), traffic.size)),
  };
}

function readyCanaryPods({ canary }: Routed): number {
  return canary.desired.leaving ? 0 : (canary.observed?.available ?? 0);
}

/** Requests do not go back to a stable workload that has lost every pod meanwhile, unless they fail anyway. */
function mayReturn(routed: Routed): boolean {
  const { cluster, spec, status, stable } = routed;
  const wasDown = (status.brokenBefore ?? 0) >= cluster.size;
  return stable.observed?.available !== 0 || wasDown || spec.skipped !== undefined || readyCanaryPods(routed) === 0;
}

/** A hotfix starts all of its pods before one that takes requests goes. */
function scaleCanary(context: PlanContext, { canary }: Routed, replicas: number, revision: number): void {
  if (canary.desired.leaving) return;
  noteScaling(context, canary, { to: replicas, reason: "Target", numbers: {} });
  const limits = { surge: "100%", unavailable: 0 };
  update(context, canary, { revision, replicas, pinned: true, limits }, { surge: replicas, unavailable: 0 });
  canary.desired.extra = true;
}

/** Returns true once requests follow the target. */
function advance(context: PlanContext, routed: Routed): boolean {
  const { cluster, spec, stable, canary, traffic, seen } = routed;
  const { paused, releases } = context.rollout.spec;
  const [share, pods] = [shareAt(spec.target), canaryPodsAt(spec.target, traffic.size)];
  const holds = Boolean(paused ?? cluster.suspended);
  traffic.problem = seen.obstacle ?? seen.rejection ?? whatIsLate(context, routed);

  if (!stable.desired.paused && isWide(traffic)) rollInPlace(context, routed, 0);
  if (!holds || traffic.service) narrow(context, routed);

  const { replicas } = canary.desired;
  const mayRun = isNarrowed(traffic) && cluster.dependenciesArrived;
  const takesRelease = holds ? paused?.allowsReplacement && isSent(canary) : true;
  // With no pod yet, it brings the release's dependencies and places the canary Service. Pods that take requests stay.
  if (takesRelease && (mayRun || replicas === 0))
    scaleCanary(context, routed, !holds && mayRun ? Math.max(pods, replicas) : replicas, releases.length);

  const hasPods = canary.settled && canary.desired.revision === releases.length && canary.desired.replicas >= pods;
  const isOpen = isNarrowed(traffic) && !seen.obstacle && !seen.rejection;
  if (seen.obstacle || readyCanaryPods(routed) === 0) sendShare(context, traffic, NO_SHARE);
  else if (!holds && hasPods && isOpen && !seen.error && (seen.endpoints ?? 0) >= pods)
    sendShare(context, traffic, share);

  const isThere = hasPods && isOpen && follows(context, routed, share);
  traffic.problem = isThere ? undefined : traffic.problem;
  return isThere && !context.fleet.claimedByOtherPolicy;
}

/** Returns true once the route and the Service are the user's again, and the canary workload has no pod. */
function leave(context: PlanContext, routed: Routed): boolean {
  const { spec, stable, canary, traffic } = routed;
  const { outcome, rollbackOf, releases, paused } = context.rollout.spec;
  const revision = spec.target.kind === "stable" ? 0 : paused && !outcome ? stable.desired.revision : releases.length;
  const handsOver = outcome?.kind === "finalized" && !rollbackOf && hasRequests(sentShare(traffic));
  traffic.problem = whatIsLate(context, routed);

  if (handsOver && readyCanaryPods(routed) > 0) {
    const hasRolled = stable.desired.revision === revision && !isRolling(stable);
    // Narrowed again, so that the canary pods do not get requests through the Service as they go.
    if (hasRolled) narrow(context, routed);
    else widen(context, routed);
    if (hasRolled && isNarrowed(traffic) && stable.settled) sendShare(context, traffic, NO_SHARE);
  } else if (mayReturn(routed)) {
    sendShare(context, traffic, NO_SHARE);
  } else if (hasRequests(sentShare(traffic))) {
    traffic.problem = "no old pod is ready, so requests stay with the release";
    if (isNarrowed(traffic)) narrow(context, routed);
  }

  const isDrained = follows(context, routed, NO_SHARE);
  if (isDrained && isSent(canary)) scaleCanary(context, routed, 0, canary.desired.revision);
  const isEmpty = isDrained && (canary.maxReplicas === 0 || (canary.desired.leaving === true && !canary.observed));
  if (isEmpty) widen(context, routed);
  if (!stable.desired.paused && isWide(traffic)) rollInPlace(context, routed, revision);
  return isEmpty && isWide(traffic);
}
