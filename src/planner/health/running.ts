// What each cluster is seen to run. Every view takes its pods from here, and none from what was asked for.
import type { DesiredWorkload } from "../model/cluster-status.js";
import { FIRST_BOT_GENERATION, type Fleet, type FleetCluster, type ObservedWorkload } from "../model/fleet.js";
import { currentRelease, generationIsRestored, type Rollout } from "../model/rollout.js";

/** Stands for the fingerprint of a template that the bot has not seen. */
const EARLIER = "";

export interface Pods {
  /** Of their pod template. */
  fingerprint: string;
  ready: number;
  unready: number;
}

type Counts = NonNullable<DesiredWorkload["pods"]>;
type Template = Pick<NonNullable<Fleet["template"]>, "fingerprint" | "generation"> | undefined;

/** The revision that a member's status is about, which need not be the latest. */
export function observedRevision(
  rollout: Rollout,
  desired: DesiredWorkload,
  { observedGeneration }: ObservedWorkload,
): number | undefined {
  if (observedGeneration === 0) return undefined;
  if (observedGeneration < FIRST_BOT_GENERATION) return generationIsRestored(rollout) ? desired.revision : 0;
  return desired.earlier?.find(({ until }) => observedGeneration <= until)?.revision ?? desired.revision;
}

/**
 * Status counts the pods of the newest template, and says nothing of the others. Those are taken from the count before:
 * with 6 of v1 and 1 of v2, "7 pods, 6 updated" after an abort still means 1 of v2.
 */
export function countPods(
  rollout: Rollout | undefined,
  desired: DesiredWorkload | undefined,
  observed: ObservedWorkload,
  template: Template,
): Counts {
  // Without its override it is not paused, and may have begun to roll.
  const isMixed = observed.updated > 0 && observed.updated < observed.replicas;
  const [only, ...more] = desired?.paused && !isMixed ? Object.keys(desired.pods ?? {}) : [];
  // Whatever its template has become, a paused workload has the pods that it had.
  if (only !== undefined && more.length === 0 && observed.replicas > 0) return { [only]: observed.replicas };
  const stable = rollout ? currentRelease(rollout).approved.fingerprint : EARLIER;
  const fingerprintOf = (release: number): string =>
    rollout?.spec.releases[release - 1]?.fingerprint ?? template?.fingerprint ?? stable;
  const ofTemplate = followsTemplate(observed, template) ? 0 : undefined;
  const release = rollout && desired ? observedRevision(rollout, desired, observed) : ofTemplate;
  // The template may have changed since the spec that this status is about.
  const isLate = observed.observedGeneration < (template?.generation ?? 0);
  const isOutdated = desired && release === 0 && (desired.revision !== 0 || isLate);
  // A rollback has another approved revision than the release before it, and a late status may be about either.
  const counted = rollout?.spec.releases.findLast(({ approved }) => isLate && desired?.pods?.[approved.fingerprint]);
  const ofRelease = release === undefined ? undefined : fingerprintOf(release);
  const newest = isOutdated ? (counted?.approved.fingerprint ?? stable) : ofRelease;

  const counts: Counts = {};
  let left = observed.replicas;
  const add = (fingerprint: string, most: number): void => {
    const pods = Math.max(0, Math.min(left, most));
    if (pods > 0) counts[fingerprint] = (counts[fingerprint] ?? 0) + pods;
    left -= pods;
  };
  if (newest !== undefined) add(newest, observed.updated);
  // Kubernetes removes pods that are not ready first, which are mostly the newest, and then the oldest.
  const before = Object.entries(desired?.pods ?? {});
  const doomed = before[0]?.[0] === newest ? 0 : (desired?.unready ?? 0);
  const others = before.filter(([fingerprint]) => fingerprint !== newest);
  for (const [index, [fingerprint, pods]] of others.entries()) add(fingerprint, index === 0 ? pods - doomed : pods);
  // A change of the user's overrides replaces pods with others of the same template.
  const alike = newest !== undefined && desired?.overridesChanged ? (desired.pods?.[newest] ?? 0) : 0;
  if (newest !== undefined && alike > observed.updated) add(newest, alike);
  for (const [fingerprint, pods] of others) add(fingerprint, pods - (counts[fingerprint] ?? 0));
  const from = desired?.rollingFrom === undefined ? stable : fingerprintOf(desired.rollingFrom);
  const isStarting = desired?.pods && newest === undefined;
  // The template that it rolls from has since been given the release.
  const wasOverwritten =
    desired?.rollingFrom === 0 &&
    (from === newest || (desired.revision > 0 && from === fingerprintOf(desired.revision)));
  add(isStarting ? fingerprintOf(desired.revision) : wasOverwritten ? stable : from, left);
  return counts;
}

