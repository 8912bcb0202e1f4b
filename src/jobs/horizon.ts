// Each replica has its own watches. One that lags must not plan from an older Karmada than the last plan saw.
import type { ControlPlane } from "../karmada/control-plane.js";
import type { Workload } from "../rollout/model.js";

export function horizonOf(plane: ControlPlane, workload: Workload): number[] {
  return plane.mirrors.map((mirror) => (plane.serves(mirror, workload) ? mirror.latest : 0));
}

/** Asks every watch, so that all that lag catch up together. */
export function hasReached(plane: ControlPlane, workload: Workload, horizon: number[]): boolean {
  return plane.mirrors
    .map((mirror, index) => !plane.serves(mirror, workload) || mirror.reaches(horizon[index] ?? 0))
    .every(Boolean);
}
