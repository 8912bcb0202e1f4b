import type { App } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import type { CachedWorkload } from "../../karmada/cache/transforms.js";
import type { TargetCluster, UserOverrides } from "../../karmada/observe/placement.js";

export interface PlacedApp {
  plane: ControlPlane;
  app: App;
  workload: CachedWorkload;
  targetClusters: TargetCluster[];
}

export function byUserOverrides(targetClusters: TargetCluster[]): Map<UserOverrides, string[]> {
  const groups = new Map<UserOverrides, string[]>();
  for (const targetCluster of targetClusters)
    groups.set(targetCluster.userOverrides, [
      ...(groups.get(targetCluster.userOverrides) ?? []),
      nameOf(targetCluster),
    ]);
  return groups;
}

export const nameOf = (targetCluster: TargetCluster): string => targetCluster.cluster.metadata.name;
