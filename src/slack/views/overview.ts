// `status`, `clusters`, `history` and the App Home.
import type { AppStatus, ClusterRow } from "../../commands/app-status.js";
import type { HistoryPage, HistoryRow } from "../../commands/reply.js";
import { groupBy } from "../../planner/model/group-by.js";
import { wasHeld } from "../../planner/model/guard.js";
import { explain } from "../../planner/model/reasons.js";
import { currentRelease, latestRelease } from "../../planner/model/rollout.js";
import type { Freeze } from "../../planner/model/rules.js";
import { sum } from "../../planner/model/targets.js";
import { count, duration, listOf, namesIn } from "../../planner/model/words.js";
import { LIMITS } from "../limits.js";
import { headline, relapseLine } from "./card.js";
import {
  type Block,
  buttons,
  changeLines,
  clip,
  code,
  context,
  escape,
  fit,
  header,
  link,
  mention,
  section,
  sections,
  time,
} from "./kit.js";
import { stateWords } from "./rows.js";

function readyIn({ pods }: ClusterRow): number {
  return sum(pods.map(({ ready }) => ready));
}

function isUnreachable({ ready, summary }: ClusterRow): boolean {
  return !ready || summary?.condition === "unreachable";
}

function iconOf(cluster: ClusterRow): string {
  const { pods, size, summary } = cluster;
  if (isUnreachable(cluster)) return "🔌";
  if (summary?.condition === "failed" || (size > 0 && readyIn(cluster) === 0)) return "🔴";
  const isAtRest = !summary || summary.condition === "idle" || summary.condition === "healthy";
  return isAtRest && readyIn(cluster) >= size && pods.every(({ unready, version }) => !unready && version)
    ? "🟢"
    : "🟡";
}

/** Counts are left out where all is well with one version, so that such clusters share a line. */
function podWords(cluster: ClusterRow, isRollback: boolean): string {
  const { pods, summary } = cluster;
  if (isUnreachable(cluster)) return "unreachable";
  const isPlain = pods.length === 1 && iconOf(cluster) === "🟢";
  const parts = pods.flatMap(({ version, age, ready, unready }) => {
    const isAmbiguous = age !== "old" && pods.some((other) => other.version === version && other.age !== age);
    const name = version === undefined ? "of an earlier version" : `${code(version)}${isAmbiguous ? ` (${age})` : ""}`;
    return isPlain
      ? [name]
      : [...(ready > 0 ? [`${ready} ${name}`] : []), ...(unready > 0 ? [`${unready} ${name} not ready`] : [])];
  });
  const state = summary && summary.condition !== "idle" ? ` · ${stateWords(summary, isRollback)}` : "";
  return `${parts.join(", ") || "no pods"}${state}`;
}

function evictionLines(evicting: string[]): string[] {
  return evicting.length > 0 ? [`🟠 Being evicted, with the pods that it had then: ${listOf(evicting, 12)}`] : [];
}

function versionLines({ clusters, shown }: AppStatus): string[] {
  const isRollback = shown?.rollout.spec.rollbackOf !== undefined;
  const lots = groupBy(clusters, (cluster) => `${iconOf(cluster)} ${podWords(cluster, isRollback)}`);
  return [...lots].map(([words, lot]) => `${words}: ${listOf(namesIn(lot), 12)}`);
}

function freezeWords({ until, reason }: Freeze): string {
  return `${until ? ` until ${time(until)}` : ""}: ${escape(reason)}`;
}

function changeWords({ changes }: Pick<HistoryRow, "changes">): string {
  return changeLines(changes, 2).join(", ");
}

function guardLines({ guard, shown, unproven }: AppStatus): string[] {
  if (unproven) return [`⚠️ ${escape(unproven)}`];
  if (!guard) return [];
  const differs = "The template in Karmada differs from what the clusters are to run";
  const isOpen = shown && !shown.rollout.spec.outcome && wasHeld(latestRelease(shown.rollout));
  const lines = {
    unset: "Not guarded yet: a write to Karmada reaches every cluster at once.",
    approved: "Guarded.",
    held: `The guard holds a new revision: ${changeWords(guard)}.${isOpen ? "" : " `/rollout start` rolls it out."}`,
    rejected: `${differs}. It was rejected: ${changeWords(guard)}. Revert it, or write a fix.`,
    outdated: `${differs}. It lacks the last release, and would change ${changeWords(guard)}. Commit that release.`,
  };
  const rest = guard.unguarded?.length ? ` Not guarded yet: ${listOf(guard.unguarded)}.` : "";
  return [`🛡️ ${lines[guard.standing]}${rest}`];
}

function statusLines(app: AppStatus): string[] {
  const { name, context: where, problem, shown, freezes, evicting } = app;
  const lines = [
    `*${name}*${where ? ` (${escape(where)})` : ""}`,
    ...(problem ? [escape(problem)] : versionLines(app)),
    ...evictionLines(evicting),
    ...guardLines(app),
    ...freezes.map((freeze) => `❄️ Frozen${freezeWords(freeze)}`),
  ];
  if (!shown) return [...lines, "No open rollout."];
  const { rollout, permalink } = shown;
  const { icon, words } = headline(rollout);
  const [current, latest] = [currentRelease(rollout), latestRelease(rollout)];
  const release =
    latest === current ? changeWords(current) : `${changeWords(latest)}, to replace ${changeWords(current)}`;
  const next = rollout.status.degraded
    ? `${relapseLine(rollout)} \`/rollout rollback\` goes back.`
    : escape(explain(rollout.status.waiting));
  return [...lines, `${icon} ${link(permalink, `Rollout ${rollout.id}`)}, ${words}: ${release}. ${next}`];
}

