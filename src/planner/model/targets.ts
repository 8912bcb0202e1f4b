import { isSameShare, NO_SHARE, type Share } from "./traffic.js";

export const STABLE: Target = { kind: "stable" };
export const PROMOTED: Target = { kind: "promoted" };

export interface Sized {
  name: string;
  size: number;
  /** Of one workload among several: the release does not change it, or it cannot run two revisions side by side. */
  takes?: "nothing" | "promotion";
  /** The workload splits by a partition, and has no canary workload. */
  partitioned?: boolean;
  /** An autoscaler owns `size`, so a wave's pods come on top of it. */
  autoscaled?: boolean;
  /** Of several workloads: each that runs here, by name. */
  workloads?: Record<string, Sized>;
}

export const byName = new Intl.Collator("en", { numeric: true });

function rank(target: Target): number {
  return target.kind === "wave" ? target.percent : { stable: -1, canary: 0, promoted: 101 }[target.kind];
}

/** Clusters only go forward, except by abort. A canary of another size counts as forward. */
export function isBehind(target: Target, goal: Target): boolean {
  if (target.kind !== "canary" || goal.kind !== "canary") return rank(target) < rank(goal);
  const isSameSize = target.replicas === goal.replicas && target.full === goal.full;
  return !isSameSize || !isSameShare(target.share ?? NO_SHARE, goal.share ?? NO_SHARE);
}

/** It names a share of requests, not of pods. */
export function isRouted(target: Target): boolean {
  return target.kind === "canary" ? target.share !== undefined : target.kind === "wave" && target.routed === true;
}

/** What a wave means for a workload that the route does not send to. */
export function byPods(target: Target): Target {
  return target.kind === "wave" && target.routed ? { kind: "wave", percent: target.percent } : target;
}

/** What a cluster's target means for one of several workloads. */
export function targetFor(target: Target, { takes, partitioned, size }: Sized): Target {
  if (takes === "promotion") return rank(target) >= 100 ? PROMOTED : STABLE;
  // Such a canary would leave no old pod.
  const isWhole = partitioned && target.kind === "canary" && target.replicas >= size;
  return takes === "nothing" || isWhole ? STABLE : target;
}

const knownFleets = new WeakMap<Sized[], Map<string, Sized[]>>();

/** The arguments for each workload that the release changes in a cluster. */
function byWorkload(target: Target, { workloads = {} }: Sized, fleet: Sized[]): [Target, Sized, Sized[]][] {
  const known = knownFleets.get(fleet) ?? new Map<string, Sized[]>();
  return Object.entries(workloads).flatMap(([name, own]): [Target, Sized, Sized[]][] => {
    if (!known.has(name))
      knownFleets.set(
        fleet,
        known.set(
          name,
          fleet.flatMap((each) => each.workloads?.[name] ?? []),
        ),
      );
    return own.takes === "nothing" ? [] : [[targetFor(target, own), own, known.get(name) ?? []]];
  });
}

/** The pods of the release that a target calls for in one cluster. */
export function newPods(target: Target, cluster: Sized, fleet: Sized[]): number {
  if (cluster.workloads) return sum(byWorkload(target, cluster, fleet).map((own) => newPods(...own)));
  if (target.kind === "stable") return 0;
  if (target.kind === "canary") return target.replicas;
  if (target.kind === "promoted") return cluster.size;
  // With 6 pods that stay, 25% of all are 2 more. Past 50% the extra pods would soon be many times the workload.
  const part = { of: target.percent, in: cluster.autoscaled ? Math.max(target.percent, 100 - target.percent) : 100 };
  if (!target.across) return Math.ceil(partOf(part, cluster.size));
  return sharesOf(part, target.across, fleet)[target.across.indexOf(cluster.name)] ?? 0;
}

/** New pods for each pod of a cluster's size, as whole numbers so that nothing is rounded twice. */
type Part = { of: number; in: number };

