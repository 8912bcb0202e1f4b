import { abortFor } from "../actions/abort.js";
import { hold } from "../actions/pause.js";
import { undo } from "../actions/targets.js";
import { type ActiveCluster, activeClusters, clusterNames, decide, type PlanContext, tell } from "../context.js";
import { underFailover } from "../health/pod-failures.js";
import { resolveAmount } from "../model/amounts.js";
import type { FleetCluster } from "../model/fleet.js";
import { mandatoryGroupOf } from "../model/pace.js";
import { explain, type Reason } from "../model/reasons.js";
import { isPastAbort } from "../model/rollout.js";
import { groupOf } from "../model/rules.js";
import { isAllNew } from "../model/targets.js";
import { listOf } from "../model/words.js";

/** After this long, a fault is less likely the release's, and the old version may no longer be safe to return to. */
const FORGOTTEN_AFTER = 24 * 3_600_000;

export function handleFailure(context: PlanContext, member: ActiveCluster, cause: Reason): void {
  const { cluster, spec, status } = member;
  const { rollout, rules, fleet, now } = context;
  const { outcome, rollbackOf } = rollout.spec;
  if (spec.target.kind === "stable" || outcome || isPastAbort(rollout)) {
    // There is nothing further back to go to.
    const ways = spec.target.kind === "stable" || rollbackOf ? "Mend it" : "Roll back, mend it";
    const text = `${cluster.name} is stuck: ${explain(cause)}. ${ways}, or skip it to end without it.`;
    if (!status.alerted) tell(context, "alert", text);
    status.alerted = true;
    return;
  }
  if (status.failure) return;
  status.failure = { reason: cause, target: spec.target };
  const reason: Reason = (rollout.status.cause = { code: "ClusterFailed", clusters: [cluster.name], cause });
  const goOn = (how: string): void => decide(context, "alert", `${explain(reason)} ${how}`);

  // Undoing a rollback would return to the release that it escapes from, and a pause would keep others on that.
  if (rollbackOf) return goOn("The rollback goes on in its other clusters. Retry or skip this one.");
  if (now - rollout.status.activeAt >= FORGOTTEN_AFTER) {
    const active = activeClusters(context);
    const kept = active.filter((other) => isAllNew(other.spec.target, other.cluster, fleet.clusters));
    if (kept.length === 0) return abortFor(context, reason, "Rolling back.");
    undo(context, clusterNames(active.filter((other) => !kept.includes(other))));
    const rest = `${listOf(clusterNames(kept))} stay on the new version until someone decides`;
    return hold(context, reason, `The rollout has been idle for a day, so canaries are removed but ${rest}.`);
  }
  if (isTolerated(context, cluster)) {
    undo(context, [cluster.name]);
    return goOn("That is within maxFailures: it goes back to the old version and the rollout goes on.");
  }
  if (rules.onFailure === "rollback") return abortFor(context, reason, "Rolling back.");
  // Left as it is, Karmada would evict the whole workload from it.
  if (underFailover(member).length > 0) undo(context, [cluster.name]);
  hold(context, reason, "Paused: retry, skip it or abort.");
}

function isTolerated({ rollout: { spec, status }, rules, fleet }: PlanContext, cluster: FleetCluster): boolean {
  const { strategy } = rules;
  if (!strategy || mandatoryGroupOf(rules, cluster)) return false;
  const named = new Set([...Object.keys(spec.clusters), ...spec.queue.flatMap((step) => step.clusters)]);
  const peers = fleet.clusters.filter(
    (peer) =>
      named.has(peer.name) &&
      (strategy.type !== "ProgressivePerGroup" || groupOf(rules, peer) === groupOf(rules, cluster)),
  );
  const failures = peers.filter(({ name }) => status.clusters[name]?.failure).length;
  return failures <= resolveAmount(strategy.maxFailures, peers.length);
}
