// What the results of an app's checks mean for one cluster.
import { type ActiveCluster, type PlanContext, requestProbe, tell, waitUntil } from "../context.js";
import type { CheckResult, ClusterStatus } from "../model/cluster-status.js";
import { deadlineOf } from "../model/pace.js";
import type { Reason } from "../model/reasons.js";

const PENDING_PROBE = 2000;
const TREND_LENGTH = 8;

export function recordChecks(status: ClusterStatus, results: CheckResult[], at: number): void {
  const { trends = {}, inconclusiveRuns = 0, pendingSince = at } = status.checks ?? {};
  const trendOf = ({ name, value }: CheckResult): number[] =>
    (trends[name] ?? []).concat(value ?? []).slice(-TREND_LENGTH);
  status.checks = {
    at,
    results,
    trends: Object.fromEntries(results.map((result) => [result.name, trendOf(result)])),
    inconclusiveRuns: results.some(({ verdict }) => verdict === "inconclusive") ? inconclusiveRuns + 1 : 0,
    pendingSince: results.some(({ verdict }) => verdict === "pending") ? pendingSince : undefined,
  };
}

/** Results from before the pods were there say nothing of them. Scaling a healthy cluster voids none. */
function currentChecks({ checks, reachedAt, healthyAt }: ClusterStatus): ClusterStatus["checks"] {
  return checks && reachedAt !== undefined && (healthyAt !== undefined || checks.at >= reachedAt) ? checks : undefined;
}

export function inconclusiveCheck({ spec, status }: ActiveCluster): CheckResult | undefined {
  if (spec.target.kind === "stable") return undefined;
  return currentChecks(status)?.results.find(({ verdict }) => verdict === "inconclusive");
}

/** Returns the reason for a failure, and nothing while the result is open. */
export function assessChecks(context: PlanContext, member: ActiveCluster, wanted: number): Reason | "pass" | void {
  const { rollout, rules } = context;
  const { cluster, status } = member;
  if (rules.checkInterval === undefined || wanted === 0 || rollout.spec.outcome) {
    // A cluster that is not checked must not be held by what was found before.
    if (inconclusiveCheck(member)) status.checks = undefined;
    return "pass";
  }
  const checks = currentChecks(status);
  if (!checks) return requestProbe(context, cluster.name, true);
  const [failed, unsure, pending] = ["fail", "inconclusive", "pending"].map((wantedVerdict) =>
    checks.results.find(({ verdict }) => verdict === wantedVerdict),
  );
  if (waitUntil(context, checks.at + (pending ? PENDING_PROBE : rules.checkInterval)))
    requestProbe(context, cluster.name, true);
  if (failed) return { code: "CheckFailed", name: failed.name, text: failed.detail };
  if (unsure) {
    status.healthyAt = undefined;
    // The first run often finds no data yet, which is no reason to call anyone.
    if (status.alerted || checks.inconclusiveRuns <= 1) return undefined;
    status.alerted = true;
    const advice = "The rollout holds: mend the check, skip the cluster or abort.";
    return tell(
      context,
      "alert",
      `Check ${unsure.name} is inconclusive in ${cluster.name}: ${unsure.detail}. ${advice}`,
    );
  }
  if (!pending) return "pass";
  // A later run resets no soak, and has a deadline of its own.
  const began = status.healthyAt === undefined ? status.since : (checks.pendingSince ?? checks.at);
  const amount = deadlineOf(rollout, rules);
  return waitUntil(context, began + amount) ? { code: "CheckTimedOut", name: pending.name, amount } : undefined;
}
