// `autoStart` runs `/rollout start` as nobody, so that one set of rules covers both.
import { Redelivered } from "../commands/change.js";
import { AUTO_START, type Directory, type Offer } from "../commands/context.js";
import { bare } from "../commands/parse/command.js";
import { startSteps } from "../commands/verbs/start.js";
import { redactText } from "../common/redact.js";
import { Refusal } from "../common/refusal.js";
import { freezesInForce } from "../config/rules.js";
import type { App } from "../config/schema.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { candidateOf, replaceCandidate } from "../store/candidates.js";
import { freezesOf } from "../store/freezes.js";
import { type Notice, recordWithNotice } from "./notices.js";

const NOBODY: Directory = {
  membersOf: async () => [],
  isOutsider: async () => true,
  timeZoneOf: async () => undefined,
};

/** `later`: it should be tried again when a rollout or a freeze has ended. */
export async function autoStart(
  services: Services,
  app: App,
  open: Rollout | undefined,
  offer: Offer,
  id: string,
): Promise<{ started?: boolean; later?: boolean; why?: string }> {
  if (open) return { later: true, why: "It starts by itself once that has ended." };
  const [freeze] = freezesInForce(app, await freezesOf(services.redis, app.name), Date.now());
  if (freeze?.until) services.queues.reconcile.addAfter(app.name, freeze.until - Date.now());
  if (freeze) return { later: true, why: `It starts by itself when the freeze ends: ${freeze.reason}` };
  const request = {
    user: AUTO_START,
    channel: app.channel,
    id: `auto/${app.name}/${id}`,
    act: "started the app's steps.",
    offer,
  };
  try {
    await startSteps({ ...services, app, directory: NOBODY, request }, bare("start"));
  } catch (error) {
    if (error instanceof Refusal && error.code === "upstream")
      return { later: true, why: `It starts by itself once ${app.follows} has finalized its images.` };
    // After any other refusal, the job runs again and sees what has changed.
    if (error instanceof Refusal && !["unavailable", "stale", "frozen"].includes(error.code))
      return { why: `It did not start by itself: ${redactText(error.message)}` };
    if (!(error instanceof Redelivered)) throw error;
  }
  return { started: true };
}

export async function startStaged(services: Services, app: App, open: Rollout | undefined): Promise<void> {
  const candidate = await candidateOf(services.redis, app.name);
  if (!candidate?.mayStart) return;
  // A rollout that was opened since has taken it, or has the last word.
  const isOvertaken = open && open.createdAt >= candidate.at;
  const { later, why } = isOvertaken
    ? {}
    : await autoStart(services, app, open, { candidate: candidate.id }, candidate.id);
  if (later) return;
  const change = replaceCandidate(app.name, candidate, { ...candidate, mayStart: false });
  const notice: Notice = { kind: "alert", text: `Release ${candidate.id} is staged. ${why}` };
  await recordWithNotice(services, app, change, why ? notice : undefined);
}
