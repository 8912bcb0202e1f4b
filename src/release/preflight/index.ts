// Refuses what would go wrong in the members, before anything is written.
import { Refusal } from "../../common/refusal.js";
import { conflictOf } from "../../karmada/observe/placement.js";
import { gitOpsOwner, helmRelease } from "../../kube/owners.js";
import type { Release } from "../../planner/model/release.js";
import { changeWords, listOf } from "../../planner/model/words.js";
import { checkDependencies, droppedBy } from "./dependencies.js";
import { checkKind } from "./kind.js";
import { byUserOverrides, type PlacedApp } from "./placed.js";
import { checkServices } from "./services.js";

/** Every cluster of the app counts, named or not, because finalize brings the release to all. */
export async function preflight(placed: PlacedApp, release: Release): Promise<Release> {
  for (const [userOverrides, names] of byUserOverrides(placed.targetClusters)) {
    const conflict = conflictOf(release.approved, release, userOverrides);
    if (conflict) throw new Refusal("release", `In ${listOf(names)}, ${conflict}. Change that first.`);
  }
  await checkKind(placed.plane, placed.app, placed.targetClusters, release);
  const [trafficNotes, newDependencies] = await Promise.all([
    checkServices(placed, release),
    checkDependencies(placed, release),
  ]);
  const helm = helmRelease(placed.workload.metadata);

  const helmNote = `Helm release ${helm} manages this workload. Its next upgrade must carry ${changeWords(release.changes)}, or it undoes this release.`;
  const isHelms = helm && !(placed.app.gitops ?? gitOpsOwner(placed.workload));
  return {
    ...release,
    newDependencies,
    droppedDependencies: droppedBy(placed, release),
    notes: [...trafficNotes, ...(isHelms ? [helmNote] : [])],
  };
}
