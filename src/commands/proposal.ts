// Which release a command means, and what a person should know before it starts.
import { Refusal } from "../common/refusal.js";
import { appGuardOf, hasGuard } from "../karmada/observe/app.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { writtenTemplate } from "../kube/config-map.js";
import { revisionOf } from "../kube/pod-template.js";
import { standingOf, wasHeld } from "../planner/model/guard.js";
import { fateOf } from "../planner/model/history.js";
import { type Release, RESTARTED_AT } from "../planner/model/release.js";
import { combined, type Revision, revisionIn } from "../planner/model/revision.js";
import { latestRelease, type Rollout, type Workload } from "../planner/model/rollout.js";
import { listOf } from "../planner/model/words.js";
import { preflight } from "../release/preflight/index.js";
import { requireFits } from "../release/preflight/size.js";
import {
  heldOrigin,
  manifestOrigin,
  type Origin,
  type Proposal,
  propose,
  requireApproved,
  typedOrigin,
} from "../release/propose.js";
import { candidateOf } from "../store/candidates.js";
import { sightingOf } from "../store/sightings.js";
import type { AppState } from "./app-state.js";
import { type AppContext, AUTO_START } from "./context.js";
import type { Command } from "./parse/command.js";

type Finder = () => Promise<Origin | undefined> | Origin | undefined;

/** The command's own; else the open rollout's, the one that the guard holds, the staged one, or the manifest's. */
export async function proposalFor(
  context: AppContext,
  seen: AppState,
  command: Command,
  open: Rollout | undefined,
): Promise<Proposal | undefined> {
  const { app, request, redis } = context;
  const { plane } = seen;
  // Without the key, a guard's ConfigMaps may not be watched.
  if (!app.guard && hasGuard(plane, app)) await rereadRevisions(plane, app.workloads);
  const current = open && latestRelease(open);
  const typed = command.verb === "restart" ? restartOrigin(seen) : typedOrigin(command.options);
  const named = typed ?? (await offeredOrigin(context, seen));
  // `start` is what the offer of a replacement stands for. Other verbs go on with the open release.
  const newer = command.verb === "start" ? heldOrigin(plane, app, "held") : undefined;
  const isNewer = newer && newer.revision.fingerprint !== current?.inKarmada;
  if (current && !named && !isNewer) return { release: current, leftOut: [] };

  const finders: Finder[] = named
    ? [() => named]
    : [
        () => heldOrigin(plane, app, "held"),
        () => candidateOf(redis, app.name),
        () => manifestOrigin(app),
        () => heldOrigin(plane, app, "rejected", "outdated"),
      ];
  for (const find of finders) {
    const origin = await find();
    if (!origin) continue;
    const { release, leftOut } = await propose(plane, app, origin, request.user);
    if (release.fingerprint === current?.fingerprint && release.approved.fingerprint === current.approved.fingerprint)
      return { release: current, leftOut: [] };
    if (release.fingerprint !== release.approved.fingerprint) {
      requireFits(app, [...(open?.spec.releases ?? []), release]);
      return { release: { ...(await preflight(seen, release)), reason: command.options.reason }, leftOut };
    }
    if (!named) continue;
    const advice = open
      ? "To go back to it, abort the open rollout."
      : "If the tag has moved, name the image by digest: `--tag sha256:…`.";
    throw new Refusal("release", `That changes nothing: ${app.name} is on that version already. ${advice}`);
  }
  return undefined;
}

/** A CronJob has no pods to replace. */
function restartOrigin({ plane, app }: AppState): Origin {
  const [approved, at] = [requireApproved(plane, app), new Date().toISOString()];
  const restarted = (workload: Workload): Revision => {
    const own = revisionIn(approved, workload);
    const template = writtenTemplate(own);
    const annotations = { ...template.metadata?.annotations, [RESTARTED_AT]: at };
    return adapterOf(workload).podless
      ? own
      : revisionOf({ ...template, metadata: { ...template.metadata, annotations } }, own.overrides, own.configMaps);
  };
  return {
    source: "a restart",
    revision: combined(app.workloads.map((workload) => [workload.name, restarted(workload)])),
  };
}

/** A button belongs to the release that it was drawn for. */
async function offeredOrigin(
  { app, redis, request: { offer } }: AppContext,
  { plane }: AppState,
): Promise<Origin | undefined> {
  if (!offer) return undefined;
  if (offer.revision) await rereadRevisions(plane, app.workloads);
  const held = offer.revision ? heldOrigin(plane, app, "held", "rejected", "outdated") : undefined;
  if (held && held.revision.fingerprint === offer.revision) return held;
  const staged = offer.candidate ? await candidateOf(redis, app.name) : undefined;
  if (staged && staged.id === offer.candidate) return staged;
  const gone = staged ? "A newer release has been staged since" : "That release is no longer on offer";
  const since = offer.candidate ? gone : "The guard no longer holds that revision";
  throw new Refusal("stale", `${since}, so nothing was started.`);
}

/** Whoever types a bare command means the revision that they were offered. */
export async function surpriseFor({ app, redis, request }: AppContext, release: Release): Promise<string[]> {
  const offered = wasHeld(release) && !request.offer ? (await sightingOf(redis, app.name))?.offered : undefined;
  const isOther = offered !== undefined && offered !== release.fingerprint;
  return isOther ? ["This revision was written just now, in place of the one that was offered."] : [];
}

export async function warningsFor(
  context: AppContext,
  { plane }: AppState,
  { release, leftOut }: Proposal,
  open: Rollout | undefined,
): Promise<string[]> {
  const { app, rollouts, request } = context;
  const past = fateOf(await rollouts.history(app.name), release.fingerprint);
  const guard = appGuardOf(plane, app)?.record;
  const standing = guard && standingOf(guard, release.fingerprint);
  if (request.user === AUTO_START) {
    // A revert goes back to a release that was replaced, and is meant. Under a guard, its own record has the last word.
    if (guard ? standing === "rejected" : past && past.fate !== "replaced")
      throw new Refusal("state", "it was undone before.");
    return [];
  }

  const wasReplaced = open?.spec.releases.slice(0, -1).some(({ fingerprint }) => fingerprint === release.fingerprint);
  return [
    open &&
      `${app.name} has an open rollout of another release, so this one was not started. Replace takes the steps below, without the changes of the open release; abort then still goes back to the version before both.`,
    open?.spec.queue.some(({ kind, unasked }) => unasked || kind === "finalize") &&
      "The steps that are queued for the open release are cancelled.",
    open?.spec.paused?.by && "The rollout stays paused: only the pods that the open release has are replaced.",
    (past ?? wasReplaced) &&
      `This release was ${past?.fate ?? "replaced"} in rollout ${past?.id ?? open?.id}. Starting it may be a downgrade.`,
    !past && standing === "rejected" && "This revision was rejected before.",
    !past && standing === "outdated" && "This revision is older than the approved one. Starting it may be a downgrade.",

    leftOut.length > 0 &&
      `The bot rolls out pod templates, and the ConfigMaps that they read unless Git owns those without a guard. These differ in the manifest too and stay as they are: ${listOf(leftOut, 12)}.`,
  ].filter((warning) => typeof warning === "string");
}
