// `rollback`: goes back from whatever state the app is in, and asks only where that may be further than was meant.
import { differencesOf } from "../karmada/template.js";
import { type Ending, rollbackTarget } from "../rollout/lineage.js";
import { currentRelease, type Release, type RollbackRequest, type Rollout } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import type { PodTemplate } from "../rollout/pod-template.js";
import { extendRollback } from "../rollout/rollback.js";
import { changeWords, listOf } from "../rollout/words.js";
import { requireRole } from "./access.js";
import { applyOptions, change, staleButton } from "./change.js";
import { confirmation } from "./confirm.js";
import type { AppContext, Reply } from "./context.js";
import { RESTARTED_AT } from "./manifest.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import { releaseOf } from "./release.js";
import { namedClusters, type Survey, survey } from "./situation.js";
import { blankRollout, opening, requireNoLostRollout } from "./start.js";
import { vetted } from "./vet.js";

/** The template has the release, or is about to. */
export function isPastAbort({ phase, outcome }: Rollout): boolean {
  return phase === "committing" || outcome?.kind === "finalized";
}

export async function rollback(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  await requireRole(context, "deployers");
  const open = (await rollouts.open(app.name))?.rollout;
  const { button } = request;
  if (button && open && ![open.id, open.rollbackOf].includes(button.rollout)) throw staleButton(open);
  const isUnderWay = open?.rollbackOf && open.outcome?.kind !== "aborted" && !open.paused?.drift;
  if (!open || !(isUnderWay || isPastAbort(open))) return toEarlierRelease(context, command, open);

  // These need nothing from Karmada, so they are taken while it is away.
  if (button) button.rollout = open.id;
  const text = await change(context, (draft) => {
    const { rollout } = draft;
    if (rollout.id !== open.id || rollout.outcome?.kind === "aborted") throw staleButton(rollout);
    return rollout.rollbackOf ? extend(context, command, draft) : takeBack(context, command, draft);
  });
  return { kind: "text", text };
}

function requestOf(context: AppContext, { clusters, options: { reason, wait } }: Command): RollbackRequest {
  const named = clusters.length > 0 ? namedClusters(context, clusters) : undefined;
  return { by: context.request.user, reason, wait, clusters: named };
}

function record({ request }: AppContext, { options }: Command, draft: Draft, text: string): string {
  applyOptions(draft, options);
  decide(draft, "command", `${request.act} — ${text}`, request.user);
  return text;
}

function extend(context: AppContext, command: Command, draft: Draft): string {
  const { rollout } = draft;
  const [wasHeld, queued] = [rollout.paused !== undefined, rollout.queue.length];
  const added =
    rollout.phase === "open" ? extendRollback(draft, namedClusters(context, ["all"]), requestOf(context, command)) : [];
  if (added.length === 0 && !wasHeld && rollout.queue.length === queued)
    throw new Refusal("idle", `That is being rolled back already. ${rollout.waiting?.text ?? ""}`.trim());
  return record(
    context,
    command,
    draft,
    added.length > 0 ? `Rolling back ${listOf(added, 20)} too.` : "The rollback goes on.",
  );
}

/** For a rollout that is being finalized. The planner turns it into its own rollback. */
export function takeBack(context: AppContext, command: Command, draft: Draft): string {
  const { rollout } = draft;
  const [before, asked] = [rollout.rollbackAsked, requestOf(context, command)];
  const clusters = before
    ? before.clusters && asked.clusters && [...before.clusters, ...asked.clusters]
    : asked.clusters;
  rollout.rollbackAsked = { ...asked, clusters };
  rollout.paused = rollout.recovered = undefined;
  const earlier = currentRelease(rollout).changes.map(({ field, from }) => ({ field, to: from }));
  return record(context, command, draft, `Rolling back to ${changeWords(earlier)}, as it was before this rollout.`);
}

