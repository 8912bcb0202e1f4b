import { Refusal } from "../../common/refusal.js";
import { resume } from "../../planner/actions/pause.js";
import { failedJobs, jobFailure } from "../../planner/model/jobs.js";
import { explain } from "../../planner/model/reasons.js";
import { listOf } from "../../planner/model/words.js";
import { applyOptions, askerPastFreeze, steer } from "../change.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export async function resumeRollout(context: AppContext, { options }: Command): Promise<Reply> {
  const { act, user } = context.request;
  const asker = await askerPastFreeze(context, options);
  return steer(context, (draft) => {
    const { paused } = draft.rollout.spec;
    const { summary } = draft.rollout.status;
    if (!paused) throw new Refusal("idle", "The rollout is not paused.");
    if (paused.drift) throw new Refusal("state", explain(paused.reason));
    const failed = summary
      .filter(({ condition, target }) => condition === "failed" && target.kind !== "stable")
      .map(({ name }) => name);
    if (failed.length > 0)
      throw new Refusal(
        "state",
        `${listOf(failed)} failed. Use \`retry\` to watch it afresh, \`skip\` to go on without it, or \`abort\`.`,
      );
    const [job] = failedJobs(draft.rollout);
    if (job) throw new Refusal("state", `${explain(jobFailure(job))} Use \`retry\` to run it again, or \`abort\`.`);
    resume(draft, act, user);
    applyOptions(draft, options, asker);
    return "Resumed.";
  });
}
