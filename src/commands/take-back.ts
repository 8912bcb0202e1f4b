// The part of a rollback that `abort` shares, once it is too late to abort.
import { reversed } from "../planner/actions/rollback.js";
import { decide, type Draft } from "../planner/context.js";
import { notReversed } from "../planner/model/jobs.js";
import { currentRelease } from "../planner/model/rollout.js";
import type { RollbackRequest } from "../planner/model/spec.js";
import { changeWords, sentences } from "../planner/model/words.js";
import { namedClusters } from "./app-state.js";
import { applyOptions } from "./change.js";
import type { AppContext } from "./context.js";
import type { Command } from "./parse/command.js";

export function requestOf(context: AppContext, { clusters, options: { reason, wait } }: Command): RollbackRequest {
  const named = clusters.length > 0 ? namedClusters(context, clusters) : undefined;
  return { by: context.request.user, reason, wait, clusters: named };
}

export function recordRollback({ request }: AppContext, { options }: Command, draft: Draft, text: string): string {
  applyOptions(draft, options);
  decide(draft, "command", `${request.act} — ${text}`, request.user);
  return text;
}

/** For a rollout that is being finalized. The planner turns it into its own rollback. */
export function takeBack(context: AppContext, command: Command, draft: Draft): string {
  const { rollout } = draft;
  const [before, asked] = [rollout.spec.rollbackAsked, requestOf(context, command)];
  const clusters = before
    ? before.clusters && asked.clusters && [...before.clusters, ...asked.clusters]
    : asked.clusters;
  rollout.spec.rollbackAsked = { ...asked, clusters };
  rollout.spec.paused = rollout.status.recovered = undefined;
  const earlier = reversed(currentRelease(rollout).changes);
  return recordRollback(
    context,
    command,
    draft,
    sentences(`Rolling back to ${changeWords(earlier)}, as it was before this rollout.`, notReversed(rollout)),
  );
}
