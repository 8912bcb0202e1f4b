// What a command would do, without doing it.
import { FIRST_TOKEN, type FleetCluster } from "./fleet.js";
import { approvalGroupsOf, stepNeedsApproval } from "./gates.js";
import type { MoveRequest } from "./intents.js";
import type { Order, Rollout, Stage } from "./model.js";
import { noOrder } from "./orders.js";
import { batchesOf, deadlineOf, inGroupOrder, soakOf } from "./pace.js";
import { partitionFor } from "./partition.js";
import { freezeFor, type Rules } from "./rules.js";
import { isAllNew, newPods, stageOf } from "./stages.js";
import { count, duration, listOf } from "./words.js";

export interface PreviewStep {
  /** Missing for a replacement, which leaves each cluster at its stage. */
  to?: Stage;
  gates: string[];
  batches: { concurrency: number; clusters: { name: string; oldPods: number; newPods: number }[] }[];
}

/** `queued` of the moves start without a click. */
export function previewSteps(
  rollout: Rollout,
  moves: MoveRequest[],
  queued: number,
  fleet: FleetCluster[],
  rules: Rules,
): PreviewStep[] {
  const entered = new Set<string>();
  return moves.map((move, index) => {
    const clusters = inGroupOrder(rules, fleet).filter(({ name }) => move.clusters.includes(name));
    const replaces = move.kind === "replace";
    const batches = replaces ? [{ clusters, concurrency: clusters.length }] : batchesOf(rules, move.kind, clusters);
    const soak = duration(soakOf(rollout, rules, move, true));
    const groups = clusters
      .flatMap((cluster) => approvalGroupsOf(rules, cluster))
      .filter(({ name }) => !entered.has(name) && entered.add(name));
    const needsApproval =
      clusters.some((cluster) => stepNeedsApproval(rules, move, cluster)) &&
      !(move.selfApproved && rules.approvals === 1);
    const deadline = deadlineOf(rollout, rules);
    const freeze = freezeFor(rules, move.passes);
    const gates = [
      move.pick !== undefined && `Karmada's scheduler picks ${move.pick} of these`,
      rollout.paused?.by && !replaces && index < queued && "waits for `resume`",
      index >= queued ? "waits for a click" : move.unasked && `starts after ${soak} in good health`,
      freeze && `frozen: ${freeze.reason}`,
      groups.length > 0 && `${count(rules.approvals, "approval")} to enter ${listOf(groups.map(({ name }) => name))}`,
      needsApproval && groups.length === 0 && count(rules.approvals, "approval"),
      (batches.length > 1 || batches.some((batch) => batch.concurrency < batch.clusters.length)) &&
        `${soak} soak before further clusters`,
      rules.checkInterval !== undefined && "checks must pass",
      deadline === Infinity ? "no deadline" : `healthy within ${duration(deadline)}`,
    ];
    const pods = (cluster: FleetCluster): PreviewStep["batches"][0]["clusters"][0] => {
      const stage = replaces ? stageOf(rollout, cluster.name) : move.to;
      const fresh = newPods(stage, cluster, fleet);
      const comesOnTop = stage.kind === "canary" && !cluster.partitioned;
      return {
        name: cluster.name,
        newPods: fresh,
        oldPods: comesOnTop ? cluster.size : cluster.size - fresh,
      };
    };
    return {
      to: replaces ? undefined : move.to,
      gates: gates.filter((gate) => typeof gate === "string"),
      batches: batches.map((batch) => ({ concurrency: batch.concurrency, clusters: batch.clusters.map(pods) })),
    };
  });
}

/** The record as it would stand once the move is done, from which its policies can be built. */
export function recordAfter(rollout: Rollout, move: MoveRequest, fleet: FleetCluster[]): Rollout {
  const after = structuredClone(rollout);
  if (move.pick !== undefined) return { ...after, queue: [{ ...move, id: 0, askedAt: 0, approvals: [] }] };
  const release = after.releases.length;
  for (const cluster of fleet.filter(({ name }) => move.clusters.includes(name))) {
    const order = (replicas: number, more: Partial<Order>): Order => ({
      ...noOrder(cluster, replicas, FIRST_TOKEN),
      ...more,
    });
    const pods = newPods(move.to, cluster, fleet);
    const orders =
      isAllNew(move.to, cluster, fleet) || cluster.partitioned
        ? { base: order(cluster.size, partitionFor(release, cluster.size, pods)) }
        : {
            copy: order(pods, { release, pinned: true }),
            base: move.to.kind === "shifted" ? order(cluster.size - pods, { pinned: true }) : undefined,
          };
    if (pods > 0) after.clusters[cluster.name] = { stage: move.to, move: 0, since: 0, ...orders };
  }
  return after;
}
