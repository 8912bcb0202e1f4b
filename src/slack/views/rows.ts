// A row for each cluster, or for each lot of clusters that are in the same state.
import { groupBy } from "../../planner/model/group-by.js";
import { explain } from "../../planner/model/reasons.js";
import { clustersIn, type Rollout } from "../../planner/model/rollout.js";
import type { ClusterCondition, ClusterSummary } from "../../planner/model/status.js";
import { sum } from "../../planner/model/targets.js";
import { shareWords } from "../../planner/model/traffic.js";
import { count, listOf, namesIn, targetName, targetWords } from "../../planner/model/words.js";
import { clip, escape, time } from "./kit.js";

const UNFOLDED = 8;
const TROUBLED_ROWS = 6;
const DOTS = 10;
const SPARKS = "▁▂▃▄▅▆▇█";

const ICONS: Record<ClusterCondition, string> = {
  failed: "🔴",
  unreachable: "🔌",
  held: "🟠",
  evicting: "🟠",
  moving: "⏳",
  undoing: "↩️",
  skipped: "⏭️",
  healthy: "✅",
  idle: "⚪️",
};
const URGENCY = Object.keys(ICONS);

type Pods = Required<Pick<ClusterSummary, "oldPods" | "newReady" | "newStarting" | "oldUnready" | "replacedPods">>;

export function dotsKey(isRollback: boolean): string {
  return isRollback ? "● restored  ◐ not ready  ○ not rolled back" : "● new pod  ◐ new, not ready  ○ old pod";
}

/** Past ten pods it is to scale, and no kind rounds to nothing. */
function dots({ newReady, newStarting, ...others }: Pods): string {
  const oldPods = others.oldPods + others.replacedPods;
  const scale = Math.min(1, DOTS / (oldPods + newReady + newStarting));
  const draw = (dot: string, pods: number): string => dot.repeat(pods > 0 ? Math.max(1, Math.round(pods * scale)) : 0);
  return draw("●", newReady) + draw("◐", newStarting) + draw("○", oldPods);
}

function podWords(
  { oldPods, newReady, newStarting, oldUnready, replacedPods }: Pods,
  { target, autoscaled, share: requests }: ClusterSummary,
  isRollback: boolean,
): string {
  const [fresh, old] = isRollback ? ["restored", "of the bad release"] : ["new", "old"];
  const isRoundedUp =
    target.kind === "wave" && !target.across && 100 * newReady > target.percent * (newReady + oldPods);
  const isOnTop = autoscaled && target.kind === "wave" && target.percent < 100 && newReady > 0;
  const share = isOnTop
    ? ` (autoscaled: ${Math.round((100 * newReady) / (newReady + oldPods - oldUnready + replacedPods))}% of the ready pods are new)`
    : isRoundedUp && oldPods > 0
      ? " (rounded up to whole pods)"
      : "";
  const parts = [
    newReady > 0 && `${newReady} ${fresh}`,
    newStarting > 0 && `${newStarting} not ready`,
    replacedPods > 0 && `${replacedPods} of the replaced release`,
    oldPods > 0 && `${oldPods} ${old}${oldUnready > 0 ? ` (${oldUnready} not ready)` : ""}`,
  ];
  return parts.filter(Boolean).join(", ") + (requests ? "" : share);
}

export function stateWords(cluster: ClusterSummary, isRollback: boolean): string {
  const { condition, share, nextShare } = cluster;
  if (!share || condition === "unreachable") return conditionWords(cluster, isRollback);
  const requests = `${shareWords(share)}${nextShare ? ` → ${shareWords(nextShare)}` : ""}`;
  return condition === "healthy" || condition === "moving" ? requests : `${condition}, ${requests}`;
}

function conditionWords({ target, condition, newReady, newStarting }: ClusterSummary, isRollback: boolean): string {
  const inRollback = { moving: "rolling back", healthy: "rolled back", idle: "not rolled back" }[condition as string];
  if (isRollback && inRollback) return inRollback;
  if (condition === "failed")
    return target.kind === "stable" && newReady + newStarting === 0 ? "failed, undone" : "failed";
  if (condition === "moving" && target.kind === "promoted") return "updating";
  if (condition === "held" && newReady === 0) return "held";
  const name = target.kind === "promoted" ? "updated" : targetWords(target);
  return (
    {
      unreachable: "unreachable",
      skipped: "skipped",
      undoing: "undoing",
      evicting: "being evicted, and still has the release",
    }[condition as string] ?? name
  );
}

