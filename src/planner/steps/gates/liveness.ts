import { type ActiveCluster, clusterNames, type PlanContext, requestProbe, waitUntil } from "../../context.js";
import type { FleetCluster } from "../../model/fleet.js";
import type { Step } from "../../model/spec.js";
import type { Waiting } from "../../model/status.js";
import { resend } from "../../replicas/desired.js";
import { activeWorkloads } from "../../workloads.js";
import { soakEnd } from "./health.js";

/** A probe is trusted for this long. */
const FRESH_FOR = 10_000;
const PROBE_AGAIN = 500;
const LATEST = 10;

/**
 * Those that have to answer before a step goes on in `moving`: these, any that has not answered since it succeeded, and
 * the ten that succeeded last. So a step costs no more for the clusters that came before it. Finalize asks them all.
 */
export function toVerify(
  context: PlanContext,
  step: Step,
  succeeded: ActiveCluster[],
  moving: FleetCluster[],
): ActiveCluster[] {
  const healthyAt = ({ status }: ActiveCluster): number => status.healthyAt ?? context.now;
  const latestFirst = succeeded.toSorted((a, b) => healthyAt(b) - healthyAt(a));
  const latest = new Set(latestFirst.slice(0, LATEST));
  return succeeded.filter(
    (member) =>
      latest.has(member) ||
      moving.includes(member.cluster) ||
      !hasAnswered(context, member, soakEnd(context, step, member)),
  );
}

/** While the rollout waits for a click, so that the click finds it done. */
export function probeAhead(context: PlanContext, healthy: ActiveCluster[]): void {
  for (const { cluster, status } of healthy.length > LATEST ? healthy : [])
    if (status.probe?.reach !== "denied" && (status.probe?.at ?? 0) < (status.healthyAt ?? 0))
      requestProbe(context, cluster.name);
}

function hasAnswered({ rules }: PlanContext, { status: { probe, checks } }: ActiveCluster, since: number): boolean {
  const areChecksDone = rules.checkInterval === undefined || (checks && checks.at >= since && !checks.pendingSince);
  return probe?.reach === "ok" && !probe.problem && probe.at >= since && areChecksDone === true;
}

/** Status says nothing of a member that has died since, so each must answer now. */
export function verifyAlive(context: PlanContext, step: Step, members: ActiveCluster[]): Waiting | undefined {
  const unproven = members.filter((member) => !verify(context, step, member));
  return unproven.length > 0 ? { kind: "pods", code: "Rechecking", clusters: clusterNames(unproven) } : undefined;
}

function verify(context: PlanContext, step: Step, member: ActiveCluster): boolean {
  const { probe, checks, reachedAt = 0 } = member.status;
  const withChecks = context.rules.checkInterval !== undefined;
  const needed = Math.max(step.askedAt, soakEnd(context, step, member));
  const isStale = ((withChecks ? checks?.at : probe?.at) ?? 0) < Math.max(needed, context.now - FRESH_FOR);
  if (!isStale && withChecks && checks?.pendingSince !== undefined) return false;
  // With a problem, the member knows of an unready pod that Karmada has not reported yet.
  if (isStale || probe?.problem) {
    if (isStale || waitUntil(context, (probe?.at ?? 0) + PROBE_AGAIN))
      requestProbe(context, member.cluster.name, withChecks);
    return false;
  }
  // Without the proxy, the proof is that it observes a fresh generation.
  // A CronJob observes none.
  const [desired] = activeWorkloads(member).flatMap(({ cluster, status }) =>
    cluster.podless ? [] : (status.stable ?? status.canary ?? []),
  );
  if (probe?.reach !== "denied" || !desired) return true;
  if (desired.sentAt >= needed && reachedAt >= context.now - FRESH_FOR) return true;
  resend(context, desired);
  return false;
}
