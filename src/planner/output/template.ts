// The writes that a rollout owes to the user's workload and to its guard. It does not close while any is owed.
import type { PlanContext, Write } from "../context.js";
import { newlyRejected } from "../model/guard.js";
import { currentRelease } from "../model/rollout.js";

export function templateWrites({ rollout, fleet }: PlanContext): Write[] {
  const { spec, status } = rollout;
  const { guard, template } = fleet;
  if (status.phase === "closed") return [];
  if (status.phase === "committing")
    return [guard ? { action: "approve", object: "guard" } : { action: "commit", object: "template" }];
  // A refusal must not keep a rollout open for ever.
  if (!spec.outcome || status.rejection) return [];
  if (guard && newlyRejected(guard.record, rollout).length > 0) return [{ action: "reject", object: "guard" }];
  if (guard && guard.record.overwrites === guard.live && template?.fingerprint === currentRelease(rollout).fingerprint)
    return [{ action: "commit", object: "template" }];
  // Fields that the bot still managed would make the next server-side apply of them fail, as Helm 4's does.
  return template?.hasBotsFields ? [{ action: "disown", object: "template" }] : [];
}
