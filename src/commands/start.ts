// `canary`, `rolling` and `wave`: open a rollout, move more of its clusters, or replace its release.
import { randomInt } from "node:crypto";
import { rolloutIdsOn } from "../karmada/leftovers.js";
import { takeoverOf } from "../karmada/takeover.js";
import { fingerprintOf } from "../karmada/template.js";
import { enqueue, newRollout } from "../rollout/intents.js";
import { fateOf } from "../rollout/lineage.js";
import { currentRelease, type Release, type Rollout } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import { PROMOTED } from "../rollout/stages.js";
import { listOf, stepName } from "../rollout/words.js";
import { candidateOf } from "../store/candidates.js";
import { answerTo } from "../store/deliveries.js";
import { saveDraft } from "../store/drafts.js";
import { askerOf, requireRole, signed } from "./access.js";
import { applyOptions, change, optionsAfter, requireNoFreeze, requireOpen, staleButton } from "./change.js";
import { type AppContext, type Context, NO_REPLY, type Reply } from "./context.js";
import { requirePartitionCan, requireReplaceable } from "./kinds.js";
import { type Itinerary, itineraryOf } from "./moves.js";
import type { Command } from "./parse.js";
import { previewOf } from "./preview.js";
import { Refusal } from "./refusal.js";
import { manifestOrigin, type Origin, type Proposal, propose, typedOrigin } from "./release.js";
import { type Survey, survey, targetsOf } from "./situation.js";
import { vetStrategy, vetted } from "./vet.js";

/** A command that waits for a form or a confirmation. */
export interface Pending {
  command: Command;
  channel: string;
  act: string;
  responseUrl?: string;
  agreed?: string;
}

export function pending(
  { redis, request: { channel, act, responseUrl } }: Context,
  command: Command,
  agreed?: string,
): Promise<string> {
  return saveDraft(redis, { command, channel, act, responseUrl, agreed } satisfies Pending);
}

export async function start(
  context: AppContext,
  command: Command & { verb: "canary" | "rolling" | "wave" },
): Promise<Reply> {
  const { app, rollouts, request } = context;
  const { options, preview } = command;
  await (preview ? requireRole(context, "deployers", "approvers") : requireRole(context, "deployers"));
  const asker = await askerOf(context, options);
  if (!preview) await requireNoFreeze(context, asker);
  const [seen, stored] = await Promise.all([survey(context), rollouts.open(app.name)]);
  const open = stored?.rollout;
  if (open) requireOpen(open);
  else await requireNoLostRollout(context, seen);
  const targets = targetsOf(context, command.clusters, seen.fleet);
  const withApp = { ...command, preview: false, options: { ...options, app: app.name } };

  const [proposal] = await Promise.all([proposalFor(context, seen, command, open), vetStrategy(seen, command.verb)]);
  if (!proposal)
    return { kind: "form", draft: await pending(context, { ...withApp, preview }), apps: [], asksRelease: true };
  const { release } = proposal;
  const replaces = open !== undefined && release !== latestRelease(open);
  // A rollback passes freezes and approvals, and so would whatever replaced its release.
  if (replaces && open.rollbackOf)
    throw new Refusal("state", `A rollback of ${app.name} is open. Finalize or abort it before another release.`);
  if (replaces) requireReplaceable(app, open);
  const signature = signed(asker, app, release.by);
  const blank = blankRollout(context, release);
  const route = (rollout: Rollout): Itinerary => {
    const itinerary = itineraryOf({ ...seen, rollout }, command, targets, signature);
    requirePartitionCan(app, { ...seen, rollout }, itinerary.moves);
    return itinerary;
  };
  // After a replacement, the clusters named may well have nothing further to do.
  const routeIfAny = (rollout: Rollout): Itinerary => {
    try {
      return route(rollout);
    } catch (error) {
      if (replaces && error instanceof Refusal && error.code === "idle") return { moves: [], queued: 0 };
      throw error;
    }
  };

  const starting = open
    ? replaces
      ? { ...open, queue: [], releases: [...open.releases, release] as Rollout["releases"] }
      : open
    : blank;
  const itinerary = routeIfAny(starting);
  const warnings = open && !replaces ? [] : await warningsFor(context, proposal, open);
  const agreement = fingerprintOf([
    release.fingerprint,
    release.base.fingerprint,
    open?.id,
    open?.turn,
    targets,
    warnings,
  ]);
  if (request.agreed !== undefined && request.agreed !== agreement) {
    throw new Refusal(
      "stale",
      "The app, its release or its rollout has changed since this was shown, so nothing was started. Type the command again.",
      open?.lastDecision,
    );
  }
  if (request.agreed === undefined && (preview || warnings.length > 0)) {
    return {
      kind: "confirm",
      app: app.name,
      texts: [...warnings, ...release.notes],
      changes: release.changes,
      source: release.source,
      button: replaces ? "Replace" : warnings.length > 0 ? "Start anyway" : "Start",
      draft: await pending(context, withApp, agreement),
      preview: preview
        ? previewOf(seen, { ...starting, options: optionsAfter(starting, options) }, itinerary)
        : undefined,
    };
  }

  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    requireOpen(rollout);
    if (open && (rollout.id !== open.id || latestRelease(rollout).fingerprint !== latestRelease(open).fingerprint))
      throw staleButton(rollout);
    if (replaces) {
      requireReplaceable(app, rollout);
      rollout.queue = [];
      enqueue(draft, { ...signature, kind: "replace", to: PROMOTED, clusters: [], release });
    } else requireMovable(rollout);
    const { moves, queued, steps } = routeIfAny(rollout);
    for (const move of moves.slice(0, queued)) enqueue(draft, move);
    if (steps) rollout.steps = steps;
    decide(draft, "command", request.act, request.user);
    applyOptions(draft, options, asker);
    return moves[0] && !replaces ? `${stepName(moves[0])}: queued. Follow it on the card.` : "Replacing the release.";
  };
  const text = await change(context, mutate, open ? undefined : opening(context, blank));
  if (open) return { kind: "text", text };
  return request.agreed === undefined ? NO_REPLY : { kind: "text", text: "Started. Its card is in the channel." };
}