async function toEarlierRelease(context: AppContext, command: Command, open: Rollout | undefined): Promise<Reply> {
  const { app, rollouts, request } = context;
  const [seen, endings] = await Promise.all([survey(context), rollouts.endings(app.name)]);
  const last = endings.find(({ outcome }) => outcome === "finalized");
  if (request.button && request.button.rollout !== last?.id)
    throw staleButton(open ?? (await rollouts.get(last?.id ?? ""))?.rollout);
  if (!open) await requireNoLostRollout(context, seen);
  const instead =
    open && !open.outcome
      ? "`/rollout abort` undoes the open rollout."
      : "To ship a version, name it: `/rollout rolling CLUSTERS --tag TAG`.";
  const { template, source, changedOutside } = await targetOf(context, seen, endings, last, instead);
  const unvetted = await releaseOf(seen.plane, app, template, source, request.user);
  const release: Release = { ...(await vetted(seen, unvetted)), reason: command.options.reason };
  const asked = requestOf(context, command);

  const texts = [
    open &&
      !open.rollbackOf &&
      `Rollout ${open.id} has not been finalized, so \`/rollout abort\` is what undoes it. This undoes it everywhere, and goes back one release further.`,
    last?.isRollback &&
      !changedOutside &&
      `${app.name} has been rolled back already, in rollout ${last.id}. This goes back one release further.`,
    changedOutside &&
      `The workload in Karmada has changed outside the bot since rollout ${last?.id}. This overwrites that change.`,
  ].filter((text) => typeof text === "string");
  const question = { texts, changes: release.changes, source, button: "Roll back" };
  const terms = [release.fingerprint, release.base.fingerprint, open?.id, asked.clusters];
  const reply = await confirmation(context, command, terms, texts.length > 0 ? question : undefined, open);
  if (reply) return reply;

  const text = `Rolling back${asked.clusters ? ` ${listOf(asked.clusters, 20)}` : ""} to ${changeWords(release.changes)}, as it was ${source}.`;
  const placed = seen.fleet.map(({ name }) => name);
  if (open && request.button) request.button.rollout = open.id;
  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    if (open && (rollout.id !== open.id || isPastAbort(rollout))) throw staleButton(rollout);
    if (open) Object.assign(rollout, { rollbackAsked: { ...asked, release, of: last?.id }, recovered: undefined });
    else extendRollback(draft, placed, asked);
    return record(context, command, draft, text);
  };
  await change(
    context,
    mutate,
    open ? undefined : opening(context, { ...blankRollout(context, release), rollbackOf: last?.id }),
  );
  return { kind: "text", text };
}

/** After a change from outside, the last good version is the one that the bot finalized. */
async function targetOf(
  { app, rollouts }: AppContext,
  { workload }: Survey,
  endings: Ending[],
  last: Ending | undefined,
  instead: string,
): Promise<{ template: PodTemplate; source: string; changedOutside: boolean }> {
  const releaseIn = async ({ id, to }: Ending): Promise<Release | undefined> =>
    (await rollouts.get(id))?.rollout.releases.findLast(({ fingerprint }) => fingerprint === to);
  const finalized = last && (await releaseIn(last));
  if (!finalized)
    throw new Refusal(
      "state",
      `The bot has finalized no release of ${app.name}, so it knows none to return to. ${instead}`,
    );
  const isSame = (template: PodTemplate): boolean =>
    differencesOf(withoutRestart(template), withoutRestart(workload.spec.template)).length === 0;
  if (!last.isRollback && isSame(finalized.base.template))
    throw new Refusal("idle", `In Karmada, ${app.name} is back to what it was before rollout ${last.id} already.`);
  if (!isSame(finalized.template))
    return { template: finalized.template, source: `after rollout ${last.id}`, changedOutside: true };

  const target = rollbackTarget(endings, last.to);
  const earlier = target && (await releaseIn(target));
  if (!earlier)
    throw new Refusal(
      "state",
      `There is no earlier release of ${app.name} that was not itself rolled back. ${instead}`,
    );
  return { template: earlier.base.template, source: `before rollout ${target.id}`, changedOutside: false };
}

/** `kubectl rollout restart` is the first thing that people try in an incident, and it changes no version. */
function withoutRestart(template: PodTemplate): PodTemplate {
  const { [RESTARTED_AT]: _, ...annotations } = template.metadata?.annotations ?? {};
  return { ...template, metadata: { ...template.metadata, annotations } };
}
