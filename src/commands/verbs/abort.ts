import { Refusal } from "../../common/refusal.js";
import { abort, abortIn } from "../../planner/actions/abort.js";
import { reversed } from "../../planner/actions/rollback.js";
import { decide, type Draft } from "../../planner/context.js";
import { notReversed } from "../../planner/model/jobs.js";
import { explain, message } from "../../planner/model/reasons.js";
import { currentRelease, isPastAbort, isQueued, targetOf } from "../../planner/model/rollout.js";
import { listOf, sentences } from "../../planner/model/words.js";
import { requireRole } from "../access.js";
import { namedClusters } from "../app-state.js";
import { applyOptions, change, staleButton } from "../change.js";
import { confirmation } from "../confirm.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";
import { takeBack } from "../take-back.js";

export async function abortRollout(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  await requireRole(context, "deployers");
  const open = (await rollouts.open(app.name))?.rollout;
  if (!open && !request.button) {
    const [last] = await rollouts.history(app.name, 0, 1);
    const hint =
      last?.outcome === "finalized" && !last.isRollback ? " `/rollout rollback` takes the last one back." : "";
    throw new Refusal("state", `${app.name} has no open rollout, so nothing was changed.${hint}`);
  }
  // Whoever types `abort` wants the bad release gone, and may not know that the way back has begun.
  const isCancelButton = request.button?.turn === open?.status.turn;
  if (open?.spec.rollbackOf && open.status.phase === "open" && !isCancelButton) {
    const { changes, source } = currentRelease(open);
    const question = {
      texts: ["The open rollout is a rollback. Cancelling it brings back the release that it is escaping from."],
      changes: reversed(changes),
      source: `cancelling the rollback to ${source}`,
      button: "Cancel the rollback",
    };
    const reply = await confirmation(context, command, [open.id], question, open);
    if (reply) return reply;
  }
  const text = await change(context, (draft) => {
    if (draft.rollout.spec.rollbackOf !== open?.spec.rollbackOf) throw staleButton(draft.rollout);
    return undo(context, command, draft);
  });
  return { kind: "text", text };
}

function undo(context: AppContext, command: Command, draft: Draft): string {
  const { act, user } = context.request;
  const { clusters, options } = command;
  const { rollout } = draft;
  if (isPastAbort(rollout)) {
    if (rollout.spec.rollbackOf)
      throw new Refusal("idle", "The rollback is ending: the workload in Karmada has the earlier release again.");
    return takeBack(context, command, draft);
  }
  if (rollout.spec.outcome) {
    if (!rollout.status.recovered && (options.surge ?? options.unavailable) === undefined)
      throw new Refusal("idle", `The release is being undone already. ${explain(rollout.status.waiting)}`.trim());
    rollout.spec.paused = rollout.status.recovered = undefined;
    applyOptions(draft, options);
    decide(draft, "command", act, user);
    return "The undo goes on.";
  }
  applyOptions(draft, options);
  if (clusters.length === 0) {
    abort(draft, act, user, message(options.reason));
    return sentences("Undoing the release everywhere.", notReversed(rollout));
  }
  const named = namedClusters(context, clusters);
  const involved = named.filter((name) => targetOf(rollout, name).kind !== "stable" || isQueued(rollout, name));
  if (involved.length === 0)
    throw new Refusal("idle", `The release is not in ${listOf(named)}, so nothing was changed.`);
  const consequence = abortIn(draft, involved, act, user, options.reason);
  return sentences(`Undoing the release in ${listOf(involved)}.`, consequence, notReversed(rollout));
}
