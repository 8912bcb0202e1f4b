// Commands that wait for a form or a confirmation.
import { Refusal } from "../common/refusal.js";
import { fingerprintOf } from "../kube/pod-template.js";
import type { Rollout } from "../planner/model/rollout.js";
import { saveDraft } from "../store/drafts.js";
import type { AppContext, Context, Offer } from "./context.js";
import type { Command } from "./parse/command.js";
import type { Reply } from "./reply.js";

export interface Pending {
  command: Command;
  channel: string;
  act: string;
  responseUrl?: string;
  agreed?: string;
  offer?: Offer;
}

export function pending(
  { redis, request: { channel, act, responseUrl, offer } }: Context,
  command: Command,
  agreed?: string,
): Promise<string> {
  return saveDraft(redis, { command, channel, act, responseUrl, agreed, offer } satisfies Pending);
}

type Question = Omit<Extract<Reply, { kind: "confirm" }>, "kind" | "app" | "draft">;

/**
 * Returns the question, unless there is none or the person has answered it. An answer counts only while `terms`, all
 * that the command's effect depends on, are what they were when it was asked.
 */
export async function confirmation(
  context: AppContext,
  command: Command,
  terms: unknown[],
  question: Question | undefined,
  open?: Rollout,
): Promise<Reply | undefined> {
  const { app, request } = context;
  const agreement = fingerprintOf(terms);
  if (request.agreed !== undefined && request.agreed !== agreement) {
    throw new Refusal(
      "stale",
      "The app, its release or its rollout has changed since this was shown, so nothing was started. Type the command again.",
      open?.status.lastDecision,
    );
  }
  if (request.agreed !== undefined || !question) return undefined;
  const again = { ...command, preview: false, options: { ...command.options, app: app.name } };
  return { kind: "confirm", app: app.name, ...question, draft: await pending(context, again, agreement) };
}
