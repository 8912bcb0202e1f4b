// Works through the queue of steps, and notes what the rollout then waits for.
import { type ActiveCluster, activeClusters, clusterNames, type PlanContext, tell } from "../context.js";
import { restartClock } from "../health/assess.js";
import type { FleetCluster } from "../model/fleet.js";
import { inGroupOrder } from "../model/pace.js";
import type { Reason } from "../model/reasons.js";
import { failedClusters, isSkipped, sequenceOf, targetOf } from "../model/rollout.js";
import type { Step } from "../model/spec.js";
import type { Waiting } from "../model/status.js";
import { isAllNew, isBehind, isFurther, isRouted, newPods } from "../model/targets.js";
import { changeWords, listOf, namesIn } from "../model/words.js";
import { placementOf } from "../output/objects.js";
import { workloadContexts } from "../workloads.js";
import { admit, STARTING } from "./admit.js";
import { approvalGate } from "./gates/approval.js";
import { freezeGate } from "./gates/freeze.js";
import { gatingClusters, podsGate, successGate, troubleGate } from "./gates/health.js";
import { jobGate, warnOfSkippedJobs } from "./gates/jobs.js";
import { probeAhead, verifyAlive } from "./gates/liveness.js";
import { isReadyFor } from "./gates/overlap.js";

export function advanceQueue(context: PlanContext): void {
  const { spec, status } = context.rollout;
  if (spec.outcome) return;
  // An emergency of format 1 names no freezes, so it passes those that are in force when it is first planned.
  for (const { passes } of spec.queue) if (passes) passes.freezes ??= context.rules.freezes.map(({ id }) => id);
  // A hotfix is the one step that a pause does not hold back.
  const mayStep = status.phase === "open" && (!spec.paused || spec.queue[0]?.kind === "replace");
  for (let step = spec.queue[0]; step && mayStep; step = spec.queue[0]) {
    if (step.notBefore && context.now < step.notBefore)
      return void (status.waiting = { kind: "schedule", code: "Scheduled", until: step.notBefore });
    for (const [name, value] of Object.entries(step.options ?? {}))
      Object.assign(spec.options, value !== undefined && { [name]: value });
    step.options = undefined;
    const waiting = step.kind === "replace" ? replaceRelease(context, step) : takeStep(context, step);
    if (waiting) return void (status.waiting = waiting);
    spec.queue.shift();
  }
  status.waiting = waitingAtRest(context);
}

function waitingAtRest(context: PlanContext): Waiting {
  const { spec, status } = context.rollout;
  if (status.phase === "committing") return { kind: "cleanup", code: "WritingTemplate" };
  const gating = gatingClusters(context);
  const trouble = troubleGate(gating);
  if (spec.paused) return { kind: "person", ...spec.paused.reason, stuck: trouble?.stuck };
  if (trouble) return trouble;
  if (status.awaitsGit) return { kind: "git", code: "WaitingForGit" };
  const clusters = failedClusters(context.rollout);
  if (gating.length === 0) return { kind: "person", code: "NoClusterRunsRelease", clusters, stuck: clusters };
  const unhealthy = podsGate(gating);
  if (!unhealthy) probeAhead(context, gating);
  return unhealthy ?? freezeGate(context) ?? { kind: "click", code: "Healthy", clusters };
}

function takeStep(context: PlanContext, step: Step): Waiting | undefined {
  const { rollout, fleet, rules } = context;
  if (step.pick !== undefined && !takePick(context, step)) return { kind: "pods", code: "SchedulerPicking" };
  // A cluster that joins in the meantime gets its turn before the template would bring it the release unwatched.
  if (step.kind === "finalize") step.clusters = namesIn(fleet.clusters);
  const named = new Set(step.clusters);
  // The cluster that goes first has to be one that runs the release.
  const sitsOut = (cluster: FleetCluster): number =>
    Number(isSkipped(rollout, cluster.name) || newPods(step.to, cluster, fleet.clusters) === 0);
  const clusters = inGroupOrder(rules, fleet.clusters)
    .filter(({ name }) => named.has(name))
    .toSorted((a, b) => sitsOut(a) - sitsOut(b));
  const pending = clusters.filter((cluster) => isPending(context, step, cluster));
  const gating = gatingClusters(context);

  const trouble = troubleGate(gating);
  if (trouble) return trouble;
  if (pending.length > 0) return admit(context, step, clusters, pending, gating);
  if (step.kind === "finalize") return finalize(context, step, gating);
  return podsGate(gating.filter((member) => !isReadyFor(context, rollout.spec.queue[1], member)));
}

