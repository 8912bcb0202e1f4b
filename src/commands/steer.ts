// `pause`, `resume`, `retry` and `skip`.
import * as intents from "../rollout/intents.js";
import { latestRelease } from "../rollout/model.js";
import type { Draft } from "../rollout/pass.js";
import { listOf } from "../rollout/words.js";
import { type Asker, askerOf, requireRole, signed } from "./access.js";
import { applyOptions, change, requireNoFreeze, requireOpen } from "./change.js";
import type { AppContext, Reply } from "./context.js";
import type { Command, Options } from "./parse.js";
import { Refusal } from "./refusal.js";
import { namedClusters } from "./situation.js";

async function steer(context: AppContext, mutate: (draft: Draft) => string): Promise<Reply> {
  await requireRole(context, "deployers");
  return { kind: "text", text: await change(context, mutate) };
}

async function askerPastFreeze(context: AppContext, options: Options): Promise<Asker> {
  await requireRole(context, "deployers");
  const asker = await askerOf(context, options);
  await requireNoFreeze(context, asker);
  return asker;
}

export function pause(context: AppContext, { options }: Command): Promise<Reply> {
  const { act, user } = context.request;
  return steer(context, (draft) => {
    requireOpen(draft.rollout);
    if (draft.rollout.paused) throw new Refusal("idle", "The rollout is paused already.");
    intents.pause(draft, act, user, options.reason);
    return "Paused. A cluster that is updating in place finishes; nothing else moves on.";
  });
}

export async function resume(context: AppContext, { options }: Command): Promise<Reply> {
  const { act, user } = context.request;
  const asker = await askerPastFreeze(context, options);
  return steer(context, (draft) => {
    const { paused, summary } = draft.rollout;
    if (!paused) throw new Refusal("idle", "The rollout is not paused.");
    if (paused.drift) throw new Refusal("state", paused.reason);
    const failed = summary
      .filter(({ condition, stage }) => condition === "failed" && stage.kind !== "stable")
      .map(({ name }) => name);
    if (failed.length > 0)
      throw new Refusal(
        "state",
        `${listOf(failed)} failed. Use \`retry\` to watch it afresh, \`skip\` to go on without it, or \`abort\`.`,
      );
    intents.resume(draft, act, user);
    applyOptions(draft, options, asker);
    return "Resumed.";
  });
}

export async function retry(context: AppContext, { options }: Command): Promise<Reply> {
  const asker = await askerPastFreeze(context, options);
  return steer(context, (draft) => {
    const { rollout } = draft;
    requireOpen(rollout);
    if (rollout.paused?.drift) throw new Refusal("state", rollout.paused.reason);
    const failed = Object.keys(rollout.clusters).filter(
      (name) => rollout.clusters[name]?.failure && rollout.clusters[name].skipped === undefined,
    );
    if (failed.length === 0) throw new Refusal("idle", "No cluster has failed, so there is nothing to retry.");
    intents.retry(draft, context.request.act, signed(asker, context.app, latestRelease(rollout).by));
    applyOptions(draft, options, asker);
    return `Trying ${listOf(failed)} again.${rollout.paused ? " The rollout stays paused until someone resumes." : ""}`;
  });
}

export function skip(context: AppContext, { clusters, options: { reason } }: Command): Promise<Reply> {
  const { act, user } = context.request;
  if (!reason) throw new Refusal("syntax", "`skip` needs a `--reason`, for the record.");
  return steer(context, (draft) => {
    const names = namedClusters(context, clusters).filter(
      (name) => draft.rollout.clusters[name]?.skipped === undefined,
    );
    if (names.length === 0) throw new Refusal("idle", "That is skipped already.");
    intents.skip(draft, names, reason, act, user);
    return `Going on without ${listOf(names)}. It gets the same version as the others when the rollout ends.`;
  });
}
