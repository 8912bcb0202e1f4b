import { decide, type Draft } from "../context.js";
import { explain, message, type Reason } from "../model/reasons.js";
import { abort } from "./abort.js";

export function pause(draft: Draft, text: string, by: string, reason?: string): void {
  draft.rollout.spec.paused = { reason: { code: "PausedOnRequest", text: reason }, by };
  decide(draft, "command", text, by);
}

/** The bot's own pause after a failure. It takes the place of no person's, which only `resume` lifts. */
export function hold(draft: Draft, reason: Reason, advice: string): void {
  if (!draft.rollout.spec.paused?.by) draft.rollout.spec.paused = { reason };
  decide(draft, "alert", `${explain(reason)} ${advice}`);
}

/** The bot's own pause for someone else's change, which also calls off a write of the template. */
export function stop(draft: Draft, reason: Reason): void {
  const { spec, status } = draft.rollout;
  // The template was not written, so an abort is the way back that was asked for.
  const asked = status.phase === "committing" && !status.written ? spec.rollbackAsked : undefined;
  if (asked) return abort(draft, "had asked to go back, so the release is undone.", asked.by, message(asked.reason));
  status.phase = "open";
  spec.paused = { reason, by: spec.paused?.by };
  decide(draft, "alert", `Paused. ${explain(reason)}`);
}

export function lift({ rollout: { spec, status }, now }: Draft): void {
  spec.paused = status.recovered = undefined;
  for (const step of spec.queue) step.askedAt = now;
  // The pause held pods and requests back, so it counts against no deadline.
  for (const cluster of Object.values(status.clusters))
    if (cluster.healthyAt === undefined || cluster.reachedAt === undefined) cluster.since = now;
}

export function resume(draft: Draft, text: string, by: string): void {
  lift(draft);
  decide(draft, "command", text, by);
}
