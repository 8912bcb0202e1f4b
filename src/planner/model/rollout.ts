// The stored record of one rollout.
import type { ClusterStatus, DesiredWorkload } from "./cluster-status.js";
import type { CustomKind } from "./custom-kind.js";
import type { Release } from "./release.js";
import { type Revision, revisionsIn } from "./revision.js";
import type { ClusterSpec, RolloutSpec } from "./spec.js";
import type { BotObject, RolloutStatus } from "./status.js";
import { STABLE, sum, type Target } from "./targets.js";
import { namesIn } from "./words.js";

export const ROLLOUT_FORMAT = 2;

export interface Workload {
  context?: string;
  namespace: string;
  kind: string;
  name: string;
  /** Shortened, its name is that of another workload of the app, so the bot's objects need more to tell them apart. */
  sharesPrefix?: true;
  custom?: CustomKind;
}

export interface Rollout {
  format: typeof ROLLOUT_FORMAT;
  id: string;
  app: string;
  channel: string;
  /** The first, where there are several. */
  workload: Workload;
  workloads?: Workload[];
  createdAt: number;
  spec: RolloutSpec;
  status: RolloutStatus;
}

export interface RolloutEvent {
  kind: "command" | "refusal" | "decision" | "write" | "approval-request" | "alert" | "ending";
  text: string;
  by?: string;
}

export function currentRelease({ spec: { releases } }: Rollout): Release {
  return releases.at(-1) ?? releases[0];
}

/** Counts a replacement that is still queued. */
export function latestRelease(rollout: Rollout): Release {
  return rollout.spec.queue.find(({ release }) => release)?.release ?? currentRelease(rollout);
}

export function revisionFor(rollout: Rollout, { revision }: Pick<DesiredWorkload, "revision">): Revision {
  return rollout.spec.releases[revision - 1] ?? currentRelease(rollout).approved;
}

export function clustersIn({ spec, status }: Rollout): { name: string; spec: ClusterSpec; status: ClusterStatus }[] {
  return Object.entries(spec.clusters).map(([name, own]) => ({ name, spec: own, status: status.clusters[name]! }));
}

/** Those that nobody has skipped or retried. */
export function failedClusters(rollout: Rollout): string[] {
  return namesIn(clustersIn(rollout).filter(({ spec, status }) => status.failure && spec.skipped === undefined));
}

export function sequenceOf({ status }: Rollout, object: BotObject): number {
  return status.objects[object]?.sequence ?? 0;
}

export function totalSequence({ status }: Rollout): number {
  const objects = [status, ...Object.values(status.workloads ?? {})].flatMap((each) => Object.values(each.objects));
  return sum(objects.map(({ sequence }) => sequence));
}

export function generationIsRestored({ status: { phase } }: Rollout): boolean {
  return phase === "releasing" || phase === "removing" || phase === "closed";
}

/** The template has the release, or is about to. */
export function isPastAbort({ spec, status }: Rollout): boolean {
  return status.phase === "committing" || status.written !== undefined || spec.outcome?.kind === "finalized";
}

export function isFinalizing({ spec }: Rollout): boolean {
  return spec.queue.some(({ kind }) => kind === "finalize");
}

export function targetOf({ spec }: Rollout, name: string): Target {
  return spec.clusters[name]?.target ?? STABLE;
}

export function isSkipped({ spec }: Rollout, name: string): boolean {
  return spec.clusters[name]?.skipped !== undefined;
}

export function isQueued({ spec }: Rollout, name: string): boolean {
  return spec.queue.some(({ clusters }) => clusters.includes(name));
}

export function withSpec(rollout: Rollout, fields: Partial<RolloutSpec>): Rollout {
  return { ...rollout, spec: { ...rollout.spec, ...fields } };
}

/** Only under a guard does a revision have overrides of its own. */
export function isGuarded(rollout: Rollout): boolean {
  return revisionsIn(currentRelease(rollout)).some(({ overrides }) => overrides !== undefined);
}

/** The canary workload brings new dependencies along. A guard keeps those of its revisions by itself. */
export function carriesDependencies(rollout: Rollout): boolean {
  return currentRelease(rollout).newDependencies.length > 0 && !isGuarded(rollout);
}
