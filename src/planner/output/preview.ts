// What a command would do, without doing it.
import type { StepRequest } from "../actions/targets.js";
import type { DesiredWorkload } from "../model/cluster-status.js";
import { FIRST_BOT_GENERATION, type FleetCluster } from "../model/fleet.js";
import { jobsFor, runIn, runsFor } from "../model/jobs.js";
import { batchesOf, deadlineOf, inGroupOrder, soakOf } from "../model/pace.js";
import { currentRelease, type Rollout, targetOf, withSpec } from "../model/rollout.js";
import { freezeFor, type Rules } from "../model/rules.js";
import { byPods, extraPodsAt, isAllNew, newPods, type Target, targetFor } from "../model/targets.js";
import { count, duration, listOf, namesIn } from "../model/words.js";
import { unmanaged } from "../replicas/desired.js";
import { partitionFor } from "../replicas/partition.js";
import { approvalGroupsOf, stepNeedsApproval } from "../steps/gates/approval.js";
import { routeOf } from "../traffic/goal.js";
import { behindRoute, canaryPodsAfter, isDivided, trafficAt } from "../traffic/preview.js";

export interface PreviewStep {
  /** Missing for a replacement, which leaves each cluster at its target. */
  to?: Target;
  gates: string[];
  /** Those of `before` that run first, in order. Without `clusters`, in one of the step's. */
  jobs: { name: string; clusters?: string[] }[];
  batches: { concurrency: number; clusters: { name: string; oldPods: number; newPods: number }[] }[];
}

/** `queued` of the steps start without a click. */
export function previewSteps(
  rollout: Rollout,
  steps: StepRequest[],
  queued: number,
  fleet: FleetCluster[],
  rules: Rules,
): PreviewStep[] {
  const entered = new Set<string>();
  const release = currentRelease(rollout);
  const done = runsFor(rollout, release).filter(({ state }) => state === "succeeded");
  const planned = new Set<string>();
  const jobsOf = (clusters: string[]): PreviewStep["jobs"] =>
    jobsFor(rules, release).flatMap((job) => {
      const isFirst = (id: string): boolean => !planned.has(id) && Boolean(planned.add(id));
      const due = clusters.filter((name) => !runIn(done, job, name) && isFirst(`${job.name}/${job.inEach && name}`));
      return due.length > 0 ? [{ name: job.name, clusters: job.inEach ? due : undefined }] : [];
    });
  return steps.map((step, index) => {
    const clusters = inGroupOrder(rules, fleet).filter(({ name }) => step.clusters.includes(name));
    const replaces = step.kind === "replace";
    const batches = replaces ? [{ clusters, concurrency: clusters.length }] : batchesOf(rules, step.kind, clusters);
    const [soakBefore, soak] = [step.after ?? step.wait, step.wait].map((wait) =>
      duration(soakOf(rollout, rules, { wait }, true)),
    );
    const groups = clusters
      .flatMap((cluster) => approvalGroupsOf(rules, cluster))
      .filter(({ name }) => !entered.has(name) && entered.add(name));
    const needsApproval = clusters.some((cluster) => stepNeedsApproval(rules, step, cluster));
    const deadline = deadlineOf(rollout, rules);
    const freeze = freezeFor(rules, step.passes);
    const targetIn = ({ name }: FleetCluster): Target => (replaces ? targetOf(rollout, name) : step.to);
    const dividedIn = (cluster: FleetCluster): FleetCluster | undefined =>
      isDivided(rollout, cluster.name, steps.slice(0, index), targetIn(cluster))
        ? behindRoute(rollout, cluster)
        : undefined;
    const gates = [
      step.pick !== undefined && `Karmada's scheduler picks ${step.pick} of these`,
      rollout.spec.paused?.by && !replaces && index < queued && "waits for `resume`",
      index >= queued && step.after === undefined
        ? "waits for a click"
        : step.unasked && `starts after ${soakBefore} in good health`,
      freeze && `frozen: ${freeze.reason}`,
      groups.length > 0 && `${count(rules.approvals, "approval")} to enter ${listOf(namesIn(groups))}`,
      needsApproval && groups.length === 0 && count(rules.approvals, "approval"),
      (batches.length > 1 || batches.some((batch) => batch.concurrency < batch.clusters.length)) &&
        `${soak} soak before further clusters`,
      clusters.some((cluster) => dividedIn(cluster)) &&
        "room for the new pods, which run beside the old ones until the end",
      step.to.kind === "wave" &&
        !step.to.routed &&
        clusters.some((cluster) => extraPodsAt(step.to, cluster, fleet) > 0) &&
        "room for the new pods, which come on top of an autoscaler's and are at most as many",
      rules.checkInterval !== undefined && "checks must pass",
      deadline === Infinity ? "no deadline" : `healthy within ${duration(deadline)}`,
    ];
    const pods = (cluster: FleetCluster): PreviewStep["batches"][0]["clusters"][0] => {
      const [target, divided] = [byPods(targetIn(cluster)), dividedIn(cluster)];
      const others = Object.entries(cluster.workloads ?? {}).filter(([, own]) => own !== divided);
      const rest = divided ? { ...cluster, workloads: Object.fromEntries(others) } : cluster;
      const fresh = newPods(target, rest, fleet);
      return {
        name: cluster.name,
        newPods: fresh + (divided ? canaryPodsAfter(rollout, divided, steps.slice(0, index), target) : 0),
        oldPods: cluster.size - fresh + extraPodsAt(target, rest, fleet),
      };
    };
    return {
      to: replaces ? undefined : step.to,
      jobs: jobsOf(namesIn(clusters)),
      gates: gates.filter((gate) => typeof gate === "string"),
      batches: batches.map((batch) => ({ concurrency: batch.concurrency, clusters: batch.clusters.map(pods) })),
    };
  });
}

/** The record of one workload as it would stand once the step is done, from which its policies can be built. */
export function recordAfter(rollout: Rollout, step: StepRequest, fleet: FleetCluster[]): Rollout {
  const after = structuredClone(rollout);
  if (step.pick !== undefined) return withSpec(after, { queue: [{ ...step, id: 0, askedAt: 0, approvals: [] }] });
  const revision = after.spec.releases.length;
  for (const cluster of fleet.filter(({ name }) => step.clusters.includes(name))) {
    const desired = (replicas: number, more: Partial<DesiredWorkload>): DesiredWorkload => ({
      ...unmanaged(cluster, replicas, FIRST_BOT_GENERATION),
      ...more,
    });
    const to = targetFor(byPods(step.to), cluster);
    if (routeOf(rollout) && !cluster.takes && isDivided(rollout, cluster.name, [], step.to)) {
      const canary = desired(canaryPodsAfter(rollout, cluster, [], to), { revision, pinned: true });
      const stable = desired(cluster.size, { paused: true });
      after.status.clusters[cluster.name] = { since: 0, stable, canary, traffic: trafficAt(to, cluster.size) };
      continue;
    }
    const pods = newPods(to, cluster, fleet);
    const workloads =
      isAllNew(to, cluster, fleet) || cluster.partitioned
        ? { stable: desired(cluster.size, partitionFor(revision, cluster.size, pods)) }
        : {
            canary: desired(pods, { revision, pinned: true }),
            stable:
              to.kind === "wave" && !cluster.autoscaled ? desired(cluster.size - pods, { pinned: true }) : undefined,
          };
    if (pods > 0 || to.kind === "promoted") after.status.clusters[cluster.name] = { since: 0, ...workloads };
  }
  return after;
}
