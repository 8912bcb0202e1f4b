// Tells people what the rollout waits for, and wakes it when that may be over.
import { type PlanContext, tell, waitUntil } from "../context.js";
import { explain } from "../model/reasons.js";
import { duration } from "../model/words.js";
import { gatingClusters, soakEnd } from "./gates/health.js";

const FIRST_REMINDER = 4 * 3_600_000;
const LATER_REMINDERS = 24 * 3_600_000;

export function announceWait(context: PlanContext): void {
  const { rollout, stored, now } = context;
  const { spec, status } = rollout;
  const { waiting, activeAt, remindedAt = 0 } = status;
  if (!waiting) return;
  const text = explain(waiting);
  if (waiting.kind === "approval" && waiting.gate !== status.requested) {
    status.requested = waiting.gate;
    tell(context, "approval-request", text);
  }
  if (waiting.kind === "freeze" && stored.status.waiting?.kind !== "freeze")
    tell(context, "decision", `Holding. ${text}`);
  const isNewHold = waiting.kind === "person" && !spec.paused && text !== explain(stored.status.waiting);
  if (isNewHold && !waiting.stuck?.some((name) => spec.clusters[name])) tell(context, "alert", text);

  const reminder = remindedAt > activeAt ? remindedAt + LATER_REMINDERS : activeAt + FIRST_REMINDER;
  if (waiting.kind === "soak" || waiting.kind === "schedule" || !waitUntil(context, reminder)) return;
  status.remindedAt = now;
  waitUntil(context, now + LATER_REMINDERS);
  tell(context, "alert", `This rollout has been open and idle for ${duration(now - activeAt)}. ${text}`);
}

export function bookWakeUps(context: PlanContext): void {
  const { rollout, rules } = context;
  const { waiting, phase } = rollout.status;
  const [step] = rollout.spec.queue;
  if (phase !== "open" || rollout.spec.paused) return;
  const soaks = step ? gatingClusters(context).map((member) => soakEnd(context, step, member)) : [rules.nextFreeze];
  const expiries = waiting?.kind === "approval" ? step?.approvals.map(({ at }) => at + rules.approvalExpiry) : [];
  for (const moment of [waiting?.until, ...soaks, ...(expiries ?? [])]) waitUntil(context, moment ?? Infinity);
}
