// Notices what others write to the route or its Service in Karmada.
import { stop } from "../actions/pause.js";
import { activeClusters, type PlanContext } from "../context.js";
import { hasRequests } from "../model/traffic.js";
import { forEachWorkload } from "../workloads.js";
import { overrideAfter, sentShare } from "./overrides.js";

/** Their edit takes effect with the weights as they stand, and a person decides whether the rollout goes on. */
export function followRoute(context: PlanContext): void {
  const { spec, status } = context.rollout;
  if (!spec.route) return;
  const wasEdited = forEachWorkload(context, takeEdits).includes(true);
  if (wasEdited && status.phase === "open" && !spec.paused && !spec.rollbackOf)
    stop(context, { code: "RouteChanged", name: `${spec.route.kind} \`${spec.route.name}\`` });
}

function takeEdits(context: PlanContext): boolean {
  let wasEdited = false;
  for (const { cluster, spec, status } of activeClusters(context)) {
    const { traffic } = status;
    const source = cluster.traffic?.source;
    if (!traffic || !source || source === (traffic.source ??= source)) continue;
    traffic.source = source;
    wasEdited ||= spec.target.kind !== "stable";
    const share = sentShare(traffic);
    if (hasRequests(share)) traffic.route = { ...overrideAfter(context, traffic.route), share };
  }
  return wasEdited;
}
