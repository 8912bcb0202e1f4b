// Each replica has its own watches. One that lags must not plan from an older Karmada than the last plan saw.
import type { ControlPlane } from "../karmada/control-plane.js";

export function horizonOf({ mirrors }: ControlPlane): number[] {
  return mirrors.map(({ latest }) => latest);
}

/** Asks every watch, so that all that lag catch up together. */
export function hasReached({ mirrors }: ControlPlane, horizon: number[]): boolean {
  return mirrors.map((mirror, index) => mirror.reaches(horizon[index] ?? 0)).every(Boolean);
}
