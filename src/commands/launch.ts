// What the verbs that bring a release share: they open a rollout, move more of its clusters, or replace its release.
import { Refusal } from "../common/refusal.js";
import { continuePath } from "../planner/actions/path.js";
import { enqueue, type Signature, type StepRequest } from "../planner/actions/targets.js";
import { decide, type Draft } from "../planner/context.js";
import { currentRelease, latestRelease, type Rollout, targetOf, withSpec } from "../planner/model/rollout.js";
import type { RolloutSpec } from "../planner/model/spec.js";
import { PROMOTED } from "../planner/model/targets.js";
import { listOf, stepName, targetName } from "../planner/model/words.js";
import { checkStrategy } from "../release/preflight/strategy.js";
import { askerOf, requireRole, signed } from "./access.js";
import { type AppState, appState, stateFor } from "./app-state.js";
import {
  applyOptions,
  change,
  optionsAfter,
  requireMovable,
  requireNoFreeze,
  requireOpen,
  staleButton,
  takeOver,
} from "./change.js";
import { confirmation, pending } from "./confirm.js";
import { type AppContext, AUTO_START } from "./context.js";
import { requireReplaceable } from "./kinds.js";
import { blankRollout, opening, requireNoLostRollout } from "./open.js";
import type { Command, Verb } from "./parse/command.js";
import type { Path, RolloutState } from "./path.js";
import { previewOf } from "./preview.js";
import { proposalFor, surpriseFor, warningsFor } from "./proposal.js";
import { NO_REPLY, type Reply } from "./reply.js";
import { routeFor, routeNotes, setRoute } from "./routing.js";
import { requireUpstream } from "./upstream.js";

export interface Itinerary {
  /** The verbs that it will take, for preflight. */
  verbs: Verb[];
  /** What it depends on beside the rollout, for a confirmation. */
  terms: unknown;
  /** `goesOn`: the rollout has this release already, so a path that leads nowhere is refused. */
  pathOf(state: RolloutState, signature: Signature, goesOn: boolean): Path;
}

