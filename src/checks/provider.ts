import type { Check } from "../config/checks.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { Recorder } from "../karmada/members/stuck-pods.js";
import type { CheckResult } from "../planner/model/cluster-status.js";
import type { Labels } from "../planner/model/labels.js";
import type { Rollout } from "../planner/model/rollout.js";

const TIMEOUT_MS = 5000;

/** What one run of the checks is about, and what it works with. */
export interface CheckContext {
  rollout: Rollout;
  cluster: string;
  labels: Labels;
  /** The names of the release's pods, where the member could be asked. */
  pods?: string[];
  /** Those of the approved revision beside them. A pattern of long names would match another workload's too. */
  oldPods?: string[];
  environment: Record<string, string | undefined>;
  /** `reread` gives the rollout as the store has it now. */
  jobs: { plane: ControlPlane; record: Recorder; reread: () => Promise<Rollout | undefined> };
}

/** `job` names the Job that it is the result of, so that the result outlives that. */
export type Judgement = Omit<CheckResult, "name"> & { job?: string };

export function fetchFor(
  { tokenEnv }: Check,
  { environment }: CheckContext,
  url: string,
  init?: RequestInit,
): Promise<Response> {
  const token = tokenEnv && environment[tokenEnv]?.trim();
  if (tokenEnv && !token) throw new Error(`the variable ${tokenEnv} is not set`);
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  // A login page that answers 200 is no sign of health.
  return fetch(url, { ...init, headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
}

export function causeOf(error: Error): string {
  if (error.name === "TimeoutError") return `no answer within ${TIMEOUT_MS / 1000}s`;
  // Errors from fetch can quote the request, token and all.
  const code = (error.cause as NodeJS.ErrnoException | undefined)?.code ?? "request failed";
  return error instanceof TypeError ? `no answer (${code})` : error.message;
}
