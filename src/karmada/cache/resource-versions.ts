// Each replica has its own watches. One that lags must not plan from an older Karmada than the last plan saw.
import type { ControlPlane } from "./control-plane.js";
import type { Workload } from "../../planner/model/rollout.js";

export function resourceVersionsOf(plane: ControlPlane, workloads: Workload[]): number[] {
  return plane.informers.map((informer) => (plane.serves(informer, workloads) ? informer.latest : 0));
}

/** Asks every watch, so that all that lag catch up together. */
export function hasReached(plane: ControlPlane, workloads: Workload[], resourceVersions: number[]): boolean {
  return plane.informers
    .map((informer, index) => !plane.serves(informer, workloads) || informer.reaches(resourceVersions[index] ?? 0))
    .every(Boolean);
}
