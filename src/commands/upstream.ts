// `follows`: what the app upstream has finalized or rolled back, and the refusal of any other image.
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import type { HistoryEntry } from "../planner/model/history.js";
import type { Release } from "../planner/model/release.js";
import { imagesOf, type Revision } from "../planner/model/revision.js";
import { currentRelease } from "../planner/model/rollout.js";
import { listOf } from "../planner/model/words.js";
import { imagesOutside, newImagesOf } from "../release/images.js";
import type { Services } from "../services.js";
import type { Rollouts } from "../store/rollouts.js";
import type { Asker } from "./access.js";
import type { AppContext } from "./context.js";

const LOOK_BACK = 100;

/** A rollout that was finalized, or a rollback from the moment that it opens. */
export type Verdict = Pick<HistoryEntry, "id" | "isRollback" | "to">;

/** Newest first. A write that reached the clusters with no rollout has proven nothing. */
export async function verdictsOf(rollouts: Rollouts, app: string, most = LOOK_BACK): Promise<Verdict[]> {
  // In this order, so that a rollback which ends meanwhile is in one of them.
  const open = (await rollouts.open(app))?.rollout;
  const history = await rollouts.history(app, 0, most);
  const ended = history.filter(
    ({ outcome, isOutside, isRollback }) => outcome === "finalized" && (isRollback || !isOutside),
  );
  if (!open?.spec.rollbackOf || open.spec.outcome?.kind === "aborted") return ended;
  return [{ id: open.id, isRollback: true, to: currentRelease(open).fingerprint }, ...ended];
}

/** `judged`: those that it has finalized, or rolled back. `before`: those that it began from. */
export async function imagesIn(
  rollouts: Rollouts,
  { id, isRollback, to }: Verdict,
): Promise<{ judged: string[]; before: string[] }> {
  const release = (await rollouts.get(id))?.rollout.spec.releases.findLast(({ fingerprint }) => fingerprint === to);
  const [after = [], before = []] = release ? [imagesOf(release), imagesOf(release.approved)] : [];
  return { judged: isRollback ? imagesOutside(before, after) : after, before };
}

/** Why the app may not take this release's images yet, if so. The last word on each image counts. */
export async function upstreamProblem(
  { planes, rollouts }: Pick<Services, "planes" | "rollouts">,
  app: App,
  release: Revision & Pick<Release, "approved">,
): Promise<string | undefined> {
  const { name, follows } = app;
  if (!follows) return undefined;
  const problem = (what: string): string => `${name} follows ${follows}, which ${what}. ${follows} must run it first.`;
  let unproven = newImagesOf(planes.of(app), app, release);
  for (const verdict of unproven.length > 0 ? await verdictsOf(rollouts, follows) : []) {
    const rest = imagesOutside(unproven, (await imagesIn(rollouts, verdict)).judged);
    if (verdict.isRollback && rest.length < unproven.length)
      return problem(`has rolled back ${quotedImages(imagesOutside(unproven, rest))} in rollout ${verdict.id}`);
    unproven = rest;
    if (unproven.length === 0) break;
  }
  return unproven.length > 0 ? problem(`has not finalized ${quotedImages(unproven)}`) : undefined;
}

/** An emergency passes. Returns what the card is then to say. */
export async function requireUpstream(
  context: Pick<AppContext, "planes" | "rollouts" | "app">,
  release: Release,
  asker?: Asker,
): Promise<string[]> {
  const { app } = context;
  const problem = await upstreamProblem(context, app, release);
  if (!problem) return [];
  if (asker?.passes) return [`As an emergency, it brings an image that ${app.follows} has not finalized.`];
  throw new Refusal(
    "upstream",
    `${problem}\nIf it got that with no rollout, \`/rollout restart\` there finalizes it. A deployer who is an approver may start it here with \`--emergency --reason TEXT\`.`,
  );
}

export function quotedImages(images: string[]): string {
  return listOf(images.map((image) => `\`${image}\``));
}
