// In which order, and how many at a time.
import { resolveAmount } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import type { Rollout } from "./rollout.js";
import { groupOf, inGroup, type Rules } from "./rules.js";
import type { ClusterSpec, Step } from "./spec.js";

const DEFAULT_SOAK = 30_000;
const DEFAULT_DEADLINE = 600_000;
const DEFAULT_CONCURRENCY = "25%";
const SMALL_FLEET = 3;

/** A batch starts when all before it have succeeded; within it, `concurrency` clusters move at a time. */
export interface Batch {
  clusters: FleetCluster[];
  concurrency: number;
}

export function inGroupOrder(rules: Rules, clusters: FleetCluster[]): FleetCluster[] {
  const place = (cluster: FleetCluster): number => {
    const index = rules.groups.findIndex((group) => inGroup(group, cluster));
    return index < 0 ? rules.groups.length : index;
  };
  return clusters.toSorted((a, b) => place(a) - place(b));
}

export function mandatoryGroupOf({ groups, strategy }: Rules, cluster: FleetCluster): string | undefined {
  return strategy?.mandatoryGroups.find((name) =>
    groups.some((group) => group.name === name && inGroup(group, cluster)),
  );
}

/** `clusters` are in the order wanted. */
export function batchesOf(rules: Rules, kind: Step["kind"], clusters: FleetCluster[]): Batch[] {
  const { strategy } = rules;
  const together = (members: FleetCluster[]): Batch => ({ clusters: members, concurrency: members.length });
  const windowed = (members: FleetCluster[]): Batch => ({
    clusters: members,
    concurrency: Math.max(1, resolveAmount(strategy?.maxConcurrency ?? DEFAULT_CONCURRENCY, clusters.length)),
  });
  const batches = (): Batch[] => {
    if (!strategy) {
      if (clusters.length > SMALL_FLEET) return [together(clusters.slice(0, 1)), windowed(clusters.slice(1))];
      return [kind === "canary" || kind === "wave" ? together(clusters) : { clusters, concurrency: 1 }];
    }
    const first = strategy.mandatoryGroups.map((name) =>
      together(clusters.filter((c) => mandatoryGroupOf(rules, c) === name)),
    );
    const rest = clusters.filter((cluster) => !mandatoryGroupOf(rules, cluster));
    if (strategy.type === "All") return [...first, together(rest)];
    if (strategy.type === "Progressive") return [...first, windowed(rest)];
    return [
      ...first,
      ...[...rules.groups, undefined].map((group) => together(rest.filter((c) => groupOf(rules, c) === group))),
    ];
  };
  return batches().filter((batch) => batch.clusters.length > 0);
}

/** `--wait` may lengthen a configured soak, never shorten it. A person's own request waits for the configured one only. */
export function soakOf({ spec }: Rollout, { strategy }: Rules, { wait }: Pick<Step, "wait">, unasked: boolean): number {
  if (spec.rollbackOf) return wait ?? 0;
  const configured = strategy?.minSuccessTime;
  return unasked ? Math.max(wait ?? configured ?? DEFAULT_SOAK, configured ?? 0) : (configured ?? 0);
}

/** For how long a cluster has to have been healthy, before a step goes on. */
export function soakBefore(rollout: Rollout, rules: Rules, step: Step, cluster: ClusterSpec): number {
  const isOwn = cluster.step === step.id;
  const wait = isOwn ? step.wait : (step.after ?? step.wait);
  return soakOf(rollout, rules, { wait }, step.unasked === true || isOwn);
}

export function deadlineOf({ spec }: Rollout, { strategy }: Rules): number {
  return spec.options.deadline ?? strategy?.progressDeadline ?? DEFAULT_DEADLINE;
}
