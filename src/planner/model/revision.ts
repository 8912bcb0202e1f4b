// A revision: the pod templates of an app's workloads, with the configuration that they read.
import { hash } from "node:crypto";
import { containersOf, type PodTemplate } from "./pod-template.js";

/** The user's overriders, in Karmada's order. */
export type OverrideRules = { targetCluster?: object; overriders: object }[];

export interface ConfigMapContent {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
  overrides?: OverrideRules;
  /** Of the three above. */
  hash: string;
  /** The name of the bot's immutable copy, where the pods read that and not the ConfigMap itself. */
  copy?: string;
}

export interface Dependency {
  kind: string;
  name: string;
}

export interface Revision {
  /** As the pods have it, so it names the copies of ConfigMaps. */
  template: PodTemplate;
  /** Under a guard: the user's overrides of the pod template. */
  overrides?: OverrideRules;
  /** By the name that the user gave each. Without a guard, only those that a release changes. */
  configMaps?: Record<string, ConfigMapContent>;
  fingerprint: string;
  /** Of several workloads: the revision of each, by name. `template` is then the first one's. */
  workloads?: Record<string, Revision>;
}

export function revisionIn(revision: Revision, workload: { name: string }): Revision {
  return revision.workloads?.[workload.name] ?? revision;
}

export function revisionsIn(revision: Revision): Revision[] {
  return revision.workloads ? Object.values(revision.workloads) : [revision];
}

/** That of one workload is the workload's own, and the order of several does not matter. */
export function fingerprintOfAll(fingerprints: [name: string, fingerprint: string][]): string {
  if (fingerprints.length === 1) return fingerprints[0]![1];
  return hash("sha256", JSON.stringify(fingerprints.map((each) => each.join("=")).toSorted()), "base64url").slice(
    0,
    22,
  );
}

/** The app's revision from those of its workloads. */
export function combined(revisions: [name: string, revision: Revision][]): Revision {
  const first = revisions[0]![1];
  if (revisions.length === 1) return first;
  const fingerprint = fingerprintOfAll(revisions.map(([name, each]) => [name, each.fingerprint]));
  return { template: first.template, fingerprint, workloads: Object.fromEntries(revisions) };
}

/** Without what a release or a live object has beside it. */
export function bareRevision({ template, overrides, configMaps, fingerprint }: Revision): Revision {
  return { template, overrides, configMaps, fingerprint };
}

export function imagesOf(revision: Revision): string[] {
  return [
    ...new Set(revisionsIn(revision).flatMap(({ template }) => containersOf(template).map(({ image }) => image))),
  ];
}
