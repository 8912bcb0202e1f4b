// Takes a rollout whose outcome is fixed to its close. Each phase is seen in the members before the next begins.
import { type ActiveCluster, activeClusters, confirmFleet, decide, type PlanContext, waitUntil } from "../context.js";
import { FIRST_BOT_GENERATION, type FleetCluster } from "../model/fleet.js";
import { notReversed } from "../model/jobs.js";
import { currentRelease, isSkipped, type Rollout, sequenceOf } from "../model/rollout.js";
import type { Waiting } from "../model/status.js";
import { count, listOf, namesIn, sentences } from "../model/words.js";
import { templateWrites } from "../output/template.js";
import { isRidOfCanary } from "../replicas/desired.js";
import { activeWorkloads, workloadContexts } from "../workloads.js";
import { podsGate, troubleGate } from "./gates/health.js";

const CLEANING: Waiting = { kind: "cleanup", code: "CleaningUp" };
/** After this long without a member's last word, Skip is offered. */
const PATIENCE = 10_000;
/** A cluster that left may be back already, with its old override, before the watches say so. */
const TIME_TO_RETURN = 5000;

export function endRollout(context: PlanContext): void {
  const { spec, status } = context.rollout;
  if (spec.outcome)
    status.waiting = settleClusters(context) ?? restoreGeneration(context) ?? removeObjects(context) ?? close(context);
}

function heardClusters(context: PlanContext): ActiveCluster[] {
  return activeClusters(context).filter(({ spec }) => spec.skipped === undefined);
}

function waitForClusters(context: PlanContext, names: string[], notBefore = 0): Waiting {
  const since = Math.max(notBefore, ...heardClusters(context).map(({ status }) => status.healthyAt ?? 0));
  return { ...CLEANING, stuck: waitUntil(context, since + PATIENCE) ? [...new Set(names)] : undefined };
}

function settleClusters(context: PlanContext): Waiting | undefined {
  const { rollout } = context;
  if (rollout.status.phase !== "settling") return undefined;
  const [members, heard] = [activeClusters(context).flatMap(activeWorkloads), heardClusters(context)];
  const waiting = troubleGate(heard) ?? podsGate(heard);
  if (waiting) return waiting;

  // A policy deleted before Karmada has acted on it can leave its effect behind.
  const isDispatched = ({ cluster, status: { stable } }: ActiveCluster): boolean =>
    !stable || cluster.stable?.dispatchedGeneration === stable.generation;
  if (!members.every((member) => isDispatched(member) && isRidOfCanary(rollout, member.status))) return CLEANING;
  rollout.status.phase = "releasing";
  // The policy's next content is written first.
  return members.some(({ status }) => status.stable) ? CLEANING : undefined;
}

function restoreGeneration(context: PlanContext): Waiting | undefined {
  const { rollout } = context;
  if (rollout.status.phase !== "releasing") return undefined;
  const workloads = workloadContexts(context);
  const lagging = workloads.flatMap((own) =>
    own.fleet.clusters.filter((cluster) => !followsTemplate(own.rollout, cluster)),
  );
  if (lagging.length > 0) return waitForClusters(context, namesIn(lagging));
  if (!waitUntil(context, (rollout.status.leftAt ?? 0) + TIME_TO_RETURN)) return CLEANING;
  const isUnwritten = (own: PlanContext): boolean =>
    (own.fleet.objects.stableOverride ?? 0) !== sequenceOf(own.rollout, "stableOverride") &&
    activeClusters(own).some(({ status }) => status.stable);
  if (workloads.some(isUnwritten)) return CLEANING;
  rollout.status.phase = "removing";
  return undefined;
}

function followsTemplate(rollout: Rollout, { name, stable }: FleetCluster): boolean {
  const generation = stable?.dispatchedGeneration ?? 0;
  // A cluster that left and came back may have been given its old override again.
  if (!rollout.status.clusters[name]?.stable) return isSkipped(rollout, name) || generation < FIRST_BOT_GENERATION;
  if (!stable || generation >= FIRST_BOT_GENERATION || generation < (rollout.status.templateGeneration ?? 0))
    return false;
  return isSkipped(rollout, name) || stable.observedGeneration === generation;
}

