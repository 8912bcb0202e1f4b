import { Refusal } from "../../common/refusal.js";
import { continuePath, isOnPath } from "../../planner/actions/path.js";
import { enqueue } from "../../planner/actions/targets.js";
import { explain } from "../../planner/model/reasons.js";
import { latestRelease } from "../../planner/model/rollout.js";
import { PROMOTED } from "../../planner/model/targets.js";
import { stepName } from "../../planner/model/words.js";
import { signed } from "../access.js";
import { appState, selectClusters, stateFor } from "../app-state.js";
import { requireMovable, takeOver } from "../change.js";
import type { AppContext } from "../context.js";
import { goingOn, releasesHold } from "../forward.js";
import type { Command } from "../parse/command.js";
import { pathFor, requireEffect, requireProgress } from "../path.js";
import type { Reply } from "../reply.js";
import { approveStep } from "./approve.js";

export async function promote(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  const { wait, emergency } = command.options;
  const isBare = command.clusters.length === 0;
  const isTyped = isBare && !emergency && !request.button;
  const open = isTyped ? (await rollouts.open(app.name))?.rollout : undefined;
  if (open?.status.waiting?.kind === "approval") {
    // Typed twice, it must not approve what it has only asked for.
    if (open.spec.queue[0]?.by !== request.user) return approveStep(context);
    throw new Refusal(
      "idle",
      `You have asked for this step already. ${explain(open.status.waiting)} \`/rollout approve\` gives an approval.`,
    );
  }
  const { offered } = open ? await context.deliveries.get(open.id) : {};

  const seen = await appState(context);
  const selection = isBare ? undefined : selectClusters(context, command.clusters, seen.fleet);
  return goingOn(context, command, (draft, asker) => {
    const { rollout } = draft;
    if (isBare && releasesHold(rollout, asker, app)) return "Going on.";
    const cancelled = selection ? takeOver(draft) : "";
    requireMovable(rollout);
    const signature = signed(asker, app, latestRelease(rollout).by);
    if (selection) {
      const state = { ...stateFor(seen, latestRelease(rollout)), rollout };
      const path = pathFor(state, command, selection, signature);
      requireEffect(state, path, selection);
      requireProgress(rollout, path, selection);
      for (const step of path.steps) enqueue(draft, step);
      return `${stepName({ to: PROMOTED, clusters: selection.clusters })}.${cancelled}`;
    }
    const { queue, waveTargets } = rollout.spec;
    const { next } = rollout.status;
    const isReady = rollout.status.waiting?.kind === "click" || rollout.status.waiting?.kind === "freeze";
    if (queue.length > 0 || !isReady)
      throw new Refusal(
        "state",
        `${rollout.status.waiting?.kind === "person" ? "No step is on offer" : "A step is still under way"}. ${explain(rollout.status.waiting)} Promote again when the card offers it, or name the clusters.`,
      );
    if (!next)
      throw new Refusal(
        "idle",
        `${isOnPath(rollout) ? "The next step is to finalize" : "Every cluster runs the release"}. \`/rollout finalize\` makes it permanent.`,
      );
    // Someone who sees an earlier step on a card that lags does not mean this one.
    if (offered && offered !== String(rollout.status.turn)) {
      const named =
        next.to.kind === "wave" ? `wave ${next.clusters.join()} ${next.to.percent}` : `promote ${next.clusters.join()}`;
      throw new Refusal(
        "stale",
        `The card has yet to offer the next step. To take it now, name it: \`/rollout ${named}\`.`,
        rollout.status.lastDecision,
      );
    }
    if (isOnPath(rollout)) {
      continuePath(draft, signature);
      return `${stepName(next)}.`;
    }
    const kind = next.to.kind === "wave" ? "wave" : "promote";
    enqueue(draft, { ...signature, ...next, kind, wait, together: kind === "promote" });
    const later =
      wait === undefined || kind === "promote"
        ? []
        : waveTargets.slice(waveTargets.findIndex((step) => JSON.stringify(step) === JSON.stringify(next.to)) + 1);
    for (const to of later) enqueue(draft, { ...signature, kind, to, clusters: next.clusters, wait, unasked: true });
    return `${stepName(next)}.`;
  });
}
