import type { App } from "../../config/schema.js";
import { explain } from "../../planner/model/reasons.js";
import { OUTSIDE } from "../../planner/model/release.js";
import { currentRelease, type Rollout } from "../../planner/model/rollout.js";
import { fieldWords, listOf, namesIn, targetName, targetWords } from "../../planner/model/words.js";
import { isInvolved, workloadsIn } from "../../planner/model/workloads.js";
import { approvalsGiven } from "../../planner/steps/gates/approval.js";
import { LIMITS } from "../limits.js";
import { jobLines } from "./jobs.js";
import {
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
  type Message,
  sections,
  time,
} from "./kit.js";
import { offersFor } from "./offers.js";
import { pathLines } from "./path.js";
import { checkLines, clusterRows, dotsKey } from "./rows.js";
import { workloadLines } from "./workloads.js";

const TEMPLATE_DIFFERS =
  "🛡️ The template in Karmada differs from what the clusters are to run. The guard holds it until a revert or a fix is written.";

export function headline(rollout: Rollout): { icon: string; words: string } {
  const { outcome, paused, queue, rollbackOf } = rollout.spec;
  const { phase, waiting, summary } = rollout.status;
  const say = (icon: string, words: string): { icon: string; words: string } => ({ icon, words });
  const failed = outcome?.kind === "aborted" && !outcome.by;
  const isOutside = currentRelease(rollout).source === OUTSIDE;
  const ended = isOutside ? "changed outside the bot" : rollbackOf ? "rolled back" : "finalized";
  if (phase === "closed") {
    if (rollout.status.degraded) return say("🔴", `${ended}, and its pods are failing`);
    if (outcome?.kind === "finalized") return say(isOutside ? "⚠️" : "✅", ended);
    if (summary.some(({ condition }) => condition === "evicting")) return say("🟠", "ended, but not undone everywhere");
    return failed ? say("🔴", "failed and was undone") : say("↩️", rollbackOf ? "rollback cancelled" : "aborted");
  }
  if (rollout.spec.rollbackAsked) return say("⏪", "rolling back");
  if (paused)
    return paused.by && !paused.drift
      ? say("⏸️", rollbackOf ? "rollback paused" : "paused")
      : say("🔴", "paused by the bot");
  if (waiting?.kind === "person" || waiting?.stuck)
    return say("🟠", `${rollbackOf ? "rollback " : ""}needs a decision`);
  if (outcome?.kind === "aborted")
    return failed ? say("🔴", "failed, undoing") : say("↩️", rollbackOf ? "cancelling the rollback" : "aborting");
  if (rollbackOf && waiting?.kind !== "git") {
    const done = summary.filter(({ target }) => target.kind === "promoted").length;
    const isPartly = waiting?.kind === "click" && done < summary.length;
    return say("⏪", isPartly ? `rolled back in ${done} of ${summary.length} clusters` : "rolling back");
  }
  if (phase !== "open") return say("⏳", "finalizing");
  if (waiting?.code === "JobStarting" || waiting?.code === "JobRunning")
    return say("⏳", `running Job ${waiting.name}`);
  if (waiting?.kind === "approval") return say("✋", "needs approval");
  if (waiting?.code === "CheckFailing") return say("🟡", "a check is failing");
  if (waiting?.kind === "freeze") return say("❄️", "frozen");
  if (waiting?.kind === "schedule") return say("🕑", "scheduled");
  if (waiting?.kind === "git") return say("📝", "waiting for Git");
  const targets = [
    ...new Set(
      summary
        .filter(({ target }) => target.kind !== "stable")
        .map(({ target }) => (target.kind === "canary" ? targetWords(target) : targetName(target))),
    ),
  ];
  const failures = summary.filter(({ condition }) => condition === "failed").map(({ name }) => name);
  if (waiting?.kind === "click" && failures.length > 0)
    return say("🟠", `failed in ${listOf(failures, 3)}, healthy elsewhere`);
  if (waiting?.kind === "click")
    return say("🟢", targets.length === 1 && targets[0] !== "promoted" ? `healthy at ${targets[0]}` : "healthy so far");
  if (summary.some(({ note, condition }) => note && condition === "moving"))
    return say(
      "🟡",
      summary.some(({ note }) => note?.code === "RouteNotReady") ? "waiting for the route" : "pods not ready",
    );
  const [step] = queue;

  if (waiting?.kind === "soak") return say("⏳", "soaking");
  if (!step) return say("⏳", "waiting for pods");
  return say(
    "⏳",
    {
      canary: `starting ${targetWords(step.to)}`,
      wave: `shifting to ${targetName(step.to)}`,
      promoted: summary.some(({ nextShare }) => nextShare) ? "shifting to 100%" : "updating pods",
      stable: "undoing",
    }[step.to.kind],
  );
}

