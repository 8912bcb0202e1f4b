import { Refusal } from "../common/refusal.js";
import { rulesOf } from "../config/rules.js";
import { clustersOf } from "../karmada/observe/fleet.js";
import { targetClustersOf } from "../karmada/observe/placement.js";
import type { FleetCluster } from "../planner/model/fleet.js";
import type { Rules } from "../planner/model/rules.js";
import type { PlacedApp } from "../release/preflight/placed.js";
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
  if (targetClusters.length === 0)
    throw new Refusal(
      "state",
      `Karmada has scheduled ${app.name} to no cluster. Check its PropagationPolicy and its replicas.`,
    );
  return { plane, app, workload, targetClusters, fleet: clustersOf(plane, app.workload, targetClusters), rules };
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
  const { clusters, pick } = selectClusters(
    context,
    terms,
    clustersOf(context.planes.of(context.app), context.app.workload),
  );
  if (pick !== undefined) throw new Refusal("syntax", "`any` is for a canary. Name the clusters.");
  return clusters;
}
