// A wave with nothing to soak and nothing to check takes its next percentage as soon as the new pods of the last are
// ready, without waiting for old pods to go. That brings the release to no further cluster, and a probe comes first.
import type { ActiveCluster, PlanContext } from "../../context.js";
import { soakBefore } from "../../model/pace.js";
import { targetOf } from "../../model/rollout.js";
import type { Step } from "../../model/spec.js";

export function isReadyFor({ rollout, rules }: PlanContext, step: Step | undefined, member: ActiveCluster): boolean {
  const { cluster, spec, status } = member;
  return (
    status.newPodsReadyAt !== undefined &&
    step?.to.kind === "wave" &&
    step.unasked === true &&
    step.id !== spec.step &&
    status.healthyAt === undefined &&
    // Pods that have been in trouble are given the whole step.
    (status.terminalSince ?? status.restarts?.at ?? status.lostPod) === undefined &&
    // Without the proxy, only a status that has caught up shows that the member is alive.
    status.probe?.reach !== "denied" &&
    rules.checkInterval === undefined &&
    soakBefore(rollout, rules, step, spec) === 0 &&
    step.clusters.includes(cluster.name) &&
    step.clusters.every((name) => targetOf(rollout, name).kind === "wave")
  );
}