/** `said` is what the card says above the rows already. */
function row(lot: ClusterSummary[], fleetSize: number, said: string, isRollback: boolean): string {
  const [first] = lot;
  if (!first) return "";
  const { condition, group, target } = first;
  const note = explain(first.note);
  const total = (key: keyof Pods): number => sum(lot.map((cluster) => cluster[key] ?? 0));
  const pods = {
    oldPods: total("oldPods"),
    newReady: total("newReady"),
    newStarting: total("newStarting"),
    oldUnready: total("oldUnready"),
    replacedPods: total("replacedPods"),
  };
  const isAll = lot.length === fleetSize;
  const title =
    lot.length === 1
      ? first.name
      : `${isAll ? "All " : ""}${count(lot.length, "cluster")}${group ? ` in ${group}` : ""}`;
  // What was last heard from these may be long untrue.
  const isKnown = condition !== "unreachable" && condition !== "skipped" && condition !== "evicting";
  const isPlain =
    target.kind === "stable" && pods.newReady + pods.newStarting + pods.replacedPods + pods.oldUnready === 0;
  const words = [stateWords(first, isRollback), isKnown && !isPlain && podWords(pods, first, isRollback)]
    .filter(Boolean)
    .join(" · ");
  const names = lot.length > 1 && !isAll && condition !== "idle" && listOf(namesIn(lot), 3);
  const detail = [names, note && !said.includes(note) && note].filter(Boolean).join(": ");
  const icon = condition === "moving" && note ? "🟡" : ICONS[condition];
  const line = [`${icon} *${escape(title)}*`, isKnown && dots(pods), words].filter(Boolean).join("  ");
  return detail ? `${line}\n> ${escape(clip(detail.replace(/\s+/g, " "), 250))}` : line;
}

export function clusterRows(summary: ClusterSummary[], said: string, isRollback: boolean): string[] {
  const draw = (lots: ClusterSummary[][]): string[] => lots.map((lot) => row(lot, summary.length, said, isRollback));
  if (summary.length <= UNFOLDED) return draw(summary.map((cluster) => [cluster]));
  const sorted = summary.toSorted((a, b) => URGENCY.indexOf(a.condition) - URGENCY.indexOf(b.condition));
  const troubled = new Set(
    sorted.filter(({ note, condition }) => note ?? condition === "unreachable").slice(0, TROUBLED_ROWS),
  );
  const lots = groupBy(
    sorted.filter((each) => !troubled.has(each)),
    ({ condition, group, target, note, share, nextShare }) =>
      JSON.stringify([condition, group, targetName(target), note === undefined, share, nextShare]),
  );
  return draw([...[...troubled].map((cluster) => [cluster]), ...lots.values()]);
}

function sparkline(values: number[]): string {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => SPARKS[high > low ? Math.round(((value - low) / (high - low)) * 7) : 0]).join("");
}

/** For each check, the cluster where it stands worst. */
export function checkLines(rollout: Rollout): string[] {
  const rank = { fail: 0, inconclusive: 1, pending: 2, delayed: 3, pass: 4 };
  const results = clustersIn(rollout)
    .filter(({ spec, status }) => spec.target.kind !== "stable" || status.failure)
    .flatMap(({ name: cluster, status: { checks } }) =>
      (checks?.results ?? []).map((result) => ({ ...result, cluster, trend: checks?.trends[result.name] ?? [] })),
    )
    .toSorted((a, b) => rank[a.verdict] - rank[b.verdict] || (b.value ?? 0) - (a.value ?? 0));
  return [...new Set(namesIn(results))].sort().flatMap((name) => {
    const all = results.filter((result) => result.name === name);
    return all.slice(0, 1).map(({ verdict, detail, until, cluster, trend }) => {
      const where = all.length > 1 ? `${cluster}, of ${all.length}` : cluster;
      const icon = { fail: "🔴", inconclusive: "🟠", pending: "⏳", delayed: "⏳", pass: "✅" }[verdict];
      const words = escape(detail) + (until ? `, until ${time(until, "{time_secs}")}` : "");
      return `${icon} ${escape(name)}: ${words}${trend.length > 1 ? ` ${sparkline(trend)}` : ""} (${where})`;
    });
  });
}
