import { resolveAmount } from "./amounts.js";
import type { FleetCluster } from "./fleet.js";
import type { Rollout, Stage } from "./model.js";

export const STABLE: Stage = { kind: "stable" };
export const PROMOTED: Stage = { kind: "promoted" };

type Sized = Pick<FleetCluster, "name" | "size">;

export function stageOf({ clusters }: Rollout, name: string): Stage {
  return Object.hasOwn(clusters, name) ? (clusters[name]?.stage ?? STABLE) : STABLE;
}

function rank(stage: Stage): number {
  return stage.kind === "shifted" ? stage.percent : { stable: -1, canary: 0, promoted: 101 }[stage.kind];
}

/** Clusters only go forward, except by abort. A canary of another size counts as forward. */
export function isBehind(stage: Stage, goal: Stage): boolean {
  if (stage.kind === "canary" && goal.kind === "canary") return stage.replicas !== goal.replicas;
  return rank(stage) < rank(goal);
}

/** The pods of the release that a stage calls for in one cluster. */
export function newPods(stage: Stage, cluster: Sized, fleet: Sized[]): number {
  if (stage.kind === "stable") return 0;
  if (stage.kind === "canary") return stage.replicas;
  if (stage.kind === "promoted") return cluster.size;
  if (!stage.across) return resolveAmount(`${stage.percent}%`, cluster.size);
  return sharesOf(stage.percent, stage.across, fleet)[stage.across.indexOf(cluster.name)] ?? 0;
}

/** Every cluster asks for its share several times in a pass, and sharing out takes the whole fleet. */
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

/** No old pod is left at this stage. */
export function isAllNew(stage: Stage, cluster: Sized, fleet: Sized[]): boolean {
  return (stage.kind === "shifted" || stage.kind === "promoted") && newPods(stage, cluster, fleet) === cluster.size;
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
export function mergeSteps(stages: Stage[], clusters: Sized[]): Stage[] {
  const counts = stages.map((stage) => clusters.map((cluster) => newPods(stage, cluster, clusters)).join());
  return stages.filter((_, index) => counts[index] !== counts[index + 1]);
}
