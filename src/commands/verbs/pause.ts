import { Refusal } from "../../common/refusal.js";
import { pause } from "../../planner/actions/pause.js";
import { requireOpen, steer } from "../change.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export function pauseRollout(context: AppContext, { options }: Command): Promise<Reply> {
  const { act, user } = context.request;
  return steer(context, (draft) => {
    requireOpen(draft.rollout);
    if (draft.rollout.spec.paused) throw new Refusal("idle", "The rollout is paused already.");
    pause(draft, act, user, options.reason);
    return "Paused. A cluster that is updating in place finishes; nothing else moves on.";
  });
}
