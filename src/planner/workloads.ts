// Runs the parts of the planner that are about one workload, once for each.
import type { ActiveCluster, PlanContext } from "./context.js";
import type { Workload } from "./model/rollout.js";
import { targetFor } from "./model/targets.js";
import { viewOf, workloadsIn } from "./model/workloads.js";

/** For questions. With `only`, each has those clusters alone. */
export function workloadContexts(context: PlanContext, only?: string[]): PlanContext[] {
  return workloadsIn(context.rollout).map((workload, index) => contextOf(context, workload, index, only));
}

function contextOf(context: PlanContext, workload: Workload, index: number, only?: string[]): PlanContext {
  const { rollout, fleet } = context;
  const own = fleet.workloads?.[index];
  if (!own) return context;
  return { ...context, rollout: viewOf(rollout, workload, only), fleet: { ...own, confirmed: fleet.confirmed } };
}

/** For changes: beside what a view shares with the record, these few fields are carried back. */
export function forEachWorkload<T>(context: PlanContext, step: (own: PlanContext) => T, only?: string[]): T[] {
  const { status } = context.rollout;
  return workloadsIn(context.rollout).map((workload, index) => {
    const own = contextOf(context, workload, index, only);
    const result = step(own);
    const { lastGeneration, templateGeneration } = own.rollout.status;
    Object.assign(context, { wakeAt: own.wakeAt, urgent: own.urgent, confirm: own.confirm });
    status.lastGeneration = lastGeneration;
    (status.workloads?.[workload.name] ?? status).templateGeneration = templateGeneration;
    return result;
  });
}

/** Each workload that runs in an active cluster, with its own target there. */
export function activeWorkloads(member: ActiveCluster): (ActiveCluster & { workload?: string })[] {
  const { cluster, spec, status } = member;
  if (!cluster.workloads) return [member];
  return Object.entries(cluster.workloads).flatMap(([workload, own]) => {
    const there = status.workloads?.[workload];
    return there
      ? [{ workload, cluster: own, spec: { ...spec, target: targetFor(spec.target, own) }, status: there }]
      : [];
  });
}