function isPending({ rollout, fleet }: PlanContext, step: Step, cluster: FleetCluster): boolean {
  const target = targetOf(rollout, cluster.name);
  if (isSkipped(rollout, cluster.name) || rollout.status.clusters[cluster.name]?.failure) return false;
  if (step.kind === "finalize") return !isAllNew(target, cluster, fleet.clusters);
  // A higher percentage of the fleet can come to fewer pods here than a lower one of the cluster.
  const isAhead = target.kind === "wave" && !isRouted(step.to) && isFurther(target, step.to, cluster, fleet.clusters);
  return isBehind(target, step.to) && !isAhead;
}

function takePick(context: PlanContext, step: Step): boolean {
  const { rollout, fleet } =
    workloadContexts(context).find((own) => placementOf(own.rollout).pick !== undefined) ?? context;
  const picked = fleet.canaryBinding?.clusters.filter((name) => step.clusters.includes(name)) ?? [];
  const isCurrent = !fleet.claimedByOtherPolicy && fleet.objects.placement === sequenceOf(rollout, "placement");
  if (!fleet.canaryBinding?.scheduled || !isCurrent || picked.length !== step.pick) return false;
  // Steps that --wait queued behind it stay within what was picked.
  for (const other of rollout.spec.queue.filter(({ pick, askedAt }) => pick !== undefined && askedAt === step.askedAt))
    Object.assign(other, { clusters: picked, pick: undefined });
  tell(context, "decision", `Karmada's scheduler picked ${listOf(picked)}.`);
  return true;
}

function approvalsGate(context: PlanContext, step: Step, why: Reason, clusters: FleetCluster[]): Waiting | undefined {
  return clusters.map((cluster) => approvalGate(context, step, why, cluster)).find(Boolean);
}

function finalize(context: PlanContext, step: Step, gating: ActiveCluster[]): Waiting | undefined {
  const { rollout, fleet } = context;
  const stuck = failedClusters(rollout);
  if (stuck.length > 0) return { kind: "person", code: "FinalizeBlocked", clusters: stuck, stuck };
  if (gating.length === 0) return { kind: "person", code: "NothingToFinalize" };
  // Skipped clusters get the release from the template too, so their approvals count here.
  const waiting =
    successGate(context, step, gating) ??
    freezeGate(context, step) ??
    approvalsGate(context, step, { code: "ToFinalize" }, fleet.clusters) ??
    verifyAlive(context, step, gating);
  if (waiting) return waiting;

  warnOfSkippedJobs(context);
  rollout.spec.finalizedBy = step.by;
  if (fleet.gitops) {
    rollout.status.awaitsGit = true;
    const advice =
      "Git owns the workload in Karmada: commit the change on the card, and the rollout completes by itself";
    tell(context, "alert", `Every cluster runs the release. ${advice}.`);
  } else {
    rollout.status.phase = "committing";
    const next = fleet.guard ? "It becomes the approved revision" : "Writing it to the workload in Karmada";
    tell(context, "decision", `Every cluster runs the release and is healthy. ${next}.`);
  }
  return undefined;
}

/** A hotfix does not wait for the health of what it replaces, but it passes every other gate. */
function replaceRelease(context: PlanContext, step: Step): Waiting | undefined {
  const { spec, status } = context.rollout;
  const running = activeClusters(context).filter((member) => member.spec.target.kind !== "stable");
  const clusters = running.map(({ cluster }) => cluster);
  const why: Reason = { code: "ToReplace", text: changeWords(step.release?.changes ?? []) };
  const waiting = freezeGate(context, step) ?? approvalsGate(context, step, why, clusters);
  if (waiting || !step.release) return waiting;
  const heard = clusters.filter(({ name }) => !isSkipped(context.rollout, name));
  const jobs = jobGate(
    context,
    step.release,
    heard.toSorted((a, b) => Number(b.ready) - Number(a.ready)),
  );
  if (jobs) return jobs;

  spec.releases.push(step.release);
  // It answers the failure or the change that the bot paused for, but not a person's pause.
  const { by, reason, drift } = spec.paused ?? {};
  spec.paused = by
    ? { by, reason: (!drift && reason) || { code: "PausedOnRequest" }, allowsReplacement: true }
    : undefined;
  status.awaitsGit = undefined;
  for (const each of Object.values(status.clusters))
    each.failure = each.checks = each.restarts = each.deliveredAt = undefined;
  for (const member of running) restartClock(member.status, context.now);
  const where = running.length > 0 ? `, and its pods in ${listOf(clusterNames(running))} go to the new one` : "";
  tell(context, "decision", `The release is replaced${where}.`);
  // The fleet was observed for the release before; the next plan goes on.
  spec.queue.shift();
  return STARTING;
}
