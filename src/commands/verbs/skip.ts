import { Refusal } from "../../common/refusal.js";
import { skip } from "../../planner/actions/failures.js";
import { isSkipped } from "../../planner/model/rollout.js";
import { listOf } from "../../planner/model/words.js";
import { namedClusters } from "../app-state.js";
import { steer } from "../change.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export function skipClusters(context: AppContext, { clusters, options: { reason } }: Command): Promise<Reply> {
  const { act, user } = context.request;
  if (!reason) throw new Refusal("syntax", "`skip` needs a `--reason`, for the record.");
  return steer(context, (draft) => {
    const names = namedClusters(context, clusters).filter((name) => !isSkipped(draft.rollout, name));
    if (names.length === 0) throw new Refusal("idle", "That is skipped already.");
    skip(draft, names, reason, act, user);
    return `Going on without ${listOf(names)}. It gets the same version as the others when the rollout ends.`;
  });
}
