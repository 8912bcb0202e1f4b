import type { App } from "../../config/schema.js";
import type { ControlPlane } from "../../karmada/cache/control-plane.js";
import type { CachedWorkload } from "../../karmada/cache/transforms.js";
import { type TargetCluster, targetClustersOf, type UserOverrides } from "../../karmada/observe/placement.js";
import { requireWorkload } from "../propose.js";

export interface PlacedApp {
  plane: ControlPlane;
  app: App;
  workload: CachedWorkload;
  targetClusters: TargetCluster[];
}

/** The app as if each of its workloads were its only one. */
export function workloadApps(app: App): App[] {
  return app.workloads.length > 1
    ? app.workloads.map((workload) => ({ ...app, workload, workloads: [workload] }))
    : [app];
}

export function placedWorkloads(placed: PlacedApp): PlacedApp[] {
  const { plane, app } = placed;
  if (app.workloads.length === 1) return [placed];
  return workloadApps(app).map((own) => ({
    plane,
    app: own,
    workload: requireWorkload(plane, own),
    targetClusters: targetClustersOf(plane, own.workload),
  }));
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