function partOf(part: Part, size: number): number {
  return (part.of * size) / part.in;
}

/** Every cluster asks for its share several times in a plan, and sharing out takes the whole fleet. */
const knownShares = new WeakMap<Sized[], Map<string, number[]>>();

function sharesOf(part: Part, across: string[], fleet: Sized[]): number[] {
  const known = knownShares.get(fleet) ?? new Map<string, number[]>();
  const key = `${part.of}/${part.in} ${across.join()}`;
  if (!known.has(key)) {
    const sizes = new Map(fleet.map(({ name, size }) => [name, size]));
    const pool = across.map((name) => sizes.get(name) ?? 0);
    knownShares.set(fleet, known.set(key, shareOut(part, pool)));
  }
  return known.get(key) ?? [];
}

/** No old pod is left at this target. */
export function isAllNew(target: Target, cluster: Sized, fleet: Sized[]): boolean {
  if (target.kind !== "wave" && target.kind !== "promoted") return false;
  if (isRouted(target)) return rank(target) >= 100;
  if (cluster.workloads) return byWorkload(target, cluster, fleet).every((own) => isAllNew(...own));
  if (cluster.autoscaled && cluster.size > 0) return rank(target) >= 100;
  return newPods(target, cluster, fleet) === cluster.size;
}

/** The release's pods run beside all of the stable workload's. */
export function isOnTop(target: Target, cluster: Sized, fleet: Sized[]): boolean {
  if (target.kind === "canary") return !cluster.partitioned;
  return target.kind === "wave" && cluster.autoscaled === true && !isAllNew(target, cluster, fleet);
}

/** Those of the release's pods that take the place of no old one. */
export function extraPodsAt(target: Target, cluster: Sized, fleet: Sized[]): number {
  if (cluster.workloads) return sum(byWorkload(target, cluster, fleet).map((own) => extraPodsAt(...own)));
  return isOnTop(target, cluster, fleet) ? newPods(target, cluster, fleet) : 0;
}

/**
 * Each new pod goes to the cluster whose share it raises least, earlier clusters first. A higher percentage therefore
 * never takes a pod away from any cluster.
 */
function shareOut(part: Part, sizes: number[]): number[] {
  const total = Math.ceil(partOf(part, sum(sizes)));
  const shares = sizes.map((size) => Math.floor(partOf(part, size)));
  for (let left = total - sum(shares); left > 0; left--) {
    const raised = shares.map((share, index) => (share + 1) / (sizes[index] ?? 0));
    const lowest = raised.indexOf(Math.min(...raised));
    shares[lowest] = (shares[lowest] ?? 0) + 1;
  }
  return shares;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** `to` brings the cluster pods that `from` does not, or a workload that waits for promotion. */
export function isFurther(to: Target, from: Target, cluster: Sized, fleet: Sized[]): boolean {
  const reach = (target: Target): number => newPods(target, cluster, fleet) + Number(isAllNew(target, cluster, fleet));
  return isRouted(to) ? rank(to) > rank(from) : reach(to) > reach(from);
}

/** Of steps that come to the same pods everywhere, the last stands for all. */
export function mergeTargets(targets: Target[], clusters: Sized[]): Target[] {
  const counts = targets.map((target) =>
    clusters.map((cluster) => [newPods(target, cluster, clusters), isAllNew(target, cluster, clusters)]).join(),
  );
  return targets.filter((target, index) => isRouted(target) || counts[index] !== counts[index + 1]);
}

/** How much of a cluster is to run the new revision. */
export type Target =
  | { kind: "stable" }
  /** Behind a route it has a `share`, and `replicas` is the least. `full`: as many pods as the stable workload has. */
  | { kind: "canary"; replicas: number; share?: Share; full?: boolean }
  /** With `across`, the percentage is of all pods in those clusters together. With `routed`, it is of requests. */
  | { kind: "wave"; percent: number; across?: string[]; routed?: boolean }
  | { kind: "promoted" };