export function relapseLine({ status }: Rollout): string | undefined {
  const { causes } = status.degraded ?? {};
  return causes && `Pods are failing in ${listOf(Object.keys(causes))}: ${escape(explain(Object.values(causes)[0]))}.`;
}

function statusLines(rollout: Rollout, app: App | undefined, now: number): string[] {
  const { outcome, paused, queue } = rollout.spec;
  const { waiting, closedAt, lastDecision } = rollout.status;
  const why = outcome?.reason ? [`*${outcome.by ? "Reason" : "Cause"}:* ${escape(explain(outcome.reason))}`] : [];
  if (closedAt !== undefined) return [...why, relapseLine(rollout) ?? escape(lastDecision.text)];
  if (!waiting || waiting.kind === "click") return why;

  const until = waiting.until && `, until ${time(waiting.until, waiting.kind === "soak" ? "{time_secs}" : undefined)}.`;
  const sentence = escape(until ? explain(waiting).replace(/\.$/, "") : explain(waiting)) + (until || "");
  const lines = waiting.kind === "git" ? [] : [...why, sentence];
  if (waiting.kind === "approval" && app) {
    const given = approvalsGiven(rollout, app.approvalExpiry, now).map(
      ({ by, at }) => `${mention(by)} ${time(at, "{time}")}`,
    );
    lines.push(
      `Approvers: ${app.approvers.slice(0, 20).map(mention).join(" ")}${given.length > 0 ? `. Approved by ${given.join(", ")}` : ""}`,
    );
  }
  const hotfix = queue[0]?.release;
  if (hotfix) lines.push("*The replacement:*", ...changeLines(hotfix.changes));
  if (paused?.drift) lines.push("*Their change:*", ...changeLines(paused.drift));
  if (waiting.kind === "git") {
    lines.push(
      `*Commit this* to the pod template of ${code(listOf(namesIn(workloadsIn(rollout).filter((each) => isInvolved(rollout, each)))))}, and the rollout completes:`,
    );
    lines.push(
      ...currentRelease(rollout)
        .changes.slice(0, 20)
        .map(({ to, ...change }) => `${escape(fieldWords(change))}: ${to === undefined ? "remove it" : code(to, 400)}`),
    );
  }
  return lines;
}

export function card(rollout: Rollout, app: App | undefined, now: number): Message {
  const { id, workload } = rollout;
  const { outcome } = rollout.spec;
  const { summary, lastDecision, phase, waiting } = rollout.status;
  const release = currentRelease(rollout);
  const isRollback = rollout.spec.rollbackOf !== undefined;
  const { icon, words } = headline(rollout);
  const title = `${rollout.app}${workload.context ? ` (${workload.context})` : ""}: ${words}`;
  const links = Object.entries(app?.links ?? {}).map(([label, url]) => link(url, label));
  const notes = outcome?.kind === "aborted" ? [] : release.notes.map((note) => `⚠️ ${escape(note)}`);
  const ender =
    phase === "closed" && `Ended ${time(lastDecision.at)}${outcome?.by ? ` by ${mention(outcome.by)}` : ""}`;
  const last =
    lastDecision.by &&
    `${mention(lastDecision.by)} ${escape(clip(lastDecision.text, 200))}  ·  ${time(lastDecision.at)}`;

  const body = [
    header(`${icon} ${title}`),
    ...sections(changeLines(release.changes)),
    ...sections(statusLines(rollout, app, now)),
    ...sections(
      clusterRows(summary, `${explain(outcome?.reason)} ${explain(waiting)} ${relapseLine(rollout)}`, isRollback),
    ),
    ...context(phase !== "closed" && summary.length > 0 && dotsKey(isRollback)),
    ...sections(workloadLines(rollout)),
    ...sections(jobLines(rollout)),
    ...sections(checkLines(rollout)),
    ...sections(pathLines(rollout)),
    ...sections(rollout.status.templateDiffers ? [TEMPLATE_DIFFERS] : []),
    ...sections(notes),
  ];
  const foot = [
    ...buttons(offersFor(rollout)),
    ...context(ender || last),
    ...context(
      `${isRollback ? "Rollback" : "Release"} by ${mention(release.by)}, ${isRollback ? "to the version" : "from"} ${escape(release.source)}`,
      code(rollout.workloads ? workload.namespace : `${workload.namespace}/${workload.name}`),
      `rollout ${id}`,
      ...links,
    ),
  ];
  return {
    text: clip(escape(title), LIMITS.fallback),
    blocks: fit(body, foot),
  };
}
