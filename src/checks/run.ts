// Runs an app's checks for one cluster. Whatever leaves the answer unknown is inconclusive, never a pass.
import { redactorFor } from "../common/redact.js";
import type { Check } from "../config/checks.js";
import type { CheckResult } from "../planner/model/cluster-status.js";
import { checkHttp } from "./http.js";
import { checkJob } from "./job.js";
import { checkPrometheus } from "./prometheus.js";
import { causeOf, type CheckContext } from "./provider.js";

/** By the key that chooses each in the configuration. */
const PROVIDERS = { prometheus: checkPrometheus, http: checkHttp, job: checkJob };

export function runChecks(checks: Check[], context: CheckContext): Promise<CheckResult[]> {
  const run = async (check: Check): Promise<CheckResult> => {
    const { name, provider, tokenEnv = "", manifest } = check;
    try {
      return { name, ...(await PROVIDERS[provider](check, context)) };
    } catch (error) {
      // A server may quote the token that it refuses, and an admission webhook a Job's variables.
      const hide = redactorFor({ token: context.environment[tokenEnv]?.trim() }, manifest);
      return { name, verdict: "inconclusive", detail: hide(causeOf(error as Error)).slice(0, 200) };
    }
  };
  return Promise.all(checks.map(run));
}
