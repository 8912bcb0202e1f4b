// Notices what others write to the workload in Karmada, and never writes over it.
import { abortFor, settle } from "../actions/abort.js";
import { stop } from "../actions/pause.js";
import { setTarget } from "../actions/targets.js";
import { activeClusters, clusterNames, confirmFleet, decide, type PlanContext } from "../context.js";
import { currentRelease, targetOf } from "../model/rollout.js";
import { isAllNew, PROMOTED } from "../model/targets.js";
import { listOf, namesIn } from "../model/words.js";

export function followTemplate(context: PlanContext): void {
  const { rollout, fleet } = context;
  const { spec, status } = rollout;
  const { template } = fleet;
  const release = currentRelease(rollout);
  const hasRelease = template?.fingerprint === release.fingerprint;
  if (spec.outcome) return status.phase === "settling" ? followLateChange(context, hasRelease) : undefined;
  if (template?.fingerprint === release.approved.fingerprint) {
    if (spec.paused?.drift) spec.paused = { reason: { code: "TemplateRestored" }, by: spec.paused.by };
    return;
  }
  if (spec.paused?.drift && template && !hasRelease) return void (spec.paused.drift = template.changes);
  if (!(hasRelease && status.phase === "committing") && !confirmFleet(context)) return;

  if (!template) return abortFor(context, { code: "WorkloadDeleted" }, "Removing what the rollout added.");
  if (hasRelease) return complete(context, template.generation);
  const hidden = activeClusters(context).filter((member) => (member.status.stable?.revision ?? 0) > 0);
  stop(context, { code: "TemplateChanged", clusters: clusterNames(hidden) });
  if (spec.paused) spec.paused.drift = template.changes;
}

/** The template has the last word on how a rollout ends. */
function followLateChange(context: PlanContext, hasRelease: boolean): void {
  const { template } = context.fleet;
  if (!template || hasRelease === (context.rollout.spec.outcome?.kind === "finalized") || !confirmFleet(context))
    return;
  // The override would hide the change, a revert above all, for as long as the release took to become healthy.
  if (!hasRelease) return abortFor(context, { code: "TemplateChangedLate" }, "Letting their change through.");
  const advice = "Once this has ended, `rollback` can.";
  decide(context, "alert", `The workload in Karmada has the release, so the abort cannot take it back. ${advice}`);
  settleOnRelease(context, template.generation);
}

function complete(context: PlanContext, generation: number): void {
  const { rollout, fleet, rules } = context;
  const { phase, awaitsGit, waiting, requested } = rollout.status;
  if (phase === "committing" || awaitsGit) {
    const news = fleet.guard ? "The guard has approved the release" : "The workload in Karmada has the release";
    decide(context, "decision", `${news}. Removing the bot's temporary objects.`);
  } else {
    const behind = fleet.clusters.filter((each) => !isAllNew(targetOf(rollout, each.name), each, fleet.clusters));
    const gates = [
      behind.length > 0 && `the health checks of ${listOf(namesIn(behind), 20)}`,
      // A freeze is waited for first, and hides the approval behind it.
      (waiting?.kind === "approval" || requested === String(rollout.spec.queue[0]?.id)) && "a pending approval",
      rules.freezes.length > 0 && "a freeze",
      "finalize",
    ].filter(Boolean);
    const text = "Someone else wrote the release to the workload in Karmada, so the rollout completes.";
    decide(context, "alert", `${text} Passed over: ${gates.join("; ")}.`);
  }
  settleOnRelease(context, generation);
}

function settleOnRelease(context: PlanContext, generation: number): void {
  const { rollout, fleet } = context;
  settle(context, { kind: "finalized", by: rollout.spec.finalizedBy });
  rollout.status.templateGeneration = generation;
  for (const { name } of fleet.clusters)
    if (targetOf(rollout, name).kind !== "promoted") setTarget(context, name, PROMOTED);
  for (const { status } of activeClusters(context)) status.failure = undefined;
}
