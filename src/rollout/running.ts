// What each cluster is seen to run. Every view takes its pods from here, and none from what was asked for.
import { type Deployed, FIRST_TOKEN, type Fleet, type FleetCluster } from "./fleet.js";
import { currentRelease, type Order, type Rollout } from "./model.js";
import { tokensAreDropped } from "./writes.js";

/** Stands for the fingerprint of a template that the bot has not seen. */
const EARLIER = "";

export interface Pods {
  /** Of their pod template. */
  fingerprint: string;
  ready: number;
  unready: number;
}

type Counts = NonNullable<Order["pods"]>;
type Template = Pick<NonNullable<Fleet["template"]>, "fingerprint" | "generation"> | undefined;

/** The release of the order that a member's status is about, which need not be the latest. */
export function echoedRelease(rollout: Rollout, order: Order, { echoed }: Deployed): number | undefined {
  if (echoed === 0) return undefined;
  if (echoed < FIRST_TOKEN) return tokensAreDropped(rollout) ? order.release : 0;
  return order.earlier?.find(({ until }) => echoed <= until)?.release ?? order.release;
}

/**
 * Status counts the pods of the newest template, and says nothing of the others. Those are taken from the count before:
 * with 6 of v1 and 1 of v2, "7 pods, 6 updated" after an abort still means 1 of v2.
 */
export function countPods(
  rollout: Rollout | undefined,
  order: Order | undefined,
  deployed: Deployed,
  template: Template,
): Counts {
  const stable = rollout ? currentRelease(rollout).base.fingerprint : EARLIER;
  const fingerprintOf = (release: number): string =>
    rollout?.releases[release - 1]?.fingerprint ?? template?.fingerprint ?? stable;
  const followsTemplate = deployed.echoed === deployed.held && deployed.held >= (template?.generation ?? 0);
  const release = rollout && order ? echoedRelease(rollout, order, deployed) : followsTemplate ? 0 : undefined;
  // The template may have changed since the spec that this status is about.
  const isOutdated = order && release === 0 && (order.release !== 0 || deployed.echoed < (template?.generation ?? 0));
  const newest = isOutdated ? stable : release === undefined ? undefined : fingerprintOf(release);

  const counts: Counts = {};
  let left = deployed.replicas;
  const add = (fingerprint: string, most: number): void => {
    const pods = Math.max(0, Math.min(left, most));
    if (pods > 0) counts[fingerprint] = (counts[fingerprint] ?? 0) + pods;
    left -= pods;
  };
  if (newest !== undefined) add(newest, deployed.updated);
  // Kubernetes removes pods that are not ready first, which are mostly the newest, and then the oldest.
  const before = Object.entries(order?.pods ?? {});
  const doomed = before[0]?.[0] === newest ? 0 : (order?.unready ?? 0);
  const others = before.filter(([fingerprint]) => fingerprint !== newest);
  for (const [index, [fingerprint, pods]] of others.entries()) add(fingerprint, index === 0 ? pods - doomed : pods);
  // A change of the user's overrides replaces pods with others of the same template.
  const alike = newest !== undefined && order?.overridesChanged ? (order.pods?.[newest] ?? 0) : 0;
  if (newest !== undefined && alike > deployed.updated) add(newest, alike);
  for (const [fingerprint, pods] of others) add(fingerprint, pods - (counts[fingerprint] ?? 0));
  const from = order?.rollingFrom === undefined ? stable : fingerprintOf(order.rollingFrom);
  const isStarting = order?.pods && newest === undefined;
  add(isStarting ? fingerprintOf(order.release) : from === newest && order?.rollingFrom === 0 ? stable : from, left);
  return counts;
}

export function podsIn(
  rollout: Rollout | undefined,
  { name, base }: Pick<FleetCluster, "name" | "base">,
  copy: Deployed | undefined,
  template: Template,
): Pods[] {
  const state = rollout?.clusters[name];
  const release = rollout && currentRelease(rollout);
  const pods = new Map<string, Pods>();
  const tally = (counts: Counts, { replicas, available }: Deployed, broken = 0): void => {
    const isStable = (fingerprint: string): boolean =>
      fingerprint === EARLIER || fingerprint === release?.base.fingerprint;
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
  if (base) tally(countPods(rollout, state?.base, base, template), base, state?.brokenBefore);
  if (copy && release)
    tally(
      state?.copy ? countPods(rollout, state.copy, copy, template) : { [release.fingerprint]: copy.replicas },
      copy,
    );
  return [...pods.values()].filter(({ ready, unready }) => ready + unready > 0);
}

/** The workload's own pods that are missing or not ready. */
export function brokenIn({ size, base }: FleetCluster): number | undefined {
  return base && base.available < size ? size - base.available : undefined;
}

/** `replaced`: of a release that the current one took the place of. */
export function ageOf(rollout: Rollout, fingerprint: string): "new" | "replaced" | "old" {
  const release = currentRelease(rollout);
  if (fingerprint === release.fingerprint) return "new";
  const wasReplaced = rollout.releases.some((each) => each.fingerprint === fingerprint);
  return wasReplaced && fingerprint !== release.base.fingerprint ? "replaced" : "old";
}
