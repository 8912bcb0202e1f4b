// Notices what others write to the workload in Karmada, and never writes over it.
import { abortFor, settle } from "../actions/abort.js";
import { stop } from "../actions/pause.js";
import { setTarget } from "../actions/targets.js";
import { activeClusters, clusterNames, confirmFleet, decide, type PlanContext } from "../context.js";
import { currentRelease, targetOf } from "../model/rollout.js";
import { isAllNew, PROMOTED } from "../model/targets.js";
import { listOf, namesIn } from "../model/words.js";
import { statusesIn } from "../model/workloads.js";
import { forEachWorkload, workloadContexts } from "../workloads.js";

export function followTemplate(context: PlanContext): void {
  const { rollout, fleet } = context;
  const { spec, status } = rollout;
  const { template } = fleet;
  const release = currentRelease(rollout);
  const hasRelease = template?.fingerprint === release.fingerprint;
  if (spec.outcome) return status.phase === "settling" ? followLateChange(context, hasRelease) : undefined;
  if (status.phase === "committing") status.written = writtenIn(context);
  if (template?.fingerprint === release.approved.fingerprint || (!hasRelease && isBeingWritten(context))) {
    if (spec.paused?.drift) spec.paused = { reason: { code: "TemplateRestored" }, by: spec.paused.by };
    return;
  }
  if (spec.paused?.drift && template && !hasRelease) return void (spec.paused.drift = template.changes);
  if (!(hasRelease && status.phase === "committing") && !confirmFleet(context)) return;

  if (!template) return abortFor(context, { code: "WorkloadDeleted" }, "Removing what the rollout added.");
  if (hasRelease) return complete(context);
  const hidden = activeClusters(context).filter(({ status }) =>
    statusesIn(status).some(({ stable }) => stable?.revision),
  );
  stop(context, { code: "TemplateChanged", clusters: clusterNames(hidden) });
  if (spec.paused) spec.paused.drift = template.changes;
}

/** Those of several workloads that the release changes, and whose template has it. */
function writtenIn(context: PlanContext): string[] | undefined {
  const written = workloadContexts(context, []).filter(({ rollout, fleet }) => {
    const { fingerprint, approved } = currentRelease(rollout);
    return fleet.template?.fingerprint === fingerprint && fingerprint !== approved.fingerprint;
  });
  return context.rollout.workloads && written.length > 0
    ? written.map(({ rollout }) => rollout.workload.name)
    : undefined;
}

/** The bot and Git write several workloads one by one, and half of that is nobody else's edit. */
function isBeingWritten(context: PlanContext): boolean {
  const { awaitsGit, written } = context.rollout.status;
  return workloadContexts(context, []).every(({ rollout, fleet: { template } }) => {
    const { fingerprint, approved } = currentRelease(rollout);
    const mayHaveRelease = awaitsGit || written?.includes(rollout.workload.name);
    return template?.fingerprint === approved.fingerprint || (mayHaveRelease && template?.fingerprint === fingerprint);
  });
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
  settleOnRelease(context);
}

function complete(context: PlanContext): void {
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
  settleOnRelease(context);
}

function settleOnRelease(context: PlanContext): void {
  const { rollout, fleet } = context;
  settle(context, { kind: "finalized", by: rollout.spec.finalizedBy });
  rollout.status.written = undefined;
  forEachWorkload(context, (own) => (own.rollout.status.templateGeneration = own.fleet.template?.generation));
  for (const { name } of fleet.clusters)
    if (targetOf(rollout, name).kind !== "promoted") setTarget(context, name, PROMOTED);
  for (const { status } of activeClusters(context)) status.failure = undefined;
}
