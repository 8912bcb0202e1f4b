// The Jobs of `before` on the card.
import type { JobRun } from "../../planner/model/cluster-status.js";
import { notReversed, runsFor } from "../../planner/model/jobs.js";
import { latestRelease, type Rollout } from "../../planner/model/rollout.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { escape } from "./kit.js";

const STATES: Record<JobRun["state"], [icon: string, words: string]> = {
  failed: ["🔴", "failed"],
  stopped: ["🔴", "stopped"],
  running: ["⏳", "running"],
  pending: ["◦", "not started"],
  succeeded: ["✅", "completed"],
};

export function jobLines(rollout: Rollout): string[] {
  const runs = runsFor(rollout, latestRelease(rollout)).filter(({ retried }) => !retried);
  const lines = [...new Set(namesIn(runs))].flatMap((name) =>
    Object.entries(STATES).flatMap(([state, [icon, words]]) => {
      const clusters = runs.filter((run) => run.name === name && run.state === state).map(({ cluster }) => cluster);
      return clusters.length > 0 ? [`${icon} Job ${escape(name)}: ${words} in ${escape(listOf(clusters, 3))}`] : [];
    }),
  );
  const { outcome, rollbackOf, rollbackAsked } = rollout.spec;
  const isUndone = outcome?.kind === "aborted" || rollbackOf || rollbackAsked;
  // Once it has ended, its last words say so.
  const warning = isUndone && rollout.status.phase !== "closed" && notReversed(rollout);
  return warning ? [...lines, `⚠️ ${escape(warning)}`] : lines;
}