function isAtRest(observed: ObservedWorkload, template: NonNullable<Template>): boolean {
  const { replicas, updated, available } = observed;
  return replicas > 0 && updated === replicas && available === replicas && followsTemplate(observed, template);
}

function followsTemplate({ observedGeneration, dispatchedGeneration }: ObservedWorkload, template: Template): boolean {
  return observedGeneration === dispatchedGeneration && dispatchedGeneration >= (template?.generation ?? 0);
}

export function podsIn(
  rollout: Rollout | undefined,
  { name, stable }: Pick<FleetCluster, "name" | "stable">,
  canary: ObservedWorkload | undefined,
  template: Template,
): Pods[] {
  const state = rollout?.status.clusters[name];
  const release = rollout && currentRelease(rollout);
  // Most clusters of a large fleet, in every plan and every view.
  if (!state && !canary && stable && template && isAtRest(stable, template))
    return [{ fingerprint: template.fingerprint, ready: stable.replicas, unready: 0 }];
  const pods = new Map<string, Pods>();
  const tally = (counts: Counts, { replicas, available }: ObservedWorkload, broken = 0): void => {
    const isStable = (fingerprint: string): boolean =>
      fingerprint === EARLIER || fingerprint === release?.approved.fingerprint;
    const entries = Object.entries(counts).toSorted(([a], [b]) => Number(isStable(a)) - Number(isStable(b)));
    // Status does not say which pods are not ready. But for those that were so before, the release's are the careful guess.
    const stablePods = entries.reduce((all, [fingerprint, count]) => all + (isStable(fingerprint) ? count : 0), 0);
    let left = Math.max(0, replicas - available);
    let spared = Math.min(broken, stablePods, left);
    for (const [fingerprint, count] of entries) {
      if (isStable(fingerprint)) spared = 0;
      const unready = Math.min(count, left - spared);
      left -= unready;
      const known = pods.get(fingerprint) ?? { fingerprint, ready: 0, unready: 0 };
      pods.set(fingerprint, { fingerprint, ready: known.ready + count - unready, unready: known.unready + unready });
    }
  };
  if (stable) tally(countPods(rollout, state?.stable, stable, template), stable, state?.brokenBefore);
  if (canary && release)
    tally(
      state?.canary ? countPods(rollout, state.canary, canary, template) : { [release.fingerprint]: canary.replicas },
      canary,
    );
  return [...pods.values()].filter(({ ready, unready }) => ready + unready > 0);
}

/** The workload's own pods that are missing or not ready. */
export function brokenIn({ size, stable }: FleetCluster): number | undefined {
  return stable && stable.available < size ? size - stable.available : undefined;
}

/** `replaced`: of a release that the current one took the place of. */
export function ageOf(rollout: Rollout, fingerprint: string): "new" | "replaced" | "old" {
  const release = currentRelease(rollout);
  // A release of several workloads may leave one as it is.
  if (fingerprint === release.fingerprint && fingerprint !== release.approved.fingerprint) return "new";
  const wasReplaced = rollout.spec.releases.some((each) => each.fingerprint === fingerprint);
  return wasReplaced && fingerprint !== release.approved.fingerprint ? "replaced" : "old";
}
