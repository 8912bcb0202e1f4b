// `canary`, `rolling` and `wave`: open a rollout, move more of its clusters, or replace its release.
import { Refusal } from "../../common/refusal.js";
import { enqueue, type StepRequest } from "../../planner/actions/targets.js";
import { decide, type Draft } from "../../planner/context.js";
import { fateOf } from "../../planner/model/history.js";
import { currentRelease, latestRelease, type Rollout, targetOf, withSpec } from "../../planner/model/rollout.js";
import type { RolloutSpec } from "../../planner/model/spec.js";
import { PROMOTED } from "../../planner/model/targets.js";
import { listOf, stepName, targetName } from "../../planner/model/words.js";
import { preflight } from "../../release/preflight/index.js";
import { checkStrategy } from "../../release/preflight/strategy.js";
import { manifestOrigin, type Origin, type Proposal, propose, typedOrigin } from "../../release/propose.js";
import { candidateOf } from "../../store/candidates.js";
import { askerOf, requireRole, signed } from "../access.js";
import { type AppState, appState, selectClusters } from "../app-state.js";
import {
  applyOptions,
  change,
  optionsAfter,
  requireMovable,
  requireNoFreeze,
  requireOpen,
  staleButton,
} from "../change.js";
import { confirmation, pending } from "../confirm.js";
import type { AppContext } from "../context.js";
import { requirePartitionCan, requireReplaceable } from "../kinds.js";
import { blankRollout, opening, requireNoLostRollout } from "../open.js";
import type { Command } from "../parse/command.js";
import { type Path, pathFor, requireProgress } from "../path.js";
import { previewOf } from "../preview.js";
import { NO_REPLY, type Reply } from "../reply.js";

export async function start(
  context: AppContext,
  command: Command & { verb: "canary" | "rolling" | "wave" },
): Promise<Reply> {
  const { app, rollouts, request } = context;
  const { options, preview } = command;
  await (preview ? requireRole(context, "deployers", "approvers") : requireRole(context, "deployers"));
  const asker = await askerOf(context, options);
  if (!preview) await requireNoFreeze(context, asker);
  const [seen, stored] = await Promise.all([appState(context), rollouts.open(app.name)]);
  const open = stored?.rollout;
  if (open) requireOpen(open);
  else await requireNoLostRollout(context, seen);
  const selection = selectClusters(context, command.clusters, seen.fleet);
  const withApp = { ...command, preview: false, options: { ...options, app: app.name } };

  const [proposal] = await Promise.all([proposalFor(context, seen, command, open), checkStrategy(seen, command.verb)]);
  if (!proposal)
    return { kind: "form", draft: await pending(context, { ...withApp, preview }), apps: [], asksRelease: true };
  const { release } = proposal;
  const replaces = open !== undefined && release !== latestRelease(open);
  // A rollback passes freezes and approvals, and so would whatever replaced its release.
  if (replaces && open.spec.rollbackOf)
    throw new Refusal(
      "state",
      `A rollback of ${app.name} is open. \`/rollout rollback\` finishes it, and another release can then start.`,
    );
  if (replaces) requireReplaceable(app, open);
  const signature = signed(asker, app, release.by);
  const blank = blankRollout(context, release);
  /** For a replacement, the first step is the replacement itself. */
  const route = (before: Rollout): Path => {
    const rollout = replaces ? withSpec(before, { queue: [] }) : before;
    const path = pathFor({ ...seen, rollout }, command, selection, signature);
    requirePartitionCan(app, { ...seen, rollout }, path.steps.slice(0, path.queued));
    if (!replaces) requireProgress(rollout, path, selection);
    const clusters = Object.keys(rollout.status.clusters).filter((name) => targetOf(rollout, name).kind !== "stable");
    const replacement: StepRequest = { ...signature, kind: "replace", to: PROMOTED, clusters, release };
    return replaces ? { ...path, steps: [replacement, ...path.steps], queued: path.queued + 1 } : path;
  };
  // Steps that `--wait` takes end no turn, and a replacement must take no pod that its confirmation did not show.
  const targetsOf = (rollout: Rollout | undefined): string =>
    JSON.stringify(replaces && seen.fleet.map(({ name }) => rollout && targetOf(rollout, name)));

  const starting = open ?? blank;
  const path = route(starting);
  const warnings = open && !replaces ? [] : await warningsFor(context, proposal, open);
  const releases = (
    replaces ? [...starting.spec.releases, release] : starting.spec.releases
  ) as RolloutSpec["releases"];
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
            withSpec(starting, { releases, options: optionsAfter(starting, options) }),
            path,
            options.policies,
          )
        : undefined,
  };
  const terms = [
    release.fingerprint,
    release.approved.fingerprint,
    open?.id,
    open?.status.turn,
    targetsOf(open),
    selection,
    warnings,
  ];
  const asking = await confirmation(context, command, terms, question || undefined, open);
  if (asking) return asking;

  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    requireOpen(rollout);
    if (open && (rollout.id !== open.id || latestRelease(rollout).fingerprint !== latestRelease(open).fingerprint))
      throw staleButton(rollout);
    if (targetsOf(rollout) !== targetsOf(open)) throw staleButton(rollout);
    if (replaces) requireReplaceable(app, rollout);
    else requireMovable(rollout);
    const { steps, queued, waveTargets } = route(rollout);
    if (replaces) rollout.spec.queue = [];
    for (const step of steps.slice(0, queued))
      enqueue(draft, step.kind === "replace" ? { ...step, clusters: [] } : step);
    if (waveTargets) rollout.spec.waveTargets = waveTargets;
    decide(draft, "command", request.act, request.user);
    applyOptions(draft, options, asker);
    if (replaces) return "Replacing the release.";
    return steps[0] && queued > 0
      ? `${stepName(steps[0])}: queued. Follow it on the card.`
      : `No pod moves. The steps that \`promote\` takes next are ${listOf(
          steps.map(({ to }) => targetName(to)),
          20,
        )}.`;
  };
  const text = await change(context, mutate, open ? undefined : opening(context, blank));
  if (open) return { kind: "text", text };
  return request.agreed === undefined ? NO_REPLY : { kind: "text", text: "Started. Its card is in the channel." };
}

/** The command's own release; else the open rollout's, the staged candidate, or the manifest's if that differs. */
async function proposalFor(
  context: AppContext,
  seen: AppState,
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
    if (release.fingerprint === current?.fingerprint && release.approved.fingerprint === current.approved.fingerprint)
      return { release: current, leftOut: [] };
    if (release.fingerprint !== release.approved.fingerprint)
      return { release: { ...(await preflight(seen, release)), reason: options.reason }, leftOut };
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
  const past = fateOf(await rollouts.history(app.name), release.fingerprint);

  const wasReplaced = open?.spec.releases.slice(0, -1).some(({ fingerprint }) => fingerprint === release.fingerprint);
  return [
    open &&
      `${app.name} has an open rollout of another release, so this one was not started. Replace takes the steps below, without the changes of the open release; abort then still goes back to the version before both.`,
    open?.spec.queue.some(({ kind, unasked }) => unasked || kind === "finalize") &&
      "The steps that are queued for the open release are cancelled.",
    open?.spec.paused?.by && "The rollout stays paused: only the pods that the open release has are replaced.",
    (past ?? wasReplaced) &&
      `This release was ${past?.fate ?? "replaced"} in rollout ${past?.id ?? open?.id}. Starting it may be a downgrade.`,
    leftOut.length > 0 &&
      `The bot rolls out the pod template alone. These differ in the manifest too and stay as they are: ${listOf(leftOut, 12)}.`,
  ].filter((warning) => typeof warning === "string");
}
