// Refuses what would go wrong in the members, before anything is written.
import { Refusal } from "../../common/refusal.js";
import { conflictOf, replayFor } from "../../karmada/observe/placement.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import { gitOpsOwner, helmRelease } from "../../kube/owners.js";
import { wasHeld } from "../../planner/model/guard.js";
import { changesWorkload, type Dependencies, isRestart, type Release, releaseIn } from "../../planner/model/release.js";
import { revisionIn } from "../../planner/model/revision.js";
import { changeWords, listOf } from "../../planner/model/words.js";
import { checkCopies, checkDependencies, droppedBy } from "./dependencies.js";
import { checkKind, checkProof } from "./kind.js";
import { nameOf, type PlacedApp, placedWorkloads } from "./placed.js";
import { checkServices } from "./services.js";

/** Every cluster of the app counts, named or not, because finalize brings the release to all. A way back needs no proof. */
export async function preflight(placed: PlacedApp, release: Release, { isWayBack = false } = {}): Promise<Release> {
  const changed = placedWorkloads(placed).filter(
    ({ app }) => !release.workloads || changesWorkload(release, app.workload),
  );
  if (!isWayBack) await Promise.all(changed.map(({ plane, app }) => checkProof(plane, app)));
  const checked = await Promise.all(changed.map((own) => checkWorkload(own, releaseIn(release, own.app.workload))));
  // A worker has no Service, which is worth a note only where no new pod at all gets traffic.
  const serving = checked.filter((_, index) => !adapterOf(changed[index]!.app.workload).podless);
  const trafficNotes = serving.every((each) => each.trafficNotes.length > 0) ? (serving[0]?.trafficNotes ?? []) : [];
  const notes = [...trafficNotes, ...helmNotes(changed[0] ?? placed, release)];
  if (!release.workloads) return { ...release, ...checked[0]?.dependencies, notes };
  const workloads = { ...release.workloads };
  for (const [index, { app }] of changed.entries())
    workloads[app.workload.name] = { ...revisionIn(release, app.workload), ...checked[index]?.dependencies };
  return { ...release, workloads, notes };
}

async function checkWorkload(
  placed: PlacedApp,
  release: Release,
): Promise<{ trafficNotes: string[]; dependencies: Dependencies }> {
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
    checkCopies(placed, release),
  ]);
  return { trafficNotes, dependencies: { newDependencies, droppedDependencies: droppedBy(placed, release) } };
}

function helmNotes(placed: PlacedApp, release: Release): string[] {
  const helm = helmRelease(placed.workload.metadata);

  const helmNote = `Helm release ${helm} manages this workload. Its next upgrade must carry ${changeWords(release.changes)}, or it undoes this release.`;
  const isHelms =
    helm && !wasHeld(release) && !isRestart(release) && !(placed.app.gitops ?? gitOpsOwner(placed.workload));
  return isHelms ? [helmNote] : [];
}
