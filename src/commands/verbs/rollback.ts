// `rollback`: goes back from whatever state the app is in, and asks only where that may be further than was meant.
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../../common/refusal.js";
import { clustersOfApp } from "../../karmada/observe/app.js";
import { differencesOf } from "../../kube/pod-template.js";
import { extendRollback } from "../../planner/actions/rollback.js";
import type { Draft } from "../../planner/context.js";
import { type HistoryEntry, rollbackTarget } from "../../planner/model/history.js";
import { notReversed } from "../../planner/model/jobs.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import { explain } from "../../planner/model/reasons.js";
import { isRestart, type Release, RESTARTED_AT } from "../../planner/model/release.js";
import { type Revision, revisionIn } from "../../planner/model/revision.js";
import { currentRelease, isPastAbort, type Rollout, withSpec } from "../../planner/model/rollout.js";
import { changeWords, listOf, namesIn, sentences } from "../../planner/model/words.js";
import { preflight } from "../../release/preflight/index.js";
import { releaseOf, requireApproved } from "../../release/propose.js";
import { draftFrom } from "../../release/revision.js";
import { requireRole } from "../access.js";
import { type AppState, appState, stateFor } from "../app-state.js";
import { change, staleButton } from "../change.js";
import { confirmation } from "../confirm.js";
import type { AppContext } from "../context.js";
import { blankRollout, opening, requireNoLostRollout } from "../open.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";
import { recordRollback, requestOf, takeBack } from "../take-back.js";

export async function rollback(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  await requireRole(context, "deployers");
  const open = (await rollouts.open(app.name))?.rollout;
  const { button } = request;
  if (button && open && ![open.id, open.spec.rollbackOf].includes(button.rollout)) throw staleButton(open);
  const isUnderWay = open?.spec.rollbackOf && open.spec.outcome?.kind !== "aborted" && !open.spec.paused?.drift;
  if (!open || !(isUnderWay || isPastAbort(open))) return toEarlierRelease(context, command, open);

  // These need nothing from Karmada, so they are taken while it is away.
  if (button) button.rollout = open.id;
  const text = await change(context, (draft) => {
    const { rollout } = draft;
    if (rollout.id !== open.id || rollout.spec.outcome?.kind === "aborted") throw staleButton(rollout);
    return rollout.spec.rollbackOf ? extend(context, command, draft) : takeBack(context, command, draft);
  });
  return { kind: "text", text };
}

function extend(context: AppContext, command: Command, draft: Draft): string {
  const { rollout } = draft;
  const [wasHeld, queued] = [rollout.spec.paused !== undefined, rollout.spec.queue.length];
  const added =
    rollout.status.phase === "open"
      ? extendRollback(
          draft,
          namesIn(clustersOfApp(context.planes.of(context.app), context.app, currentRelease(rollout))),
          requestOf(context, command),
        )
      : [];
  if (added.length === 0 && !wasHeld && rollout.spec.queue.length === queued)
    throw new Refusal("idle", `That is being rolled back already. ${explain(rollout.status.waiting)}`.trim());
  return recordRollback(
    context,
    command,
    draft,
    added.length > 0 ? `Rolling back ${listOf(added, 20)} too.` : "The rollback goes on.",
  );
}

