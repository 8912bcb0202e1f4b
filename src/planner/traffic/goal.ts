// What a target asks of a cluster whose requests a route divides.
import { resolveAmount } from "../model/amounts.js";
import type { ClusterStatus } from "../model/cluster-status.js";
import type { Rollout } from "../model/rollout.js";
import type { Target } from "../model/targets.js";
import { NO_SHARE, type Route, type Share, type Traffic } from "../model/traffic.js";
import { statusesIn } from "../model/workloads.js";

/** For one workload's view of a rollout: the route, if its requests go to that workload. */
export function routeOf({ spec: { route }, workload }: Rollout): Route | undefined {
  return route?.workload === workload.name ? route : undefined;
}

export function shareAt(target: Target): Share {
  if (target.kind === "canary") return target.share ?? NO_SHARE;
  return { weight: target.kind === "wave" ? target.percent : target.kind === "promoted" ? 100 : 0 };
}

/** No canary pod gets more requests than a stable one had. */
export function podsToCarry({ weight }: Share, size: number): number {
  return resolveAmount(`${weight}%`, size);
}

export function canaryPodsAt(target: Target, size: number): number {
  if (target.kind === "stable") return 0;
  const asked = target.kind === "canary" ? (target.full ? size : target.replicas) : 0;
  return Math.max(1, asked, podsToCarry(shareAt(target), size));
}

/** Of the one workload in a cluster that has any. */
export function trafficIn(status: ClusterStatus): Traffic | undefined {
  return statusesIn(status).find(({ traffic }) => traffic)?.traffic;
}
