// A rollout of several workloads is one record. Each workload sees it as a rollout of that workload alone, so that
// replicas, objects and pods are worked out in one way for one and for many. Targets, health and gates are by cluster.
import type { ClusterStatus } from "./cluster-status.js";
import type { Fleet, FleetCluster } from "./fleet.js";
import { groupBy } from "./group-by.js";
import { combinedGuard } from "./guard.js";
import { changesWorkload, releaseIn } from "./release.js";
import { fingerprintOfAll } from "./revision.js";
import { currentRelease, type Rollout, type Workload } from "./rollout.js";
import type { RolloutSpec } from "./spec.js";
import { byName, sum } from "./targets.js";

export function workloadsIn({ workload, workloads }: Pick<Rollout, "workload" | "workloads">): Workload[] {
  return workloads ?? [workload];
}

/** A view shares its objects and its desired workloads with the record. With `only`, it has those clusters alone. */
export function viewOf(rollout: Rollout, workload: Workload, only?: string[]): Rollout {
  const { spec, status } = rollout;
  const own = status.workloads?.[workload.name];
  if (!own) return rollout;
  const releases = spec.releases.map((release) => releaseIn(release, workload)) as RolloutSpec["releases"];
  const clusters = (only ?? Object.keys(status.clusters)).flatMap((name) => {
    const there = status.clusters[name]?.workloads?.[workload.name];
    return there ? [[name, there] as const] : [];
  });
  // The scheduler picks once, for all.
  const queue = spec.queue[0]?.pick !== undefined && pickerOf(rollout)?.name !== workload.name ? [] : spec.queue;
  return {
    ...rollout,
    workload,
    workloads: undefined,
    spec: { ...spec, releases, queue },
    status: { ...status, ...own, workloads: undefined, clusters: Object.fromEntries(clusters) },
  };
}

export function workloadsOf(rollout: Rollout): Rollout[] {
  return workloadsIn(rollout).map((workload) => viewOf(rollout, workload));
}

/** The workload whose canary the scheduler places for `any`. */
function pickerOf(rollout: Rollout): Workload | undefined {
  const release = currentRelease(rollout);
  return workloadsIn(rollout).find((each) => each.kind === "Deployment" && changesWorkload(release, each));
}

/** A release of the rollout changes it, or has changed it. */
export function isInvolved({ spec }: Rollout, workload: Workload): boolean {
  return spec.releases.some((release) => !release.workloads || changesWorkload(release, workload));
}

/** The state of each workload in a cluster. */
export function statusesIn(status: ClusterStatus): ClusterStatus[] {
  return status.workloads ? Object.values(status.workloads) : [status];
}

/** Each workload that runs in a cluster, as it runs there. */
export function placedIn(cluster: FleetCluster): FleetCluster[] {
  return cluster.workloads ? Object.values(cluster.workloads) : [cluster];
}

/** One workload, as it runs in a cluster. */
export function workloadIn(cluster: FleetCluster, name: string): FleetCluster | undefined {
  return cluster.workloads ? cluster.workloads[name] : cluster;
}

/** The clusters that run any of the workloads. */
export function combinedClusters(workloads: [name: string, clusters: FleetCluster[]][]): FleetCluster[] {
  const all = workloads.flatMap(([name, clusters]) => clusters.map((cluster) => [name, cluster] as const));
  const byCluster = groupBy(all, ([, { name }]) => name);
  const clusters = [...byCluster.values()].map((entries): FleetCluster => {
    const { name, labels, ready, surge, unavailable } = entries[0]![1];
    const changed = entries.map(([, each]) => each).filter(({ takes }) => takes !== "nothing");
    return {
      name,
      labels,
      ready,
      surge,
      unavailable,
      size: sum(changed.map(({ size }) => size)),
      overrides: "",
      conflict: changed.find(({ conflict }) => conflict)?.conflict,
      suspended: entries.some(([, { suspended }]) => suspended),
      dependenciesArrived: true,
      workloads: Object.fromEntries(entries),
    };
  });
  return clusters.toSorted((a, b) => byName.compare(a.name, b.name));
}

/** `fleets` are in the order of the rollout's workloads. */
export function combinedFleet(rollout: Rollout, fleets: Fleet[]): Fleet {
  if (!rollout.workloads) return fleets[0]!;
  const named = rollout.workloads.map((workload, index) => ({ workload, name: workload.name, fleet: fleets[index]! }));
  const involved = named.filter(({ workload }) => isInvolved(rollout, workload));
  const templates = named.flatMap(({ name, fleet: { template } }) => (template ? [{ name, ...template }] : []));
  const fingerprint = fingerprintOfAll(templates.map(({ name, fingerprint }) => [name, fingerprint]));
  const changes = templates.flatMap(({ name, changes }) => changes.map((change) => ({ ...change, workloads: [name] })));
  const live = fingerprintOfAll(
    named.map(({ name, fleet }) => [name, fleet.guard?.live ?? fleet.template?.fingerprint ?? ""]),
  );
  const guards = fleets.flatMap(({ guard }) => guard?.record ?? []);
  const approved = { template: currentRelease(rollout).approved.template, fingerprint };
  return {
    workloads: fleets,
    template: templates.length === named.length ? { fingerprint, generation: 0, changes } : undefined,
    guard: guards[0] && { record: combinedGuard(guards, approved, live), live },
    clusters: combinedClusters(involved.map(({ name, fleet }) => [name, fleet.clusters])),
    evictions: involved.flatMap(({ fleet }) => fleet.evictions ?? []),
    checkObjects: sum(fleets.map(({ checkObjects = 0 }) => checkObjects)),
    gitops: involved.some(({ fleet }) => fleet.gitops),
    canaries: {},
    objects: {},
    claimedByOtherPolicy: false,
    dependenciesHandedOver: true,
    confirmed: false,
  };
}
