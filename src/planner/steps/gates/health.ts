// A gate returns what it is waiting for, or nothing when it is open. It changes nothing.
import { type ActiveCluster, activeClusters, clusterNames, type PlanContext } from "../../context.js";
import { isHealthy, isSuspended, isUnproven } from "../../health/assess.js";
import { failingCheck, inconclusiveCheck } from "../../health/checks.js";
import { soakBefore } from "../../model/pace.js";
import type { Reason } from "../../model/reasons.js";
import type { Step } from "../../model/spec.js";
import type { Waiting } from "../../model/status.js";
import { newPods } from "../../model/targets.js";
import { isReadyFor } from "./overlap.js";

const TROUBLES: [Reason["code"], (member: ActiveCluster) => unknown][] = [
  ["Unreachable", ({ status }) => status.unreachableSince !== undefined],
  ["DispatchSuspended", isSuspended],
  ["Failed", ({ spec, status }) => status.failure && spec.target.kind !== "stable"],
  ["Unproven", isUnproven],
  ["ChecksInconclusive", inconclusiveCheck],
  ["Stuck", ({ status }) => status.alerted],
];

/** The clusters whose health decides whether the release may spread. A share of no pods proves nothing. */
export function gatingClusters(context: PlanContext): ActiveCluster[] {
  return activeClusters(context).filter(
    ({ cluster, spec: { target, skipped } }) =>
      skipped === undefined && (target.kind === "promoted" || newPods(target, cluster, context.fleet.clusters) > 0),
  );
}

export function heldBy(stuck: string[], cause: Reason | undefined): Waiting {
  return { kind: "person", code: "ClustersHeld", clusters: stuck, cause, stuck };
}

export function troubleGate(members: ActiveCluster[]): Waiting | undefined {
  const trouble = TROUBLES.find(([, applies]) => members.some(applies));
  return trouble ? heldBy(clusterNames(members.filter(trouble[1])), { code: trouble[0] }) : failingCheckGate(members);
}

/** A tolerated failure needs nobody's decision, but it holds even the clusters that the pace would let in beside it. */
function failingCheckGate(members: ActiveCluster[]): Waiting | undefined {
  const name = members.map(failingCheck).find(Boolean)?.name;
  const clusters = clusterNames(members.filter((member) => failingCheck(member)?.name === name));
  return name === undefined ? undefined : { kind: "pods", code: "CheckFailing", name, clusters };
}

export function podsGate(members: ActiveCluster[]): Waiting | undefined {
  const unhealthy = members.filter((member) => !isHealthy(member));
  const code = unhealthy.every(({ spec }) => spec.target.kind === "stable") ? "OldVersionNotBack" : "PodsNotReady";
  return unhealthy.length > 0 ? { kind: "pods", code, clusters: clusterNames(unhealthy) } : undefined;
}

export function soakEnd(context: PlanContext, step: Step, member: ActiveCluster): number {
  const { healthyAt = Infinity, newPodsReadyAt = Infinity } = member.status;
  if (isReadyFor(context, step, member)) return newPodsReadyAt;
  return healthyAt + soakBefore(context.rollout, context.rules, step, member.spec);
}

export function hasSucceeded(context: PlanContext, step: Step, member: ActiveCluster): boolean {
  return (isHealthy(member) || isReadyFor(context, step, member)) && context.now >= soakEnd(context, step, member);
}

export function successGate(context: PlanContext, step: Step, members: ActiveCluster[]): Waiting | undefined {
  const unfinished = members.filter((member) => !hasSucceeded(context, step, member));
  if (unfinished.length === 0) return undefined;
  const until = Math.max(...unfinished.map((member) => soakEnd(context, step, member)));
  return podsGate(unfinished) ?? { kind: "soak", code: "Soaking", clusters: clusterNames(unfinished), until };
}
