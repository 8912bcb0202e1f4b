// Each replica has its own watches. One that lags must not plan from an older Karmada than the last plan saw.
import type { ControlPlane } from "../karmada/control-plane.js";

/** Horizons are stored in this order. */
const WATCHES = ["workloads", "bindings", "works", "placements", "overrides", "clusterOverrides", "clusters"] as const;

export function horizonOf(plane: ControlPlane): number[] {
  return WATCHES.map((watch) => plane[watch].latest);
}

/** Asks every watch, so that all that lag catch up together. */
export function hasReached(plane: ControlPlane, horizon: number[]): boolean {
  return WATCHES.map((watch, index) => plane[watch].reaches(horizon[index] ?? 0)).every(Boolean);
}
