// What `promote` and `finalize` share.
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import { decide, type Draft } from "../planner/context.js";
import { explain } from "../planner/model/reasons.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Asker } from "./access.js";
import { applyOptions, askerPastFreeze, change } from "./change.js";
import type { AppContext } from "./context.js";
import type { Command } from "./parse/command.js";
import type { Reply } from "./reply.js";

export async function goingOn(
  context: AppContext,
  { options }: Command,
  act: (draft: Draft, asker: Asker) => string,
): Promise<Reply> {
  const { request } = context;
  const asker = await askerPastFreeze(context, options);
  const text = await change(context, (draft) => {
    const outcome = act(draft, asker);
    const buttonSaysIt = `${request.act}.`.endsWith(outcome);
    decide(draft, "command", buttonSaysIt ? request.act : `${request.act} — ${outcome}`, request.user);
    applyOptions(draft, options, asker);
    return outcome;
  });
  return { kind: "text", text };
}

/** In an emergency, asking again for what is held lets it through. */
export function releasesHold({ spec, status }: Rollout, { passes }: Asker, app: App): boolean {
  if (passes && !passes.approvals && status.waiting?.kind === "approval") {
    throw new Refusal(
      "forbidden",
      `${explain(status.waiting)} Only those listed in \`emergency\` pass approvals. \`/rollout approve\` gives yours.`,
    ).with({ mayAct: app.emergency });
  }
  return (
    passes !== undefined &&
    spec.queue.length > 0 &&
    (status.waiting?.kind === "freeze" || status.waiting?.kind === "approval")
  );
}
