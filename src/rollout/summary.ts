// What the card shows, kept in the record so that it can be drawn without asking Karmada.
import type { FleetCluster } from "./fleet.js";
import { inconclusiveCheck, isHealthy } from "./health.js";
import type { ClusterState, ClusterSummary, Condition, Order, Stage, Step } from "./model.js";
import { batchesOf, inGroupOrder } from "./pace.js";
import type { Pass } from "./pass.js";
import { groupOf } from "./rules.js";
import { isAllNew, isBehind, mergeSteps, newPods, PROMOTED, STABLE, stageOf } from "./stages.js";
import { tokensAreDropped } from "./writes.js";

export function summarize(pass: Pass): ClusterSummary[] {
  const { rollout, fleet, rules } = pass;
  return inGroupOrder(rules, fleet.clusters).map((cluster) => {
    const state = rollout.clusters[cluster.name];
    const [condition, note] = conditionOf(cluster, state);
    return {
      name: cluster.name,
      group: groupOf(rules, cluster)?.name,
      stage: state?.stage ?? STABLE,
      condition,
      size: cluster.size,
      ...podsOf(pass, cluster, state?.base),
      note,
    };
  });
}

function conditionOf(cluster: FleetCluster, state: ClusterState | undefined): [Condition, string?] {
  if (!state) return [cluster.ready ? "idle" : "away"];
  if (state.skipped !== undefined) return ["skipped", state.skipped];
  if (state.awaySince !== undefined) return ["away"];
  if (state.failure) return ["failed", state.failure.reason];
  const unsure = inconclusiveCheck(state);
  if (unsure) return ["held", `check ${unsure.name} is inconclusive: ${unsure.detail}`];
  const healthy = isHealthy({ cluster, state });
  if (state.stage.kind === "stable") return healthy ? ["idle"] : ["undoing", state.inspection?.problem?.text];
  return healthy ? ["healthy"] : ["moving", state.inspection?.problem?.text];
}

function podsOf(
  { rollout, fleet }: Pass,
  { name, base }: FleetCluster,
  order: Order | undefined,
): Pick<ClusterSummary, "oldPods" | "newReady" | "newStarting"> {
  const { replicas = 0, updated = 0, available = 0 } = base ?? {};
  const to = rollout.outcome?.kind === "finalized" && tokensAreDropped(rollout) ? 1 : (order?.release ?? 0);
  const from = order?.rollingFrom ?? to;
  // Until the member echoes the order, its counts are about the pods from before.
  const moved = base?.echoed === order?.token ? updated : 0;
  const rolled = (to > 0 ? moved : 0) + (from > 0 ? replicas - moved : 0);
  const newPods = order?.partition && from > 0 ? updated : rolled;
  // Pods that are not ready are taken for the release's, which is the careful guess.
  const starting = Math.min(newPods, replicas - available);
  const copy = fleet.copies[name];
  return {
    oldPods: replicas - newPods,
    newReady: newPods - starting + (copy?.available ?? 0),
    newStarting: starting + Math.max(0, (copy?.replicas ?? 0) - (copy?.available ?? 0)),
  };
}

/** The wave's next percentage; else the next clusters by the pace, those with a canary first. */
export function nextStep({ rollout, fleet, rules }: Pass): Step | undefined {
  const stage = ({ name }: FleetCluster): Stage => stageOf(rollout, name);
  const clusters = inGroupOrder(rules, fleet.clusters).filter(({ name }) => {
    const state = rollout.clusters[name];
    return state?.skipped === undefined && !state?.failure;
  });
  const pods = (at: Stage, cluster: FleetCluster): number => newPods(at, cluster, fleet.clusters);

  for (const to of mergeSteps(rollout.steps, fleet.clusters)) {
    const shifted = clusters.filter((cluster) => stage(cluster).kind === "shifted" && isBehind(stage(cluster), to));
    if (shifted.some((cluster) => pods(to, cluster) > pods(stage(cluster), cluster))) {
      return { to, clusters: shifted.map(({ name }) => name) };
    }
  }

  const done = clusters.filter((cluster) => isAllNew(stage(cluster), cluster, fleet.clusters));
  const rest = clusters.filter((cluster) => !done.includes(cluster));
  const started = rest.filter((cluster) => stage(cluster).kind !== "stable");
  const candidates = new Set(started.length > 0 ? started : rest);
  const ordered = [...done, ...candidates, ...rest.filter((cluster) => !candidates.has(cluster))];
  for (const batch of batchesOf(rules, "promote", ordered)) {
    const next = batch.clusters.filter((cluster) => candidates.has(cluster)).slice(0, batch.concurrency);
    if (next.length > 0) return { to: PROMOTED, clusters: next.map(({ name }) => name) };
  }
  return undefined;
}
