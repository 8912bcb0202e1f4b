// Under a guard, the planner's `template` is the approved revision, and Karmada's own is only a source of releases.
import { abortFor } from "../actions/abort.js";
import { confirmFleet, type PlanContext } from "../context.js";
import { standingOf, wasHeld } from "../model/guard.js";
import { latestRelease } from "../model/rollout.js";
import { forEachWorkload } from "../workloads.js";

export function followGuard(context: PlanContext): void {
  const { rollout, fleet } = context;
  const { spec, status } = rollout;
  if (!fleet.guard) return;
  const standing = standingOf(fleet.guard.record, fleet.guard.live);
  status.templateDiffers = (spec.outcome && (standing === "rejected" || standing === "outdated")) || undefined;
  forEachWorkload(context, ({ rollout: { status: own }, fleet: { guard } }) => {
    if (guard) own.templateGeneration &&= Math.min(own.templateGeneration, guard.record.generation);
  });
  if (status.phase !== "open" || status.written) return;

  // Karmada is back at what it had before the release was written.
  const release = latestRelease(rollout);
  const isReverted = (standing === "approved" || standing === "outdated") && fleet.guard.live !== release.fingerprint;
  if (isReverted && wasHeld(release) && !spec.rollbackOf && confirmFleet(context))
    abortFor(context, { code: "Withdrawn" }, "Rolling back.");
}
