// What the card shows, kept in the record so that it can be drawn without asking Karmada.
import type { FleetCluster } from "./fleet.js";
import { inconclusiveCheck, isHealthy, isHeldBySuspension, SUSPENDED } from "./health.js";
import type { ClusterState, ClusterSummary, Condition, Stage, Step } from "./model.js";
import { batchesOf, inGroupOrder } from "./pace.js";
import type { Pass } from "./pass.js";
import { groupOf } from "./rules.js";
import { ageOf, podsIn } from "./running.js";
import { isAllNew, isBehind, mergeSteps, newPods, PROMOTED, STABLE, stageOf } from "./stages.js";

export function summarize(pass: Pass): ClusterSummary[] {
  const { rollout, fleet, rules } = pass;
  const placed = inGroupOrder(rules, fleet.clusters).map((cluster): ClusterSummary => {
    const state = rollout.clusters[cluster.name];
    const relapse = rollout.degraded?.causes[cluster.name];
    const [condition, note] = relapse ? (["failed", relapse] as const) : conditionOf(cluster, state);
    return {
      name: cluster.name,
      group: groupOf(rules, cluster)?.name,
      stage: state?.stage ?? STABLE,
      condition,
      size: cluster.size,
      ...podsOf(pass, cluster),
      note,
    };
  });
  const unknown = { stage: STABLE, size: 0, oldPods: 0, newReady: 0, newStarting: 0 };
  const evicting = (fleet.evictions ?? []).filter(({ frozen }) => frozen);
  return [...placed, ...evicting.map(({ name }) => ({ ...unknown, name, condition: "evicting" as const }))];
}

function conditionOf(cluster: FleetCluster, state: ClusterState | undefined): [Condition, string?] {
  if (!state) return [cluster.ready ? "idle" : "away"];
  if (state.skipped !== undefined) return ["skipped", state.skipped];
  if (state.awaySince !== undefined) return ["away"];
  if (state.failure) return ["failed", state.failure.reason];
  if (isHeldBySuspension({ cluster, state })) return ["held", SUSPENDED];
  const unsure = inconclusiveCheck(state);
  if (unsure) return ["held", `check ${unsure.name} is inconclusive: ${unsure.detail}`];
  const healthy = isHealthy({ cluster, state });
  if (state.stage.kind === "stable") return healthy ? ["idle"] : ["undoing", state.inspection?.problem?.text];
  return healthy ? ["healthy"] : ["moving", state.inspection?.problem?.text ?? state.inspection?.restarts?.text];
}

function podsOf(
  { rollout, fleet }: Pass,
  cluster: FleetCluster,
): Pick<ClusterSummary, "oldPods" | "newReady" | "newStarting" | "oldUnready" | "replacedPods"> {
  const counts = { oldPods: 0, newReady: 0, newStarting: 0 };
  let [oldUnready, replacedPods] = [0, 0];
  for (const { fingerprint, ready, unready } of podsIn(rollout, cluster, fleet.copies[cluster.name], fleet.template)) {
    const age = ageOf(rollout, fingerprint);
    if (age === "new") Object.assign(counts, { newReady: ready, newStarting: unready });
    else if (age === "replaced") replacedPods += ready + unready;
    else {
      counts.oldPods += ready + unready;
      oldUnready += unready;
    }
  }
  return { ...counts, oldUnready: oldUnready || undefined, replacedPods: replacedPods || undefined };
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
