// A line for each of several workloads, over the whole fleet.
import { changesWorkload } from "../../planner/model/release.js";
import { currentRelease, type Rollout } from "../../planner/model/rollout.js";
import { count, listOf, namesIn } from "../../planner/model/words.js";

export function workloadLines(rollout: Rollout): string[] {
  const { workloads, status, spec } = rollout;
  if (!workloads || status.phase === "closed") return [];
  const changed = workloads.filter((workload) => changesWorkload(currentRelease(rollout), workload));
  const others = namesIn(workloads.filter((workload) => !changed.includes(workload)));
  const lines = changed.map(({ name, kind }) => {
    const {
      oldPods = 0,
      newReady = 0,
      newStarting = 0,
      clusters = 0,
      updated = 0,
    } = status.workloads?.[name]?.totals ?? {};
    const parts = [
      newReady > 0 && `${newReady} ${spec.rollbackOf ? "restored" : "new"}`,
      newStarting > 0 && `${newStarting} not ready`,
      oldPods > 0 && `${oldPods} ${spec.rollbackOf ? "not rolled back" : "old"}`,
    ].filter(Boolean);
    const byCluster = updated > 0 ? `updated in ${updated} of ${count(clusters, "cluster")}` : "changes with promotion";
    return `*${name}*${kind === "Deployment" ? "" : ` (${kind})`}  ${parts.join(", ") || (kind === "CronJob" ? byCluster : "no pods")}`;
  });
  return [...lines, ...(others.length > 0 ? [`Unchanged: ${listOf(others, 8)}`] : [])];
}
