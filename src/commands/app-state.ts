import { Refusal } from "../common/refusal.js";
import { rulesOf } from "../config/rules.js";
import { clustersOfApp } from "../karmada/observe/app.js";
import { clustersOf } from "../karmada/observe/fleet.js";
import { targetClustersOf } from "../karmada/observe/placement.js";
import type { FleetCluster } from "../planner/model/fleet.js";
import type { Release } from "../planner/model/release.js";
import type { Rules } from "../planner/model/rules.js";
import { type PlacedApp, placedWorkloads } from "../release/preflight/placed.js";
import { requireWorkload } from "../release/propose.js";
import { freezesOf } from "../store/freezes.js";
import { type AppContext, livePlane } from "./context.js";
import { resolveSelection, type Selectable, type Selection } from "./parse/clusters.js";

/** An app as Karmada has it now. */
export interface AppState extends PlacedApp {
  fleet: FleetCluster[];
  rules: Rules;
}

export async function appState(context: Pick<AppContext, "app" | "redis" | "planes">): Promise<AppState> {
  const { app, redis } = context;
  const rules = rulesOf(app, await freezesOf(redis, app.name), Date.now());
  const plane = livePlane(context);
  const workload = requireWorkload(plane, app);
  const targetClusters = targetClustersOf(plane, app.workload);
  const placed = { plane, app, workload, targetClusters };
  const fleet =
    placedWorkloads(placed).length > 1 ? clustersOfApp(plane, app) : clustersOf(plane, app.workload, targetClusters);
  if (fleet.length === 0)
    throw new Refusal(
      "state",
      `Karmada has scheduled ${app.name} to no cluster. Check its PropagationPolicy and its replicas.`,
    );
  return { ...placed, fleet, rules };
}

/** With only the clusters and the pods of the workloads that a release changes. */
export function stateFor(seen: AppState, release: Release): AppState {
  return release.workloads ? { ...seen, fleet: clustersOfApp(seen.plane, seen.app, release) } : seen;
}

/** Works from the last that was seen of Karmada, so that an abort is taken even while it is away. */
export function selectClusters({ app, planes }: AppContext, terms: string[], fleet: Selectable[]): Selection {
  const known = planes
    .of(app)
    .clusters.values("")
    .map(({ metadata }) => metadata.name);
  return resolveSelection(terms, app, fleet, known);
}

export function namedClusters(context: AppContext, terms: string[]): string[] {
  const { clusters, pick } = selectClusters(context, terms, clustersOfApp(context.planes.of(context.app), context.app));
  if (pick !== undefined) throw new Refusal("syntax", "`any` is for a canary. Name the clusters.");
  return clusters;
}
