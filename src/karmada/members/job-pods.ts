// Why a Job has failed or makes no headway, from its pods in the member.
import type { Pod } from "../../kube/types.js";
import type { Probe } from "../../planner/model/cluster-status.js";
import type { Rollout } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { containersIn, listerFor } from "./pods.js";
import { problemOf } from "./probe.js";

export function jobPods(plane: ControlPlane, rollout: Rollout, cluster: string, job: string): Promise<Pod[]> {
  return listerFor(plane, rollout, cluster)<Pod>("Pod", { labelSelector: `job-name=${job}` });
}

/** Nothing where the member cannot be asked. `isActive`: by Karmada, it has a pod. */
export async function jobProblem(
  plane: ControlPlane,
  rollout: Rollout,
  cluster: string,
  job: string,
  isActive: boolean,
): Promise<Probe["problem"]> {
  const pods = await jobPods(plane, rollout, cluster, job).catch(() => undefined);
  if (pods?.length === 0 && isActive)
    return { text: "its pod is gone from the cluster, so it is unknown how far it came", terminal: true };
  const waiting = pods?.map(problemOf).find(Boolean);
  const ended = pods?.flatMap(containersIn).findLast(({ state }) => state?.terminated?.exitCode);
  if (waiting || !ended) return waiting;
  const { reason = "Error", exitCode, message } = ended.state?.terminated ?? {};
  const text = `container ${ended.name} ended in ${reason} with exit code ${exitCode}${message ? ` (${message.trim()})` : ""}`;
  // Its `backoffLimit` may allow another pod.
  return { text, terminal: false };
}
