import { type Dependency, type Revision, revisionIn } from "./revision.js";

/** One difference between two revisions, as it may be shown. */
export interface Change {
  field: string;
  from?: string;
  to?: string;
  /** Where the app has several: those that it concerns. */
  workloads?: string[];
}

/** What one workload needs in its clusters beside its revision. */
export interface Dependencies {
  /** Karmada finds dependencies in templates, not overrides, so the bot has to bring these along. */
  newDependencies: Dependency[];
  /** A rollback has to bring these along, because only the approved revision names them. */
  droppedDependencies?: Dependency[];
}

/** A new revision, with who brought it and what it changes. */
export interface Release extends Revision, Dependencies {
  workloads?: Record<string, Revision & Partial<Dependencies>>;
  /** What clusters run until they get this one, and what an abort brings back. */
  approved: Revision;
  /** Under a guard: the revision that Karmada had when this was asked for. */
  inKarmada?: string;
  by: string;
  source: string;
  changes: Change[];
  /** As given with `--reason`. */
  reason?: string;
  /** Things to know that do not stop it, such as a canary that no Service reaches. */
  notes: string[];
}

export const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

/** The source of a change that reached the clusters with no rollout. */
export const OUTSIDE = "a write to Karmada";

/** It brings new pods, but no new version. */
export function isRestart({ changes }: { changes: Change[] }): boolean {
  const isAlone = ({ field, to = "" }: Change): boolean =>
    field.endsWith(RESTARTED_AT) ||
    (field === "annotations" && to.startsWith(`{"${RESTARTED_AT}"`) && !to.includes(","));
  return changes.length > 0 && changes.every(isAlone);
}

/** The release as one of its workloads sees it. */
export function releaseIn(release: Release, workload: { name: string }): Release {
  const own = release.workloads?.[workload.name];
  if (!own) return release;
  const changes = release.changes.filter(({ workloads }) => workloads?.includes(workload.name) ?? true);
  return { ...release, workloads: undefined, ...own, approved: revisionIn(release.approved, workload), changes };
}

export function changesWorkload(release: Release, workload: { name: string }): boolean {
  return revisionIn(release, workload).fingerprint !== revisionIn(release.approved, workload).fingerprint;
}
