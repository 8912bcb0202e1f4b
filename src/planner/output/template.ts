// The writes that a rollout owes to the user's workload and to its guard. It does not close while any is owed.
import type { PlanContext, Write } from "../context.js";
import { newlyRejected } from "../model/guard.js";
import { currentRelease } from "../model/rollout.js";
import { isInvolved } from "../model/workloads.js";

/** `own` is the context of one workload. */
export function templateWrites(context: PlanContext, own = context): Write[] {
  const { spec, status } = own.rollout;
  const { guard, template, hasUnsavedConfigMaps } = own.fleet;
  const hasRelease = template?.fingerprint === currentRelease(own.rollout).fingerprint;
  if (status.phase === "closed") return [];
  // Of several, one that has the release is unchanged or written already.
  if (status.phase === "committing" && hasRelease && context.rollout.workloads) return [];
  if (status.phase === "committing")
    return [guard ? { action: "approve", object: "guard" } : { action: "commit", object: "template" }];
  // A refusal must not keep a rollout open for ever.
  if (!spec.outcome || status.rejection) return [];
  if (guard && keepsVerdict(context, own)) return [{ action: "reject", object: "guard" }];
  if (hasUnsavedConfigMaps && spec.outcome.kind === "finalized") return [{ action: "save", object: "template" }];
  if (guard && guard.record.overwrites === guard.live && hasRelease) return [{ action: "commit", object: "template" }];
  // Fields that the bot still managed would make the next server-side apply of them fail, as Helm 4's does.
  return template?.hasBotsFields ? [{ action: "disown", object: "template" }] : [];
}

/** A verdict goes to the guards that an approval of the same revision would write, and so clear. */
function keepsVerdict({ rollout, fleet }: PlanContext, own: PlanContext): boolean {
  // The app has a guard as soon as one of its workloads has.
  return isInvolved(rollout, own.rollout.workload) && newlyRejected(fleet.guard!.record, rollout).length > 0;
}
