// Refuses what would go wrong in the members, before anything is written.
import { Refusal } from "../../common/refusal.js";
import { conflictOf, replayFor } from "../../karmada/observe/placement.js";
import { gitOpsOwner, helmRelease } from "../../kube/owners.js";
import { wasHeld } from "../../planner/model/guard.js";
import { isRestart, type Release } from "../../planner/model/release.js";
import { changeWords, listOf } from "../../planner/model/words.js";
import { checkDependencies, droppedBy } from "./dependencies.js";
import { checkKind } from "./kind.js";
import { nameOf, type PlacedApp } from "./placed.js";
import { checkServices } from "./services.js";

/** Every cluster of the app counts, named or not, because finalize brings the release to all. */
export async function preflight(placed: PlacedApp, release: Release): Promise<Release> {
  const known = new Map<string, string | undefined>();
  const conflicts = placed.targetClusters.map((target) => {
    const key = JSON.stringify([target.userOverrides.problem, replayFor(release, target)]);
    if (!known.has(key)) known.set(key, conflictOf(release.approved, release, target));
    return known.get(key);
  });
  const conflict = conflicts.find(Boolean);
  const names = placed.targetClusters.filter((_, index) => conflicts[index] === conflict).map(nameOf);
  if (conflict) throw new Refusal("release", `In ${listOf(names)}, ${conflict}. Change that first.`);
  await checkKind(placed.plane, placed.app, placed.targetClusters, release);
  const [trafficNotes, newDependencies] = await Promise.all([
    checkServices(placed, release),
    checkDependencies(placed, release),
  ]);
  const helm = helmRelease(placed.workload.metadata);

  const helmNote = `Helm release ${helm} manages this workload. Its next upgrade must carry ${changeWords(release.changes)}, or it undoes this release.`;
  const isHelms =
    helm && !wasHeld(release) && !isRestart(release) && !(placed.app.gitops ?? gitOpsOwner(placed.workload));
  return {
    ...release,
    newDependencies,
    droppedDependencies: droppedBy(placed, release),
    notes: [...trafficNotes, ...(isHelms ? [helmNote] : [])],
  };
}
