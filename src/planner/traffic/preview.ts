// What a step would make of a cluster behind a route.
import type { StepRequest } from "../actions/targets.js";
import { FIRST_BOT_GENERATION, type FleetCluster } from "../model/fleet.js";
import { type Rollout, targetOf } from "../model/rollout.js";
import { isRouted, type Target } from "../model/targets.js";
import type { Traffic } from "../model/traffic.js";
import { workloadIn } from "../model/workloads.js";
import { canaryPodsAt, shareAt, trafficIn } from "./goal.js";

/** The workload that the route sends to in this cluster, if the release changes it. */
export function behindRoute({ spec: { route } }: Rollout, cluster: FleetCluster): FleetCluster | undefined {
  const own = route && workloadIn(cluster, route.workload);
  return own?.takes ? undefined : own;
}

/** Once a route has divided a cluster, promotion there is a change of weight too. `before` are the steps until then. */
export function isDivided(rollout: Rollout, name: string, before: StepRequest[], target: Target): boolean {
  const status = rollout.status.clusters[name];
  const wasDivided =
    (status && trafficIn(status)) ?? before.some(({ to, clusters }) => isRouted(to) && clusters.includes(name));
  return isRouted(target) || (target.kind === "promoted" && Boolean(wasDivided));
}

/** A canary that takes requests never shrinks. */
export function canaryPodsAfter(
  rollout: Rollout,
  { name, size }: FleetCluster,
  before: StepRequest[],
  target: Target,
): number {
  const earlier = before.filter(({ to, clusters }) => isRouted(to) && clusters.includes(name)).map(({ to }) => to);
  return Math.max(...[targetOf(rollout, name), ...earlier, target].map((each) => canaryPodsAt(each, size)));
}

/** The hash is known only in the member. */
export function trafficAt(target: Target, size: number): Traffic {
  const [sent, share] = [{ generation: FIRST_BOT_GENERATION, sentAt: 0 }, shareAt(target)];
  return {
    size,
    followed: share,
    service: { ...sent, hash: "HASH-OF-THE-STABLE-PODS" },
    route: { ...sent, share },
  };
}
