// What the card shows, kept in the record so that it can be drawn without asking Karmada.
import { type ActiveCluster, activeClusters, type PlanContext } from "../context.js";
import { isHealthy, isSuspended, isUnproven } from "../health/assess.js";
import { failingCheck, inconclusiveCheck } from "../health/checks.js";
import { ageOf, observedRevision, podsIn } from "../health/running.js";
import type { FleetCluster } from "../model/fleet.js";
import { inGroupOrder } from "../model/pace.js";
import { message, type Reason } from "../model/reasons.js";
import { type Rollout, targetOf } from "../model/rollout.js";
import { groupOf } from "../model/rules.js";
import type { ClusterCondition, ClusterSummary, WorkloadStatus } from "../model/status.js";
import { STABLE } from "../model/targets.js";
import { isSameShare } from "../model/traffic.js";
import { isInvolved, placedIn, workloadIn } from "../model/workloads.js";
import { shareAt, trafficIn } from "../traffic/goal.js";
import { workloadContexts } from "../workloads.js";

const NO_PODS = { oldPods: 0, newReady: 0, newStarting: 0 };

type Counts = typeof NO_PODS & { oldUnready: number; replacedPods: number };

export function summarize(context: PlanContext): void {
  const { rollout, fleet, rules } = context;
  const workloads = workloadContexts(context).filter((own) => isInvolved(rollout, own.rollout.workload));
  const podsOfAll = (cluster: FleetCluster): Counts =>
    total(
      workloads.flatMap((own) => {
        const there = workloadIn(cluster, own.rollout.workload.name);
        return there && there.takes !== "nothing" ? [podsOf(own, there)] : [];
      }),
    );
  const members = new Map(activeClusters(context).map((member) => [member.cluster, member]));
  const placed = inGroupOrder(rules, fleet.clusters).map((cluster): ClusterSummary => {
    const { name, size, ready } = cluster;
    const relapse = rollout.status.degraded?.causes[name];
    const [condition, note] = relapse ? (["failed", relapse] as const) : conditionOf(members.get(cluster), ready);
    const group = groupOf(rules, cluster)?.name;
    const autoscaled = placedIn(cluster).some((own) => own.autoscaled && own.takes !== "nothing") || undefined;
    return {
      name,
      group,
      target: targetOf(rollout, name),
      condition,
      size,
      autoscaled,
      ...podsOfAll(cluster),
      ...sharesIn(rollout, name),
      note,
    };
  });
  const evicting = (fleet.evictions ?? [])
    .filter(({ frozen }) => frozen)
    .map(({ name }): ClusterSummary => ({ name, target: STABLE, condition: "evicting", size: 0, ...NO_PODS }));
  rollout.status.summary = [...placed, ...evicting];
  for (const own of workloads) {
    const status = rollout.status.workloads?.[own.rollout.workload.name];
    if (status) status.totals = totalsOf(own);
  }
}

/** Once it is finalized, requests go to the release whichever way they take. */
function sharesIn(rollout: Rollout, name: string): Pick<ClusterSummary, "share" | "nextShare"> {
  const status = rollout.status.clusters[name];
  const share = status && trafficIn(status)?.followed;
  if (!share || rollout.spec.outcome?.kind === "finalized" || rollout.spec.rollbackOf) return {};
  const next = shareAt(targetOf(rollout, name));
  return isSameShare(share, next) ? { share } : { share, nextShare: next };
}

function totalsOf(own: PlanContext): WorkloadStatus["totals"] {
  const { rollout, fleet } = own;
  const { oldPods, replacedPods, newReady, newStarting } = total(fleet.clusters.map((cluster) => podsOf(own, cluster)));
  const isUpdated = ({ name, stable }: FleetCluster): boolean => {
    const desired = rollout.status.clusters[name]?.stable;
    if (!desired || !stable) return false;
    return (
      observedRevision(rollout, desired, stable) === rollout.spec.releases.length && stable.updated >= stable.replicas
    );
  };
  const updated = fleet.clusters.filter(isUpdated).length;
  return { oldPods: oldPods + replacedPods, newReady, newStarting, clusters: fleet.clusters.length, updated };
}

function total(all: Counts[]): Counts {
  const of = (key: keyof Counts): number => all.reduce((pods, each) => pods + each[key], 0);
  return {
    oldPods: of("oldPods"),
    newReady: of("newReady"),
    newStarting: of("newStarting"),
    oldUnready: of("oldUnready"),
    replacedPods: of("replacedPods"),
  };
}

function conditionOf(member: ActiveCluster | undefined, ready: boolean): [ClusterCondition, Reason?] {
  if (!member) return [ready ? "idle" : "unreachable"];
  const { skipped, target } = member.spec;
  const { unreachableSince, failure, probe } = member.status;
  if (skipped !== undefined) return ["skipped", message(skipped)];
  if (unreachableSince !== undefined) return ["unreachable"];
  if (failure) return ["failed", failure.reason];
  if (isSuspended(member)) return ["held", { code: "DispatchSuspended" }];
  if (isUnproven(member)) return ["held", { code: "Unproven" }];
  const unsure = inconclusiveCheck(member);
  if (unsure) return ["held", { code: "CheckInconclusive", name: unsure.name, text: unsure.detail }];
  const failing = failingCheck(member);
  if (failing) return ["held", { code: "CheckFailed", name: failing.name, text: failing.detail }];
  const text = trafficIn(member.status)?.problem;
  if (text) return [target.kind === "stable" ? "undoing" : "moving", { code: "RouteNotReady", text }];
  if (target.kind === "stable") return isHealthy(member) ? ["idle"] : ["undoing", message(probe?.problem?.text)];
  return isHealthy(member) ? ["healthy"] : ["moving", message(probe?.problem?.text ?? probe?.restarts?.text)];
}

function podsOf({ rollout, fleet }: PlanContext, cluster: FleetCluster): Counts {
  const counts = total([]);
  for (const { fingerprint, ready, unready } of podsIn(
    rollout,
    cluster,
    fleet.canaries[cluster.name],
    fleet.template,
  )) {
    const age = ageOf(rollout, fingerprint);
    if (age === "new") Object.assign(counts, { newReady: ready, newStarting: unready });
    else counts[age === "old" ? "oldPods" : "replacedPods"] += ready + unready;
    if (age === "old") counts.oldUnready += unready;
  }
  return counts;
}
