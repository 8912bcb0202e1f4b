import { Refusal } from "../../common/refusal.js";
import { retry } from "../../planner/actions/failures.js";
import { failedJobs, jobWords } from "../../planner/model/jobs.js";
import { explain } from "../../planner/model/reasons.js";
import { failedClusters, latestRelease } from "../../planner/model/rollout.js";
import { listOf } from "../../planner/model/words.js";
import { signed } from "../access.js";
import { applyOptions, askerPastFreeze, requireOpen, steer } from "../change.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export async function retryClusters(context: AppContext, { options }: Command): Promise<Reply> {
  const asker = await askerPastFreeze(context, options);
  return steer(context, (draft) => {
    const { rollout } = draft;
    requireOpen(rollout);
    if (rollout.spec.paused?.drift) throw new Refusal("state", explain(rollout.spec.paused.reason));
    const failed = [...failedClusters(rollout), ...failedJobs(rollout).map(jobWords)];
    if (failed.length === 0) throw new Refusal("idle", "No cluster has failed, so there is nothing to retry.");
    retry(draft, context.request.act, signed(asker, context.app, latestRelease(rollout).by));
    applyOptions(draft, options, asker);
    return `Trying ${listOf(failed)} again.${rollout.spec.paused ? " The rollout stays paused until someone resumes." : ""}`;
  });
}
