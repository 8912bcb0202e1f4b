// Private answers.
import type { Preview, Reply } from "../../commands/reply.js";
import { groupBy } from "../../planner/model/group-by.js";
import { isRouted } from "../../planner/model/targets.js";
import { shareWords } from "../../planner/model/traffic.js";
import { listOf, namesIn, targetWords } from "../../planner/model/words.js";
import type { PreviewStep } from "../../planner/output/preview.js";
import { shareAt } from "../../planner/traffic/goal.js";
import { LIMITS } from "../limits.js";
import { helpBlocks } from "./help.js";
import {
  type Block,
  buttons,
  changeLines,
  clip,
  codeSections,
  context,
  escape,
  fit,
  mention,
  type Message,
  section,
  sections,
  time,
} from "./kit.js";
import { clusterBlocks, historyBlocks, statusBlocks } from "./overview.js";

export function replyMessage(reply: Exclude<Reply, { kind: "none" | "form" }>): Message {
  const message = (text: string, blocks: Block[]): Message => ({ text: clip(escape(text), LIMITS.fallback), blocks });
  switch (reply.kind) {
    case "text":
      return message(reply.text, [section(escape(reply.text))]);
    case "refusal": {
      const { since, mayAct = [] } = reply;
      const who = mayAct.length > 0 ? `\nAsk ${listOf([...new Set(mayAct)].map(mention), 12)}.` : "";
      const news = since
        ? `\nSince then, ${time(since.at, "{time_secs}")}: ${since.by ? `${mention(since.by)} ` : ""}${escape(since.text)}`
        : "";
      return message(reply.text, [section(`🚫 ${escape(reply.text)}${who}${news}`)]);
    }
    case "confirm": {
      const { app, texts, changes, source, button, draft, preview, replaces } = reply;
      const blocks = fit(
        [
          ...sections([`*${preview ? "Plan for " : ""}${app}*, from ${escape(source)}`, ...changeLines(changes, 20)]),
          ...sections(replaces ? ["*In place of the open release*", ...changeLines(replaces, 20)] : []),
          ...sections(texts.map((text) => `⚠️ ${escape(text)}`)),
          ...sections(preview?.steps.map(stepLines) ?? []),
        ],
        buttons([
          { action: "confirm", label: button, value: { draft }, style: button === "Start" ? "primary" : "danger" },
          ...(preview?.policies === true ? [{ action: "policies", label: "Show policies", value: { draft } }] : []),
        ]),
        LIMITS.messageBlocks - 1,
        LIMITS.message - 200,
      );
      return message(texts[0] ?? `Plan for ${app}`, fit([...blocks, ...policyBlocks(preview)]));
    }
    case "status":
      return message("Status", statusBlocks(reply.apps));
    case "clusters":
      return message(`Clusters of ${reply.app.name}`, clusterBlocks(reply.app));
    case "history":
      return message(`Rollouts of ${reply.app}`, historyBlocks(reply));
    case "logs":
      return message(
        `Logs of ${reply.title}`,
        fit([section(`Last lines of *${escape(reply.title)}*`), ...codeSections(newest(reply.text) || "(empty)")]),
      );
    case "help":
      return message("How to use /rollout", helpBlocks(reply.topic));
  }
}

/** The last lines that fit in a message, each cut to a length that leaves room for others. */
function newest(log: string): string {
  let room = LIMITS.message - 1500;
  const lines = log.trim().split("\n").reverse();
  return lines
    .map((line) => clip(line, 500))
    .filter((line) => (room -= JSON.stringify(escape(line)).length) >= 0)
    .reverse()
    .join("\n");
}

function stepLines({ to, jobs, gates, batches }: PreviewStep, index: number): string {
  const lines = batches.map(({ clusters, concurrency }, place) => {
    const lots = groupBy(clusters, ({ newPods, oldPods }) => `${newPods} new, ${oldPods} old`);
    const pace =
      clusters.length === 1 ? "" : concurrency >= clusters.length ? ", together" : `, ${concurrency} at a time`;
    return `• ${place > 0 ? "then " : ""}${listOf(
      [...lots].map(([pods, lot]) => `${listOf(namesIn(lot))} (${pods})`),
      8,
    )}${pace}`;
  });
  return [
    `*Step ${index + 1}: ${to ? (isRouted(to) ? shareWords(shareAt(to)) : targetWords(to)) : "take over the open release's pods"}*`,
    ...jobs.map(
      ({ name, clusters }) => `• first Job ${escape(name)}, ${clusters ? `in ${listOf(clusters)}` : "in one cluster"}`,
    ),
    ...lines,
    `Needs: ${escape(gates.join("; "))}.\n`,
  ].join("\n");
}

function policyBlocks(preview: Preview | undefined): Block[] {
  return typeof preview?.policies === "string" && preview.policies
    ? [...context("Nothing has been changed. The policies once step 1 is done:"), ...codeSections(preview.policies)]
    : [];
}
