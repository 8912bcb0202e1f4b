// `status`, `clusters`, `history` and the App Home.
import type { AppStatus, ClusterRow, HistoryPage } from "../../commands/overview.js";
import { currentRelease } from "../../rollout/model.js";
import { count, listOf, stageName } from "../../rollout/words.js";
import { LIMITS } from "../limits.js";
import { headline } from "./card.js";
import {
  type Block,
  buttons,
  changeLine,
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

function versionWords({ version, newVersion, stage }: ClusterRow): string {
  if (newVersion === undefined) return code(version);
  const release = newVersion === version ? "the release" : code(newVersion);
  return stage.kind === "promoted" ? `${release}, promoted` : `${code(version)} with ${release} at ${stageName(stage)}`;
}

function versionLines(clusters: ClusterRow[]): string[] {
  const lots = new Map<string, string[]>();
  for (const cluster of clusters) {
    const words = cluster.ready ? versionWords(cluster) : "🔌 not ready";
    lots.set(words, [...(lots.get(words) ?? []), cluster.name]);
  }
  return [...lots].map(([words, names]) => `${words}: ${listOf(names, 12)}`);
}

function statusLines({ name, context: where, clusters, problem, open, freeze }: AppStatus): string[] {
  const lines = [`*${name}*${where ? ` (${escape(where)})` : ""}`, ...(problem ? [problem] : versionLines(clusters))];
  if (freeze) lines.push(`❄️ Frozen${freeze.until ? ` until ${time(freeze.until)}` : ""}: ${escape(freeze.reason)}`);
  if (!open) return [...lines, "No open rollout."];
  const { icon, words } = headline(open.rollout);
  const changes = changeLines(currentRelease(open.rollout).changes, 2).join(", ");
  return [
    ...lines,
    `${icon} ${link(open.permalink, `Rollout ${open.rollout.id}`)}, ${words}: ${changes}. ${escape(open.rollout.waiting?.text ?? "")}`,
  ];
}

function openFirst(apps: AppStatus[]): AppStatus[] {
  return apps.toSorted((a, b) => Number(!a.open) - Number(!b.open));
}

export function statusBlocks(apps: AppStatus[]): Block[] {
  return fit(sections(openFirst(apps).map((app) => `${statusLines(app).join("\n")}\n`)));
}

export function clusterBlocks(app: string, clusters: ClusterRow[]): Block[] {
  const lines = clusters.map((cluster) => {
    const { name, ready, available, size, group, labels } = cluster;
    const tags = Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(" ");
    const facts = [
      ready ? `${available}/${size} ready` : "not ready",
      versionWords(cluster),
      group && `group ${group}`,
      tags && code(tags, 100),
    ];
    return `${ready ? (available >= size ? "🟢" : "🟡") : "🔌"} *${name}*  ${facts.filter(Boolean).join(" · ")}`;
  });
  return fit(sections([`*${app}* runs in ${count(clusters.length, "cluster")}.`, ...lines]));
}

export function historyBlocks({ app, page, hasMore, entries }: HistoryPage): Block[] {
  if (entries.length === 0)
    return [section(page === 1 ? `${app} has had no rollout yet.` : `${app} has no page ${page}.`)];
  const lines = entries.map(({ id, at, by, changes, outcome, isRollback, reason, permalink }) => {
    const icon = { open: "⏳", finalized: "✅", aborted: "↩️" }[outcome];
    const what = changes.slice(0, 2).map(changeLine).join(", ");
    return `${icon} ${link(permalink, id)} ${isRollback ? "rollback " : ""}${outcome} ${time(at)}, by ${mention(by)}: ${what}${reason ? `\n> ${escape(clip(reason, 150))}` : ""}`;
  });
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

export function homeBlocks(apps: AppStatus[], now: number): Block[] {
  if (apps.length === 0)
    return [
      section(
        "You are not a deployer or an approver of any app. In an app's channel, `/rollout status` shows where it stands.",
      ),
    ];
  const waiting = apps.flatMap(({ name, channel, open, waitsForMe }) =>
    open && waitsForMe
      ? `${headline(open.rollout).icon} ${link(open.permalink, name)} in <#${channel}>: ${escape(open.rollout.waiting?.text ?? "")}`
      : [],
  );
  const frozen = apps.flatMap(({ name, freeze }) =>
    freeze ? `❄️ *${name}*${freeze.until ? ` until ${time(freeze.until)}` : ""}: ${escape(freeze.reason)}` : [],
  );
  return fit(
    [
      ...context(`As of ${time(now)}`),
      header("Waiting for you"),
      ...sections(waiting.length > 0 ? waiting : ["Nothing."]),
      ...(frozen.length > 0 ? [header("Freezes"), ...sections(frozen)] : []),
      header("Your apps"),
      ...sections(openFirst(apps).map((app) => `${statusLines({ ...app, freeze: undefined }).join("\n")}\n`)),
    ],
    [],
    LIMITS.viewBlocks,
    Infinity,
  );
}