function removeObjects(context: PlanContext): Waiting | undefined {
  const { rollout, fleet } = context;
  // The scheduler may have put the canary workload in a cluster that never became active.
  const workloads = workloadContexts(context);
  const withCanary = workloads.flatMap(({ fleet: { clusters, canaries } }) =>
    namesIn(clusters).filter((name) => canaries[name] && !isSkipped(rollout, name)),
  );
  if (withCanary.length > 0) return waitForClusters(context, withCanary, rollout.status.lastDecision.at);
  const withJobs = fleet.clusters.filter(
    ({ name, ready }) =>
      !isSkipped(rollout, name) &&
      rollout.status.jobs?.some(({ cluster, state }) => cluster === name && (state === "stopped" || !ready)),
  );
  if (fleet.checkObjects && withJobs.length > 0)
    return waitForClusters(context, namesIn(withJobs), rollout.status.lastDecision.at);
  const hasObjects = (own: PlanContext): unknown =>
    templateWrites(context, own).length > 0 || own.fleet.canaryBinding || Object.keys(own.fleet.objects).length > 0;
  const remains = fleet.checkObjects || workloads.some(hasObjects);
  return remains || !confirmFleet(context) ? CLEANING : undefined;
}

function close(context: PlanContext): undefined {
  const { rollout, fleet } = context;
  Object.assign(rollout.status, { phase: "closed", closedAt: context.now });
  const skipped = namesIn(fleet.clusters).filter((name) => isSkipped(rollout, name));
  const evicting = namesIn((fleet.evictions ?? []).filter(({ frozen }) => frozen));
  const exceptions = [
    skipped.length > 0 &&
      `${listOf(skipped, 20)} was skipped and is unverified: once Karmada reaches it, it gets the same version as the others and loses any canary pods.`,
    evicting.length > 0 &&
      `${listOf(evicting, 20)} is not ${rollout.spec.outcome?.kind === "aborted" ? "undone" : "verified"}: ${evictionNote(context)}.`,
  ].filter(Boolean);
  const result = resultOf(context, exceptions.length > 0 ? " elsewhere" : "");
  const isUndone = rollout.spec.outcome?.kind === "aborted" || rollout.spec.rollbackOf;
  const rest = exceptions.join(" ") || "The bot's temporary objects are removed.";
  decide(context, "ending", sentences(result, isUndone && notReversed(rollout), rest));
}

function resultOf(context: PlanContext, where: string): string {
  const { outcome, rollbackOf } = context.rollout.spec;
  const release = currentRelease(context.rollout);
  const fingerprint = context.fleet.template?.fingerprint;
  const isFinalized = outcome?.kind === "finalized";
  const word = isFinalized ? (rollbackOf ? "Rolled back" : "Finalized") : "Aborted";
  if (!fingerprint) return `${word}: the workload is gone.`;
  if (isFinalized && fingerprint === release.fingerprint)
    return `${word}: the ${rollbackOf ? "earlier " : ""}release is ${context.fleet.guard ? "approved" : "saved in Karmada"} and runs in ${count(heardClusters(context).length, "cluster")}.`;
  if (!isFinalized && fingerprint === release.approved.fingerprint)
    return `${word}: ${rollbackOf ? "the rollback is cancelled, and the release" : "the old version"} is back${where}.`;
  if (fingerprint === release.fingerprint) return `${word} too late: the workload in Karmada has the release.`;
  return `${word}: the clusters run what someone else has written to Karmada.`;
}

function evictionNote(context: PlanContext): string {
  const evicted = workloadContexts(context).find(({ fleet }) => fleet.evictions?.some(({ frozen }) => frozen));
  const { workload } = (evicted ?? context).rollout;
  const binding = `resourcebinding/${workload.name}-${workload.kind.replace(/^Advanced/, "").toLowerCase()}`;
  const patch = `kubectl -n ${workload.namespace} patch ${binding} --type merge -p '{"spec":{"gracefulEvictionTasks":null}}'`;
  return `Karmada is evicting the app there and sends it no change, so the release's pods stay until that is over. To remove the app there now, run \`${patch}\``;
}
