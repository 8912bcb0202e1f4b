// Runs an app's checks for one cluster. Whatever leaves the answer unknown is inconclusive, never a pass.
import { redactorFor } from "../common/redact.js";
import type { Check } from "../config/checks.js";
import { delayedResult } from "../planner/health/checks.js";
import type { CheckResult } from "../planner/model/cluster-status.js";
import { checkHttp } from "./http.js";
import { checkJob } from "./job.js";
import { checkPrometheus } from "./prometheus.js";
import type { CheckContext, Judgement } from "./provider.js";
import { causeOf, secretsOf } from "./request.js";

function judge(check: Check, context: CheckContext): Promise<Judgement> {
  switch (check.provider) {
    case "prometheus":
      return checkPrometheus(check, context);
    case "http":
      return checkHttp(check, context);
    case "job":
      return checkJob(check, context);
  }
}

export function runChecks(checks: Check[], context: CheckContext): Promise<CheckResult[]> {
  const run = async (check: Check): Promise<CheckResult> => {
    const { name, initialDelay } = check;
    const delayed = initialDelay && delayedResult(context.rollout, context.cluster, name, initialDelay, Date.now());
    if (delayed) return delayed;
    try {
      return { name, ...(await judge(check, context)) };
    } catch (error) {
      // A server may quote the credentials that it refuses, and an admission webhook a Job's variables.
      const hide = redactorFor(check.provider === "job" ? check.manifest : secretsOf(check, context));
      return { name, verdict: "inconclusive", detail: hide(causeOf(error as Error)).slice(0, 200) };
    }
  };
  return Promise.all(checks.map(run));
}