async function toEarlierRelease(context: AppContext, command: Command, open: Rollout | undefined): Promise<Reply> {
  const { app, rollouts, request } = context;
  const [seen, history] = await Promise.all([appState(context), rollouts.history(app.name)]);
  const last = history.find((entry) => entry.outcome === "finalized" && !isRestart(entry));
  if (request.button && request.button.rollout !== last?.id)
    throw staleButton(open ?? (await rollouts.get(last?.id ?? ""))?.rollout);
  if (!open) await requireNoLostRollout(context, seen);
  const instead =
    open && !open.spec.outcome
      ? "`/rollout abort` undoes the open rollout."
      : "To ship a version, name it: `/rollout rolling CLUSTERS --tag TAG`.";
  const { revisions, source, changedOutside, undoes } = await rollbackTargetOf(context, seen, history, last, instead);
  const drafts = new Map([...revisions].map(([name, revision]) => [name, draftFrom(revision)]));
  const unchecked = await releaseOf(seen.plane, app, drafts, source, request.user);
  const release: Release = {
    ...(await preflight(seen, unchecked, { isWayBack: true })),
    reason: command.options.reason,
  };
  const undone = await Promise.all(undoes.map(async ({ id }) => (await rollouts.get(id))?.rollout));
  const jobs = notReversed(open, ...undone);
  if (jobs) release.notes.push(jobs);
  const asked = requestOf(context, command);
  const texts = [
    open &&
      !open.spec.rollbackOf &&
      `Rollout ${open.id} has not been finalized, so \`/rollout abort\` is what undoes it. This undoes it everywhere, and goes back one release further.`,
    last?.isRollback &&
      !changedOutside &&
      `${app.name} has been rolled back already, in rollout ${last.id}. This goes back one release further.`,
    last?.isOutside &&
      !last.isRollback &&
      !changedOutside &&
      !request.button &&
      `The workload in Karmada was changed outside the bot, by ${last.by}. This overwrites that change.`,
    changedOutside &&
      `The workload in Karmada has changed outside the bot since rollout ${last?.id}. This overwrites that change.`,
  ].filter((text) => typeof text === "string");
  const question = { texts: jobs ? [...texts, jobs] : texts, changes: release.changes, source, button: "Roll back" };
  const terms = [release.fingerprint, release.approved.fingerprint, open?.id, asked.clusters];
  const reply = await confirmation(context, command, terms, texts.length > 0 ? question : undefined, open);
  if (reply) return reply;

  const where = asked.clusters ? ` ${listOf(asked.clusters, 20)}` : "";
  const text = sentences(`Rolling back${where} to ${changeWords(release.changes)}, as it was ${source}.`, jobs);
  const placed = namesIn(stateFor(seen, release).fleet);
  if (open && request.button) request.button.rollout = open.id;
  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    if (open && (rollout.id !== open.id || isPastAbort(rollout))) throw staleButton(rollout);
    rollout.status.recovered = undefined;
    if (open) rollout.spec.rollbackAsked = { ...asked, release, of: last?.id };
    else extendRollback(draft, placed, asked);
    return recordRollback(context, command, draft, text);
  };
  await change(
    context,
    mutate,
    open ? undefined : opening(context, withSpec(blankRollout(context, release), { rollbackOf: last?.id })),
  );
  return { kind: "text", text };
}

/** By workload. */
type Revisions = Map<string, Revision>;

/** After a change from outside, the last good version is the one that the bot finalized. */
async function rollbackTargetOf(
  { app, rollouts }: AppContext,
  { plane }: AppState,
  history: HistoryEntry[],
  last: HistoryEntry | undefined,
  instead: string,
): Promise<{ revisions: Revisions; source: string; changedOutside: boolean; undoes: HistoryEntry[] }> {
  // The app may have had other workloads then.
  const releasedIn = async ({ id, to }: HistoryEntry): Promise<Record<"after" | "before", Revisions> | undefined> => {
    const rollout = (await rollouts.get(id))?.rollout;
    const release = rollout?.spec.releases.findLast(({ fingerprint }) => fingerprint === to);
    if (!rollout || !release) return undefined;
    const byName = (revision: Revision): Revisions =>
      new Map(
        rollout.workloads
          ? Object.entries(revision.workloads ?? {})
          : [[app.workloads.length > 1 ? rollout.workload.name : app.workload.name, revision]],
      );
    return { after: byName(release), before: byName(release.approved) };
  };
  const finalized = last && (await releasedIn(last));
  if (!finalized)
    throw new Refusal(
      "state",
      `The bot has finalized no release of ${app.name}, so it knows none to return to. ${instead}`,
    );
  const running = requireApproved(plane, app);
  const isSame = (revisions: Revisions): boolean =>
    app.workloads.every((workload) => {
      const now = revisionIn(running, workload);
      const { template, overrides } = revisions.get(workload.name) ?? now;
      return (
        differencesOf(withoutRestart(template), withoutRestart(now.template)).length === 0 &&
        (!overrides || !now.overrides || isDeepStrictEqual(overrides, now.overrides))
      );
    });
  if (!last.isRollback && isSame(finalized.before))
    throw new Refusal("idle", `In Karmada, ${app.name} is back to what it was before rollout ${last.id} already.`);
  if (!isSame(finalized.after))
    return { revisions: finalized.after, source: `after rollout ${last.id}`, changedOutside: true, undoes: [] };

  const target = rollbackTarget(history, last.to);
  const earlier = target && (await releasedIn(target));
  if (!earlier)
    throw new Refusal(
      "state",
      `There is no earlier release of ${app.name} that was not itself rolled back. ${instead}`,
    );
  return {
    revisions: earlier.before,
    source: `before rollout ${target.id}`,
    changedOutside: false,
    undoes: [last, target],
  };
}

/** `kubectl rollout restart` is the first thing that people try in an incident, and it changes no version. */
function withoutRestart(template: PodTemplate): PodTemplate {
  const { [RESTARTED_AT]: _, ...annotations } = template.metadata?.annotations ?? {};
  return { ...template, metadata: { ...template.metadata, annotations } };
}
