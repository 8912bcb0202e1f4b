import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { Recorder } from "../karmada/members/stuck-pods.js";
import type { CheckResult } from "../planner/model/cluster-status.js";
import type { Labels } from "../planner/model/labels.js";
import type { Rollout } from "../planner/model/rollout.js";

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
