import { guardIn, guardPolicyOf, hasRevision, liveRevision } from "../../karmada/observe/guard.js";
import { whyUnproven } from "../../karmada/observe/proof.js";
import { guardSpec } from "../../karmada/write/guard.js";
import { fingerprintOf } from "../../kube/pod-template.js";
import type { OverridePolicy } from "../../kube/types.js";
import { FIRST_BOT_GENERATION } from "../../planner/model/fleet.js";
import { standingOf } from "../../planner/model/guard.js";
import { listOf } from "../../planner/model/words.js";
import { nameOf, type PlacedApp } from "../../release/preflight/placed.js";
import { fault, type Finding, ok, warning } from "./finding.js";

export function* checkGuard({ plane, app, targetClusters }: PlacedApp): Generator<Finding> {
  // Preflight reports that.
  if (whyUnproven(plane, app.workload)) return;
  const policy = guardPolicyOf(plane, app.workload);
  const live = liveRevision(plane, app.workload);
  if (!policy || !live) {
    const fix = "The bot sets it once it runs, no rollout is open, and every cluster runs the revision in Karmada.";
    if (app.guard) yield warning("it has no guard yet, so a write reaches every cluster at once.", fix);
    return;
  }
  const guard = guardIn(policy);
  const repair = "Find who changed it. `rollout-bot unguard` removes it, and the bot then sets it anew.";
  const { overrideRules } = guardSpec(guard) as OverridePolicy["spec"];
  if (fingerprintOf(overrideRules) !== fingerprintOf(policy.spec.overrideRules ?? []))
    return yield fault(`its guard, ${policy.metadata.name}, is not as the bot wrote it.`, repair);
  const leaking = targetClusters.filter((target) => {
    const work = plane.workOf(app.workload, target.cluster.metadata.name);
    return work && work.dispatchedGeneration < FIRST_BOT_GENERATION && !hasRevision(work, guard.approved, target);
  });
  if (leaking.length > 0)
    return yield fault(
      `its guard does not hold in ${listOf(leaking.map(nameOf))}: Karmada has sent another revision there.`,
      "Look for an override that cannot apply or that sorts after the guard.",
    );
  const standing = standingOf(guard, live.fingerprint);
  yield ok(`its guard holds${standing === "approved" ? "" : `, and the revision in Karmada is ${standing}`}.`);
  if (!app.guard)
    yield warning(
      "`guard` is off, but its guard is still there.",
      "Roll out or revert what is held, or run `rollout-bot unguard`.",
    );
}