export async function launch(
  context: AppContext,
  command: Command,
  itineraryOf: (seen: AppState) => Itinerary | Promise<Itinerary>,
): Promise<Reply> {
  const { app, rollouts, request } = context;
  const { options, preview } = command;
  await (preview ? requireRole(context, "deployers", "approvers") : requireRole(context, "deployers"));
  const asker = await askerOf(context, options);
  // A later start meets the freezes of its own time.
  if (!preview && !options.at) await requireNoFreeze(context, asker);
  const [seen, stored] = await Promise.all([appState(context), rollouts.open(app.name)]);
  const open = stored?.rollout;
  // Nobody would see a confirmation, and the open rollout is somebody's.
  if (open && request.user === AUTO_START) throw new Refusal("stale", "A rollout has been opened meanwhile.");
  if (open) requireOpen(open);
  else await requireNoLostRollout(context, seen);
  const itinerary = await itineraryOf(seen);

  const [proposal] = await Promise.all([
    proposalFor(context, seen, command, open),
    ...[...new Set(itinerary.verbs)].map((verb) => checkStrategy(seen, verb)),
  ]);
  if (!proposal) {
    const draft = await pending(context, { ...command, options: { ...options, app: app.name } });
    return { kind: "form", draft, apps: [], asksRelease: true };
  }
  const { release } = proposal;
  const replaces = open !== undefined && release !== latestRelease(open);
  // A rollback passes freezes and approvals, and so would whatever replaced its release.
  if (replaces && open.spec.rollbackOf)
    throw new Refusal(
      "state",
      `A rollback of ${app.name} is open. \`/rollout rollback\` finishes it, and another release can then start.`,
    );
  if (replaces) requireReplaceable(app, open);
  if (!open || replaces) release.notes.push(...(await requireUpstream(context, release, asker)));
  const state = stateFor(seen, release);
  const signature = signed(asker, app, release.by);
  const starting = open ?? blankRollout(context, release);
  /** For a replacement, the first step is the replacement itself. */
  const pathFrom = (before: Rollout): Path => {
    const rollout = replaces ? withSpec(before, { queue: [], path: undefined }) : before;
    const path = itinerary.pathOf({ ...state, rollout }, signature, !replaces);
    if (!replaces) return path;
    const clusters = Object.keys(rollout.spec.clusters).filter((name) => targetOf(rollout, name).kind !== "stable");
    const { notBefore } = path.steps[0] ?? {};
    const replacement: StepRequest = { ...signature, kind: "replace", to: PROMOTED, clusters, release, notBefore };
    return { ...path, steps: [replacement, ...path.steps], queued: path.queued + 1 };
  };
  // Steps that `--wait` takes end no turn, and a replacement must take no pod that its confirmation did not show.
  const targetsOf = (rollout: Rollout | undefined): string =>
    JSON.stringify(replaces && seen.fleet.map(({ name }) => rollout && targetOf(rollout, name)));

  const path = pathFrom(starting);
  const found = await routeFor(context, starting, path.steps);
  if (found && (!open || replaces)) release.notes.push(...routeNotes(found, release));
  const warnings = open && !replaces ? [] : await warningsFor(context, seen, proposal, open);
  const releases = [...starting.spec.releases, ...(replaces ? [release] : [])] as RolloutSpec["releases"];
  const planned = withSpec(starting, {
    releases,
    options: optionsAfter(starting, options),
    ...(found && { route: found.route }),
  });
  // This one passes within a second, so an answer does not depend on it.
  const surprise = open ? [] : await surpriseFor(context, release);
  const question = (preview || warnings.length + surprise.length > 0) && {
    texts: [...surprise, ...warnings, ...release.notes],
    changes: release.changes,
    source: release.source,
    replaces: replaces ? currentRelease(open).changes : undefined,
    button: replaces ? "Replace" : warnings.length > 0 ? "Start anyway" : "Start",
    preview: preview || replaces ? previewOf(state, planned, path, options.policies, found?.sources) : undefined,
  };
  const revisions = [command.verb !== "restart" && release.fingerprint, release.approved.fingerprint];
  const terms = [...revisions, open?.id, open?.status.turn, targetsOf(open), itinerary.terms, warnings];
  const asking = await confirmation(context, command, terms, question || undefined, open);
  if (asking) return asking;

  const mutate = (draft: Draft): string => {
    const { rollout } = draft;
    requireOpen(rollout);
    const isOther =
      open && (rollout.id !== open.id || latestRelease(rollout).fingerprint !== latestRelease(open).fingerprint);
    if (isOther || targetsOf(rollout) !== targetsOf(open)) throw staleButton(rollout);
    const { steps, queued, waveTargets, isConfigured } = pathFrom(rollout);
    const cancelled = replaces ? "" : takeOver(draft);
    if (replaces) requireReplaceable(app, rollout);
    else requireMovable(rollout);
    if (found) setRoute(rollout, found.route);
    if (replaces) Object.assign(rollout.spec, { queue: [], path: undefined });
    for (const step of steps.slice(0, isConfigured ? Number(replaces) : queued))
      enqueue(draft, step.kind === "replace" ? { ...step, clusters: [] } : step);
    if (isConfigured) {
      rollout.spec.path = steps.slice(Number(replaces));
      continuePath(draft, signature);
    }
    if (waveTargets) rollout.spec.waveTargets = waveTargets;
    decide(draft, "command", request.act, request.user);
    applyOptions(draft, options, asker);
    if (replaces) return "Replacing the release.";
    if (steps[0] && queued > 0)
      return `${stepName(steps[0])}: queued. Follow it on the card.${isConfigured ? "" : cancelled}`;
    const next = steps.map(({ to }) => targetName(to));
    return `No pod moves. The steps that \`promote\` takes next are ${listOf(next, 20)}.${cancelled}`;
  };
  const text = await change(context, mutate, open ? undefined : opening(context, starting));
  if (open) return { kind: "text", text };
  return request.agreed === undefined ? NO_REPLY : { kind: "text", text: "Started. Its card is in the channel." };
}
