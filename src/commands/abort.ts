import * as intents from "../rollout/intents.js";
import { currentRelease } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import { stageOf } from "../rollout/stages.js";
import { listOf } from "../rollout/words.js";
import { requireRole } from "./access.js";
import { applyOptions, change, staleButton } from "./change.js";
import { confirmation } from "./confirm.js";
import type { AppContext, Reply } from "./context.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import { isPastAbort, takeBack } from "./rollback.js";
import { namedClusters } from "./situation.js";

export async function abort(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  await requireRole(context, "deployers");
  const open = (await rollouts.open(app.name))?.rollout;
  if (!open && !request.button) {
    const [last] = await rollouts.endings(app.name, 0, 1);
    const hint =
      last?.outcome === "finalized" && !last.isRollback ? " `/rollout rollback` takes the last one back." : "";
    throw new Refusal("state", `${app.name} has no open rollout, so nothing was changed.${hint}`);
  }
  // Whoever types `abort` wants the bad release gone, and may not know that the way back has begun.
  const isCancelButton = request.button?.turn === open?.turn;
  if (open?.rollbackOf && open.phase === "open" && !isCancelButton) {
    const { changes, source } = currentRelease(open);
    const question = {
      texts: ["The open rollout is a rollback. Cancelling it brings back the release that it is escaping from."],
      changes: changes.map(({ field, from, to }) => ({ field, from: to, to: from })),
      source: `cancelling the rollback to ${source}`,
      button: "Cancel the rollback",
    };
    const reply = await confirmation(context, command, [open.id], question, open);
    if (reply) return reply;
  }
  const text = await change(context, (draft) => {
    if (draft.rollout.rollbackOf !== open?.rollbackOf) throw staleButton(draft.rollout);
    return undo(context, command, draft);
  });
  return { kind: "text", text };
}

function undo(context: AppContext, command: Command, draft: Draft): string {
  const { act, user } = context.request;
  const { clusters, options } = command;
  const { rollout } = draft;
  if (isPastAbort(rollout)) {
    if (rollout.rollbackOf)
      throw new Refusal("idle", "The rollback is ending: the workload in Karmada has the earlier release again.");
    return takeBack(context, command, draft);
  }
  if (rollout.outcome) {
    if (!rollout.recovered && (options.surge ?? options.unavailable) === undefined)
      throw new Refusal("idle", `The release is being undone already. ${rollout.waiting?.text ?? ""}`.trim());
    rollout.paused = rollout.recovered = undefined;
    applyOptions(draft, options);
    decide(draft, "command", act, user);
    return "The undo goes on.";
  }
  applyOptions(draft, options);
  if (clusters.length === 0) {
    intents.abort(draft, act, { by: user, reason: options.reason });
    return "Undoing the release everywhere.";
  }
  const named = namedClusters(context, clusters);
  const involved = named.filter(
    (name) => stageOf(rollout, name).kind !== "stable" || rollout.queue.some((move) => move.clusters.includes(name)),
  );
  if (involved.length === 0)
    throw new Refusal("idle", `The release is not in ${listOf(named)}, so nothing was changed.`);
  return `Undoing the release in ${listOf(involved)}. ${intents.abortIn(draft, involved, act, user, options.reason)}`.trim();
}
