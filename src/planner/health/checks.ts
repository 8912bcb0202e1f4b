// What the results of an app's checks mean for one cluster.
import { type ActiveCluster, type PlanContext, requestProbe, tell, waitUntil } from "../context.js";
import type { CheckFailures, CheckResult, ClusterStatus } from "../model/cluster-status.js";
import { deadlineOf } from "../model/pace.js";
import type { Reason } from "../model/reasons.js";
import type { Rollout } from "../model/rollout.js";

const PENDING_PROBE = 2000;
const TREND_LENGTH = 8;

type Checks = NonNullable<ClusterStatus["checks"]>;

/** What stands in for a check's run until its delay is over. One that is failing goes on running. */
export function delayedResult(
  rollout: Rollout,
  cluster: string,
  name: string,
  delay: number,
  now: number,
): CheckResult | undefined {
  const { firstReachedAt = now, checks } = rollout.status.clusters[cluster] ?? {};
  const until = firstReachedAt + delay;
  const isDue = now >= until || countedFailures(checks).some((result) => result.name === name);
  return isDue ? undefined : { name, verdict: "delayed", detail: "delayed", until };
}

/** A step or a Job has the checks run more often than their interval, which must not use the tolerance up. */
function countFailures(before: CheckFailures[], results: CheckResult[], at: number, interval: number): CheckFailures[] {
  return results.flatMap(({ name, verdict }) => {
    const known = before.find((each) => each.name === name);
    const isNew = verdict === "fail" && (!known || at >= known.at + interval);
    return isNew ? { name, count: (known?.count ?? 0) + 1, at } : (known ?? []);
  });
}

export function recordChecks(status: ClusterStatus, results: CheckResult[], at: number, interval = 0): void {
  const { trends = {}, inconclusiveRuns = 0, pendingSince = at, failures = [] } = status.checks ?? {};
  const trendOf = ({ name, value }: CheckResult): number[] =>
    (trends[name] ?? []).concat(value ?? []).slice(-TREND_LENGTH);
  status.checks = {
    at,
    results,
    trends: Object.fromEntries(results.map((result) => [result.name, trendOf(result)])),
    inconclusiveRuns: results.some(({ verdict }) => verdict === "inconclusive") ? inconclusiveRuns + 1 : 0,
    pendingSince: results.some(({ verdict }) => verdict === "pending") ? pendingSince : undefined,
    failures: status.failure ? undefined : countFailures(failures, results, at, interval),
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

function failuresOf(checks: Checks | undefined, { name }: CheckResult): CheckFailures | undefined {
  return checks?.failures?.find((each) => each.name === name);
}

function countedFailures(checks: Checks | undefined): CheckResult[] {
  return (checks?.results ?? []).filter((result) => result.verdict === "fail" && failuresOf(checks, result));
}

/** Its latest run has failed, and the cluster has not. Whatever becomes of the pods, that stands until the next run. */
export function failingCheck({ spec, status }: ActiveCluster): CheckResult | undefined {
  return spec.target.kind === "stable" ? undefined : countedFailures(status.checks)[0];
}

/** Returns the reason if a check has failed more often than it may. */
function judgeFailures(context: PlanContext, { cluster }: ActiveCluster, checks: Checks): Reason | void {
  const failed = checks.results
    .filter(({ verdict }) => verdict === "fail")
    .map((result) => {
      const limit = context.rules.failureLimits?.[result.name] ?? 0;
      return { ...result, limit, failures: failuresOf(checks, result) };
    });
  for (const { name, detail, limit, failures } of failed) {
    if (!failures || failures.count > limit) {
      // Whoever tries this cluster again begins with the whole tolerance.
      checks.failures = undefined;
      return { code: "CheckFailed", name, text: detail };
    }
    const tolerance = `That is ${failures.count} of ${limit} tolerated failures, and nothing goes on until it passes.`;
    if (!failures.told) tell(context, "decision", `Check ${name} failed in ${cluster.name}: ${detail}. ${tolerance}`);
    failures.told = true;
  }
}

/** Returns the reason for a failure, and nothing while the result is open. */
export function assessChecks(context: PlanContext, member: ActiveCluster, wanted: number): Reason | "pass" | void {
  const { rollout, rules } = context;
  const { cluster, status } = member;
  if (rules.checkInterval === undefined || wanted === 0 || rollout.spec.outcome) {
    // A cluster that is not checked must not be held by what was found before.
    if (inconclusiveCheck(member) ?? failingCheck(member)) status.checks = undefined;
    return "pass";
  }
  status.firstReachedAt ??= status.healthyAt ?? context.now;
  const checks = currentChecks(status);
  if (!checks) return requestProbe(context, cluster.name, true);
  const [failed, unsure, pending, delayed] = ["fail", "inconclusive", "pending", "delayed"].map((wantedVerdict) =>
    checks.results.find(({ verdict }) => verdict === wantedVerdict),
  );
  const nextRun = checks.at + (pending ? PENDING_PROBE : rules.checkInterval);
  if (waitUntil(context, Math.min(nextRun, ...checks.results.map(({ until }) => until ?? Infinity))))
    requestProbe(context, cluster.name, true);
  const failure = judgeFailures(context, member, checks);
  if (failure) return failure;
  if (failed ?? delayed) {
    // Neither is a pass, so the soak begins afterwards. So does the deadline of a Job that is still to run.
    status.since = Math.max(status.since, delayed?.until ?? checks.at);
    status.healthyAt = undefined;
  }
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
  if (!pending) return (failed ?? delayed) ? undefined : "pass";
  // A later run resets no soak, and has a deadline of its own.
  const began = status.healthyAt === undefined ? status.since : (checks.pendingSince ?? checks.at);
  const amount = deadlineOf(rollout, rules);
  return waitUntil(context, began + amount) ? { code: "CheckTimedOut", name: pending.name, amount } : undefined;
}
