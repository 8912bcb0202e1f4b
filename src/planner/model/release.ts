import type { PodTemplate } from "./pod-template.js";

export interface Revision {
  template: PodTemplate;
  /** Under a guard: the user's overrides of the pod template, in Karmada's order. */
  overrides?: { targetCluster?: object; overriders: object }[];
  fingerprint: string;
}

/** One difference between two pod templates, as it may be shown. */
export interface Change {
  field: string;
  from?: string;
  to?: string;
}

export interface Dependency {
  kind: string;
  name: string;
}

/** A new revision, with who brought it and what it changes. */
export interface Release extends Revision {
  /** What clusters run until they get this one, and what an abort brings back. */
  approved: Revision;
  /** Under a guard: the revision that Karmada had when this was asked for. */
  inKarmada?: string;
  by: string;
  source: string;
  changes: Change[];
  /** Only the canary workload can bring these along, because Karmada finds dependencies in templates, not overrides. */
  newDependencies: Dependency[];
  /** A rollback has to bring these along, because only the approved revision names them. */
  droppedDependencies?: Dependency[];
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
