// Each replica has its own watches. One that lags must not plan from an older Karmada than the last plan saw.
import type { ControlPlane } from "./control-plane.js";
import type { Workload } from "../../planner/model/rollout.js";

/** Only those that the workloads need, so that another app in the configuration shifts none of them. */
function watchesOf(plane: ControlPlane, workloads: Workload[]): ControlPlane["informers"] {
  return plane.informers.filter((informer) => plane.serves(informer, workloads));
}

export function resourceVersionsOf(plane: ControlPlane, workloads: Workload[]): number[] {
  return watchesOf(plane, workloads).map(({ latest }) => latest);
}

/** Asks every watch, so that all that lag catch up together. */
export function hasReached(plane: ControlPlane, workloads: Workload[], resourceVersions: number[]): boolean {
  return watchesOf(plane, workloads)
    .map((informer, index) => informer.reaches(resourceVersions[index] ?? 0))
    .every(Boolean);
}
