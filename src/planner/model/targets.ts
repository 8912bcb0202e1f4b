import { resolveAmount } from "./amounts.js";

export const STABLE: Target = { kind: "stable" };
export const PROMOTED: Target = { kind: "promoted" };

type Sized = { name: string; size: number };

function rank(target: Target): number {
  return target.kind === "wave" ? target.percent : { stable: -1, canary: 0, promoted: 101 }[target.kind];
}

/** Clusters only go forward, except by abort. A canary of another size counts as forward. */
export function isBehind(target: Target, goal: Target): boolean {
  if (target.kind === "canary" && goal.kind === "canary") return target.replicas !== goal.replicas;
  return rank(target) < rank(goal);
}

/** The pods of the release that a target calls for in one cluster. */
export function newPods(target: Target, cluster: Sized, fleet: Sized[]): number {
  if (target.kind === "stable") return 0;
  if (target.kind === "canary") return target.replicas;
  if (target.kind === "promoted") return cluster.size;
  if (!target.across) return resolveAmount(`${target.percent}%`, cluster.size);
  return sharesOf(target.percent, target.across, fleet)[target.across.indexOf(cluster.name)] ?? 0;
}

/** Every cluster asks for its share several times in a plan, and sharing out takes the whole fleet. */
const knownShares = new WeakMap<Sized[], Map<string, number[]>>();

function sharesOf(percent: number, across: string[], fleet: Sized[]): number[] {
  const known = knownShares.get(fleet) ?? new Map<string, number[]>();
  const key = `${percent} ${across.join()}`;
  if (!known.has(key)) {
    const sizes = new Map(fleet.map(({ name, size }) => [name, size]));
    const pool = across.map((name) => sizes.get(name) ?? 0);
    knownShares.set(fleet, known.set(key, shareOut(percent, pool)));
  }
  return known.get(key) ?? [];
}

/** No old pod is left at this target. */
export function isAllNew(target: Target, cluster: Sized, fleet: Sized[]): boolean {
  return (target.kind === "wave" || target.kind === "promoted") && newPods(target, cluster, fleet) === cluster.size;
}

/**
 * Each new pod goes to the cluster whose share it raises least, earlier clusters first. A higher percentage therefore
 * never takes a pod away from any cluster.
 */
function shareOut(percent: number, sizes: number[]): number[] {
  const total = resolveAmount(`${percent}%`, sum(sizes));
  const shares = sizes.map((size) => resolveAmount(`${percent}%`, size, Math.floor));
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

/** Of steps that come to the same pods everywhere, the last stands for all. */
export function mergeTargets(targets: Target[], clusters: Sized[]): Target[] {
  const counts = targets.map((target) => clusters.map((cluster) => newPods(target, cluster, clusters)).join());
  return targets.filter((_, index) => counts[index] !== counts[index + 1]);
}

/** How much of a cluster is to run the new revision. */
export type Target =
  | { kind: "stable" }
  | { kind: "canary"; replicas: number }
  /** With `across`, the percentage is of all pods in those clusters together. */
  | { kind: "wave"; percent: number; across?: string[] }
  | { kind: "promoted" };