/** Two rollouts of one workload would override each other. */
export async function requireNoLostRollout({ app, rollouts, wake }: AppContext, { plane }: Survey): Promise<void> {
  for (const id of rolloutIdsOn(plane, app.workload)) {
    if ((await rollouts.get(id)) || takeoverOf(plane, { id, workload: app.workload }) === 0) continue;
    wake.now("reconcile", app.name);
    throw new Refusal(
      "state",
      `Karmada still holds objects of rollout ${id}, which Redis does not know. Deal with its new card first.`,
    );
  }
}

export function blankRollout({ app }: AppContext, release: Release): Rollout {
  const id = randomInt(36 ** 5, 36 ** 6).toString(36);
  return newRollout({ id, app: app.name, channel: app.channel, workload: app.workload }, release, Date.now());
}

export function opening(
  { request: { responseUrl } }: AppContext,
  rollout: Rollout,
): NonNullable<Parameters<typeof change>[2]> {
  return { rollout, also: responseUrl ? [answerTo(rollout.id, responseUrl)] : [] };
}

export function requireMovable(rollout: Rollout): void {
  requireOpen(rollout);
  if (rollout.paused)
    throw new Refusal("state", `The rollout is paused: ${rollout.paused.reason}\nResume, retry or abort it first.`);
  if (rollout.awaitsGit)
    throw new Refusal(
      "state",
      "The rollout is waiting for Git to carry the release. Commit the change on its card, or abort.",
    );
  if (rollout.queue.some(({ kind }) => kind === "finalize"))
    throw new Refusal("state", "The rollout is being finalized, which takes every cluster already.");
}

/** Counts a replacement that is still queued. */
export function latestRelease(rollout: Rollout): Release {
  return rollout.queue.find(({ release }) => release)?.release ?? currentRelease(rollout);
}

/** The command's own release; else the open rollout's, the staged candidate, or the manifest's if that differs. */
async function proposalFor(
  context: AppContext,
  seen: Survey,
  { options }: Command,
  open: Rollout | undefined,
): Promise<Proposal | undefined> {
  const { app, request, redis } = context;
  const current = open && latestRelease(open);
  const typed = typedOrigin(options);
  if (current && !typed) return { release: current, leftOut: [] };

  const origins: (() => Promise<Origin | undefined>)[] = typed
    ? [async () => typed]
    : [() => candidateOf(redis, app.name), async () => manifestOrigin(app)];
  for (const find of origins) {
    const origin = await find();
    if (!origin) continue;
    const { release, leftOut } = await propose(seen.plane, app, origin, request.user);
    if (release.fingerprint === current?.fingerprint && release.base.fingerprint === current.base.fingerprint)
      return { release: current, leftOut: [] };
    if (release.fingerprint !== release.base.fingerprint) return { release: await vetted(seen, release), leftOut };
    if (!typed) continue;
    const advice = open
      ? "To go back to it, abort the open rollout."
      : "If the tag has moved, name the image by digest: `--tag sha256:…`.";
    throw new Refusal("release", `That changes nothing: the template of ${app.name} has it already. ${advice}`);
  }
  return undefined;
}

async function warningsFor(
  { app, rollouts }: AppContext,
  { release, leftOut }: Proposal,
  open: Rollout | undefined,
): Promise<string[]> {
  const past = fateOf(await rollouts.endings(app.name), release.fingerprint);
  const touched = open?.summary.filter(({ stage }) => stage.kind !== "stable").map(({ name }) => name) ?? [];
  const wasReplaced = open?.releases.slice(0, -1).some(({ fingerprint }) => fingerprint === release.fingerprint);
  return [
    open &&
      `${app.name} has an open rollout of another release, so this one was not started. Replace moves ${listOf(touched) || "its clusters"} straight to it, without the changes of the open one; abort then still restores the template's version.`,
    (past ?? wasReplaced) &&
      `This release was ${past?.fate ?? "replaced"} in rollout ${past?.id ?? open?.id}. Starting it may be a downgrade.`,
    leftOut.length > 0 &&
      `The bot rolls out the pod template alone. These differ in the manifest too and stay as they are: ${listOf(leftOut, 12)}.`,
  ].filter((warning) => typeof warning === "string");
}
