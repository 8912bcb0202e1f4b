import { lift } from "../../planner/actions/pause.js";
import { enqueue } from "../../planner/actions/targets.js";
import { isFinalizing, isGuarded, isSkipped, latestRelease, targetOf } from "../../planner/model/rollout.js";
import { isAllNew, PROMOTED } from "../../planner/model/targets.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { signed } from "../access.js";
import { appState, stateFor } from "../app-state.js";
import { requireMovable, takeOver } from "../change.js";
import type { AppContext } from "../context.js";
import { goingOn, releasesHold } from "../forward.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export async function finalize(context: AppContext, command: Command): Promise<Reply> {
  const seen = await appState(context);
  return goingOn(context, command, (draft, asker) => {
    const { rollout } = draft;
    if (isFinalizing(rollout) && releasesHold(rollout, asker, context.app)) return "Going on.";
    // It asks for all that the abort of one cluster has held, and more.
    if (rollout.spec.paused?.afterAbort && !rollout.spec.paused.drift) lift(draft);
    takeOver(draft);
    requireMovable(rollout);
    rollout.spec.reason = command.options.reason ?? rollout.spec.reason;
    const { fleet } = stateFor(seen, latestRelease(rollout));
    const clusters = namesIn(fleet);
    const signature = signed(asker, context.app, latestRelease(rollout).by);
    enqueue(draft, { ...signature, kind: "finalize", to: PROMOTED, clusters, wait: command.options.wait });
    const remaining = fleet
      .filter((cluster) => !isAllNew(targetOf(rollout, cluster.name), cluster, fleet))
      .map(({ name }) => name);
    const skipped = remaining.filter((name) => isSkipped(rollout, name));
    const gated = remaining.filter((name) => !skipped.includes(name));
    const saved = isGuarded(rollout) ? "approved" : "saved in Karmada";
    return [
      gated.length > 0
        ? `First ${listOf(gated, 30)}: every pod there is replaced, after the usual checks and approvals. Then the release is ${saved}.`
        : `The release is ${saved}.`,
      ...(skipped.length > 0 ? [`Skipped ${listOf(skipped)} will get it from there, unwatched.`] : []),
    ].join(" ");
  });
}
