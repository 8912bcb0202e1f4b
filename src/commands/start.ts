// `canary`, `rolling` and `wave`: open a rollout, move more of its clusters, or replace its release.
import { randomInt } from "node:crypto";
import { isOn, rolloutIdsOn } from "../karmada/leftovers.js";
import { snapshotsIn } from "../karmada/snapshots.js";
import { takeoverOf } from "../karmada/takeover.js";
import { enqueue, type MoveRequest, newRollout } from "../rollout/intents.js";
import { fateOf } from "../rollout/lineage.js";
import { currentRelease, latestRelease, type Release, type Rollout } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import { PROMOTED, stageOf } from "../rollout/stages.js";
import { listOf, stageName, stepName } from "../rollout/words.js";
import { candidateOf } from "../store/candidates.js";
import { answerTo } from "../store/deliveries.js";
import { askerOf, requireRole, signed } from "./access.js";
import { applyOptions, change, optionsAfter, requireNoFreeze, requireOpen, staleButton } from "./change.js";
import { confirmation, pending } from "./confirm.js";
import { type AppContext, NO_REPLY, type Reply } from "./context.js";
import { requirePartitionCan, requireReplaceable } from "./kinds.js";
import { type Itinerary, itineraryOf, requireProgress } from "./moves.js";
import type { Command } from "./parse.js";
import { previewOf } from "./preview.js";
import { Refusal } from "./refusal.js";
import { manifestOrigin, type Origin, type Proposal, propose, typedOrigin } from "./release.js";
import { type Survey, survey, targetsOf } from "./situation.js";
import { vetStrategy, vetted } from "./vet.js";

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
    throw new Refusal(
      "state",
      `A rollback of ${app.name} is open. \`/rollout rollback\` finishes it, and another release can then start.`,
    );
  if (replaces) requireReplaceable(app, open);
  const signature = signed(asker, app, release.by);
  const blank = blankRollout(context, release);
  /** For a replacement, the first move is the replacement itself. */
  const route = (before: Rollout): Itinerary => {
    const rollout = replaces ? { ...before, queue: [] } : before;
    const itinerary = itineraryOf({ ...seen, rollout }, command, targets, signature);
    requirePartitionCan(app, { ...seen, rollout }, itinerary.moves.slice(0, itinerary.queued));
    if (!replaces) requireProgress(rollout, itinerary, targets);
    const clusters = Object.keys(rollout.clusters).filter((name) => stageOf(rollout, name).kind !== "stable");
    const replacement: MoveRequest = { ...signature, kind: "replace", to: PROMOTED, clusters, release };
    return replaces
      ? { ...itinerary, moves: [replacement, ...itinerary.moves], queued: itinerary.queued + 1 }
      : itinerary;
  };
  // Steps that `--wait` takes end no turn, and a replacement must take no pod that its confirmation did not show.
  const stagesOf = (rollout: Rollout | undefined): string =>
    JSON.stringify(replaces && seen.fleet.map(({ name }) => rollout && stageOf(rollout, name)));

  const starting = open ?? blank;
  const itinerary = route(starting);
  const warnings = open && !replaces ? [] : await warningsFor(context, proposal, open);
  const releases = (replaces ? [...starting.releases, release] : starting.releases) as Rollout["releases"];
  const question = (preview || warnings.length > 0) && {
    texts: [...warnings, ...release.notes],
    changes: release.changes,
    source: release.source,
    replaces: replaces ? currentRelease(open).changes : undefined,
    button: replaces ? "Replace" : warnings.length > 0 ? "Start anyway" : "Start",
    preview:
      preview || replaces
        ? previewOf(
            seen,
            { ...starting, releases, options: optionsAfter(starting, options) },
            itinerary,
            options.policies,
          )
        : undefined,
  };
  const terms = [
    release.fingerprint,
    release.base.fingerprint,
    open?.id,
    open?.turn,
    stagesOf(open),
    targets,
    warnings,
  ];
  const asking = await confirmation(context, command, terms, question || undefined, open);
  if (asking) return asking;

  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    requireOpen(rollout);
    if (open && (rollout.id !== open.id || latestRelease(rollout).fingerprint !== latestRelease(open).fingerprint))
      throw staleButton(rollout);
    if (stagesOf(rollout) !== stagesOf(open)) throw staleButton(rollout);
    if (replaces) requireReplaceable(app, rollout);
    else requireMovable(rollout);
    const { moves, queued, steps } = route(rollout);
    if (replaces) rollout.queue = [];
    for (const move of moves.slice(0, queued))
      enqueue(draft, move.kind === "replace" ? { ...move, clusters: [] } : move);
    if (steps) rollout.steps = steps;
    decide(draft, "command", request.act, request.user);
    applyOptions(draft, options, asker);
    if (replaces) return "Replacing the release.";
    return moves[0] && queued > 0
      ? `${stepName(moves[0])}: queued. Follow it on the card.`
      : `No pod moves. The steps that \`promote\` takes next are ${listOf(
          moves.map(({ to }) => stageName(to)),
          20,
        )}.`;
  };
  const text = await change(context, mutate, open ? undefined : opening(context, blank));
  if (open) return { kind: "text", text };
  return request.agreed === undefined ? NO_REPLY : { kind: "text", text: "Started. Its card is in the channel." };
}

/** Two rollouts of one workload would override each other. */
export async function requireNoLostRollout({ app, rollouts, wake }: AppContext, { plane }: Survey): Promise<void> {
  for (const id of rolloutIdsOn(plane, app.workload)) {
    if ((await rollouts.get(id)) || takeoverOf(plane, { id, workload: app.workload }) === 0) continue;
    const snapshot = (await snapshotsIn(plane, app.workload.namespace)).latest.get(id);
    if (snapshot && !isOn(snapshot, app.workload)) continue;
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
    if (release.fingerprint !== release.base.fingerprint)
      return { release: { ...(await vetted(seen, release)), reason: options.reason }, leftOut };
    if (!typed) continue;
    const advice = open
      ? "To go back to it, abort the open rollout."
      : "If the tag has moved, name the image by digest: `--tag sha256:…`.";
    throw new Refusal("release", `That changes nothing: ${app.name} has it in Karmada already. ${advice}`);
  }
  return undefined;
}

async function warningsFor(
  { app, rollouts }: AppContext,
  { release, leftOut }: Proposal,
  open: Rollout | undefined,
): Promise<string[]> {
  const past = fateOf(await rollouts.endings(app.name), release.fingerprint);

  const wasReplaced = open?.releases.slice(0, -1).some(({ fingerprint }) => fingerprint === release.fingerprint);
  return [
    open &&
      `${app.name} has an open rollout of another release, so this one was not started. Replace takes the steps below, without the changes of the open release; abort then still goes back to the version before both.`,
    open?.queue.some(({ kind, unasked }) => unasked || kind === "finalize") &&
      "The steps that are queued for the open release are cancelled.",
    open?.paused?.by && "The rollout stays paused: only the pods that the open release has are replaced.",
    (past ?? wasReplaced) &&
      `This release was ${past?.fate ?? "replaced"} in rollout ${past?.id ?? open?.id}. Starting it may be a downgrade.`,
    leftOut.length > 0 &&
      `The bot rolls out the pod template alone. These differ in the manifest too and stay as they are: ${listOf(leftOut, 12)}.`,
  ].filter((warning) => typeof warning === "string");
}