/** An app with many kinds of trouble takes more than one section. */
function appSections(apps: AppStatus[]): Block[] {
  const troubledFirst = apps.toSorted((a, b) => Number(!a.shown) - Number(!b.shown));
  return sections(troubledFirst.flatMap((app) => [...statusLines(app), ""]));
}

export function statusBlocks(apps: AppStatus[]): Block[] {
  return fit(appSections(apps));
}

export function clusterBlocks({ name: app, clusters, evicting, shown }: AppStatus): Block[] {
  // What does not fit is cut from the end.
  const lines = clusters
    .toSorted((a, b) => Number(iconOf(a) === "🟢") - Number(iconOf(b) === "🟢"))
    .map((cluster) => {
      const { name, size, group, labels } = cluster;
      const tags = Object.entries(labels)
        .map(([key, value]) => `${key}=${value}`)
        .join(" ");
      const facts = [
        !isUnreachable(cluster) && `${Math.min(size, readyIn(cluster))}/${size} ready`,
        podWords(cluster, shown?.rollout.spec.rollbackOf !== undefined),
        group && `group ${group}`,
        tags && code(tags, 100),
      ];
      return `${iconOf(cluster)} *${name}*  ${facts.filter(Boolean).join(" · ")}`;
    });
  return fit(
    sections([`*${app}* runs in ${count(clusters.length, "cluster")}.`, ...evictionLines(evicting), ...lines]),
  );
}

function historyLine(entry: HistoryRow, withApp: boolean): string {
  const { id, at, by, endedBy, outcome, isRollback, reason, cause, rolledBackIn, permalink } = entry;
  const ender = endedBy ? mention(endedBy) : outcome === "aborted" ? "the bot" : "a write to Karmada";
  const [icon, what] = {
    open: ["⏳", "open since"],
    finalized: [rolledBackIn ? "⏪" : "✅", entry.isOutside ? "changed outside the bot" : `finalized by ${ender}`],
    aborted: endedBy ? ["↩️", `aborted by ${ender}`] : ["🔴", `undone by ${ender}`],
  }[outcome];
  const fate = rolledBackIn ? `, then rolled back in ${rolledBackIn}` : "";
  const quotes = [cause, reason].flatMap((text) => (text ? `\n> ${escape(clip(text, 400))}` : []));
  return `${icon} ${withApp ? `*${entry.app}* ` : ""}${link(permalink, id)} ${isRollback ? "rollback " : ""}${what} ${time(at)}${fate}: ${changeWords(entry)}, ${entry.isOutside ? "written" : "started"} by ${mention(by)}${quotes.join("")}`;
}

export function historyBlocks({ app, page, hasMore, entries, since }: HistoryPage): Block[] {
  const lines = entries.map((entry) => historyLine(entry, since !== undefined));
  if (since !== undefined) {
    const title = `*${entries.length > 0 ? "Changes of" : "No change of"} ${app}* in the last ${duration(since)}`;
    return fit(
      sections([title, ...lines]),
      context(hasMore && "There are older ones: name an app, and leave out `--since`."),
    );
  }
  if (entries.length === 0)
    return [section(page === 1 ? `${app} has had no rollout yet.` : `${app} has no page ${page}.`)];
  const turn = (action: string, label: string, to: number): Parameters<typeof buttons>[0] => [
    { action, label, value: { app, page: to } },
  ];
  return fit(
    sections([`*Rollouts of ${app}*, page ${page}`, ...lines]),
    buttons([
      ...(page > 1 ? turn("newer", "Newer", page - 1) : []),
      ...(hasMore ? turn("older", "Older", page + 1) : []),
    ]),
  );
}

export function homeBlocks(apps: AppStatus[], followsUntil: number): Block[] {
  if (apps.length === 0)
    return [
      section(
        "You are not a deployer or an approver of any app. In an app's channel, `/rollout status` shows where it stands.",
      ),
    ];
  const waiting = apps.flatMap(({ name, channel, shown, waitsForMe }) =>
    shown && waitsForMe
      ? `${headline(shown.rollout).icon} ${link(shown.permalink, name)} in <#${channel}>: ${relapseLine(shown.rollout) ?? escape(explain(shown.rollout.status.waiting))}`
      : [],
  );
  const frozen = apps.flatMap(({ name, freezes }) => freezes.map((freeze) => `❄️ *${name}*${freezeWords(freeze)}`));
  return fit(
    [
      ...context(`This page follows changes until ${time(followsUntil)}. After that, open it again.`),
      header("Waiting for you"),
      ...sections(waiting.length > 0 ? waiting : ["Nothing."]),
      ...(frozen.length > 0 ? [header("Freezes"), ...sections(frozen)] : []),
      header("Your apps"),
      ...appSections(apps.map((app) => ({ ...app, freezes: [] }))),
    ],
    [],
    LIMITS.viewBlocks,
    LIMITS.view,
  );
}
