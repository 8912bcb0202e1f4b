import { rulesOf } from "../config/rules.js";
import { clustersOf } from "../karmada/observe.js";
import { sitesOf } from "../karmada/placement.js";
import type { FleetCluster } from "../rollout/fleet.js";
import type { Rules } from "../rollout/rules.js";
import { freezesOf } from "../store/freezes.js";
import { type AppContext, livePlane } from "./context.js";
import { Refusal } from "./refusal.js";
import { requireWorkload } from "./release.js";
import { type Candidate, resolveTargets, type Targets } from "./targets.js";
import type { Subject } from "./vet.js";

/** An app as Karmada has it now. */
export interface Survey extends Subject {
  fleet: FleetCluster[];
  rules: Rules;
}

export async function survey(context: Pick<AppContext, "app" | "redis" | "planes">): Promise<Survey> {
  const { app, redis } = context;
  const rules = rulesOf(app, await freezesOf(redis, app.name), Date.now());
  const plane = livePlane(context);
  const workload = requireWorkload(plane, app);
  const sites = sitesOf(plane, app.workload);
  if (sites.length === 0)
    throw new Refusal(
      "state",
      `Karmada has scheduled ${app.name} to no cluster. Check its PropagationPolicy and its replicas.`,
    );
  return { plane, app, workload, sites, fleet: clustersOf(plane, app.workload, sites), rules };
}

/** Works from the last that was seen of Karmada, so that an abort is taken even while it is away. */
export function targetsOf({ app, planes }: AppContext, terms: string[], fleet: Candidate[]): Targets {
  const known = planes
    .of(app)
    .clusters.values("")
    .map(({ metadata }) => metadata.name);
  return resolveTargets(terms, app, fleet, known);
}

export function namedClusters(context: AppContext, terms: string[]): string[] {
  const { clusters, pick } = targetsOf(
    context,
    terms,
    clustersOf(context.planes.of(context.app), context.app.workload),
  );
  if (pick !== undefined) throw new Refusal("syntax", "`any` is for a canary. Name the clusters.");
  return clusters;
}
