import type { Rollout } from "../../../src/planner/model/rollout.js";

/** A cluster's spec and status as one, if it is active. Two spreads would take half of a story's time. */
export function clusterState({ spec, status }: Rollout, name: string) {
  return spec.clusters[name] && Object.assign({}, spec.clusters[name], status.clusters[name]!);
}

export const clusterStates = (rollout: Rollout) =>
  Object.keys(rollout.spec.clusters).map((name) => clusterState(rollout, name));
