// Notices when the bot's own objects are removed or its writes refused.
import { stop } from "../actions/pause.js";
import { confirmFleet, type PlanContext, tell } from "../context.js";
import { explain, type Reason } from "../model/reasons.js";
import type { BotObject } from "../model/status.js";
import { NO_SHARE } from "../model/traffic.js";
import { OBJECT_TITLES } from "../output/objects.js";
import { leaveRevision } from "../replicas/desired.js";
import { objectsOf } from "../traffic/objects.js";
import { sendShare } from "../traffic/overrides.js";
import { forEachWorkload } from "../workloads.js";

export function followObjects(context: PlanContext): void {
  const { spec, workloads } = context.rollout;
  const removed = forEachWorkload(context, (own) =>
    forgetMissing(own).map((key) => `${OBJECT_TITLES[key]}${workloads ? ` (${own.rollout.workload.name})` : ""}`),
  ).flat();
  if (removed.length > 0 && !spec.outcome && !spec.paused?.drift)
    stop(context, { code: "ObjectsRemoved", text: removed.join(" and ") });
}

function forgetMissing(context: PlanContext): BotObject[] {
  const { rollout, fleet } = context;
  const { objects } = rollout.status;
  const missing = objectsOf(rollout).filter((key) => objects[key]?.exists && fleet.objects[key] === undefined);
  if (missing.length === 0 || !confirmFleet(context)) return [];
  for (const key of missing) delete objects[key]?.exists;
  for (const [name, { stable, canary, traffic }] of Object.entries(rollout.status.clusters)) {
    // Whichever is gone, the canary cannot be counted on, and a route that was taken back must stay so.
    if (traffic) sendShare(context, traffic, NO_SHARE);
    // Without its policy the stable workload is on its way back. A fresh generation proves that it got there.
    if (stable && missing.includes("stableOverride")) {
      const replicas = fleet.clusters.find((cluster) => cluster.name === name)?.size ?? 0;
      leaveRevision(stable);
      if (stable.revision > 0) stable.rollingFrom = stable.revision;
      Object.assign(stable, { revision: 0, pinned: false, replicas, limits: undefined, partition: undefined });
      stable.generation = ++rollout.status.lastGeneration;
      stable.maxReplicas = Math.max(stable.maxReplicas, replicas);
    }
    if (canary && (missing.includes("canary") || missing.includes("canaryOverride")))
      Object.assign(canary, { leaving: true, replicas: 0, minAvailable: 0 });
  }
  return missing;
}

export function followRejection(context: PlanContext): void {
  const { spec, status } = context.rollout;
  const { rejection } = context.fleet;
  if (!rejection) return;
  const reason: Reason = { code: "WriteRefused", text: rejection };
  if (!spec.outcome && !spec.paused) stop(context, reason);
  else if (status.rejection !== rejection) tell(context, "alert", `${explain(reason)} The bot keeps trying.`);
  status.rejection = rejection;
}
