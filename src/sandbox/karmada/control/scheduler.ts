import { clusterMatches } from "../../../karmada/observe/overrides.js";
import type { Clock } from "../clock.js";
import type { Binding, Cluster, Condition, Placement, Target } from "../kinds.js";
import { edited, stamped, sum, withCondition } from "../objects.js";
import type { Store } from "../store.js";

const APPLIED_PLACEMENT = "policy.karmada.io/applied-placement";
const SCHEDULED: Condition = {
  type: "Scheduled",
  status: "True",
  reason: "Success",
  message: "Binding has been scheduled successfully.",
};
const NO_FIT: Condition = {
  type: "Scheduled",
  status: "False",
  reason: "NoClusterFit",
  message: "No cluster fits the placement.",
};

export const isWorkload = ({ spec }: Binding): boolean => Boolean(spec.replicas ?? spec.replicaRequirements);

function isDivided(binding: Binding): boolean {
  const scheduling = binding.spec.placement?.replicaScheduling;
  return isWorkload(binding) && scheduling !== undefined && scheduling.replicaSchedulingType !== "Duplicated";
}

/** Fills in each binding's `spec.clusters`. */
export function runScheduler(store: Store, clock: Clock): void {
  const enqueue = clock.queue((key) => {
    const binding = store.get("ResourceBinding", key);
    if (!binding?.spec.placement) return;
    const placement = JSON.stringify(binding.spec.placement);
    const current = binding.spec.clusters ?? [];
    // Divided replicas stay where they are until their number or the placement changes.
    const keep =
      isDivided(binding) &&
      binding.metadata.annotations?.[APPLIED_PLACEMENT] === placement &&
      sum(current, (target) => target.replicas) === binding.spec.replicas &&
      current.every((target) => store.get("Cluster", target));
    const chosen = keep ? [] : choose(binding, binding.spec.placement, store.list("Cluster"));
    const targets = keep ? current : assign(binding, chosen);
    const spec = { ...binding.spec, clusters: targets.length > 0 ? targets : undefined };
    const scheduled = store.put(stamped({ ...binding, spec }, {}, { [APPLIED_PLACEMENT]: placement }));
    const conditions = withCondition(binding.status?.conditions, keep || chosen.length > 0 ? SCHEDULED : NO_FIT);
    const schedulerObservedGeneration = scheduled.metadata.generation;
    store.putStatus({ ...scheduled, status: { ...scheduled.status, conditions, schedulerObservedGeneration } });
  });

  store.on("ResourceBinding", ({ object, old }) => {
    if (object && object.metadata.generation !== old?.metadata.generation) enqueue(object.metadata);
  });
  store.on("Cluster", ({ object, old }) => {
    if (edited(object, old)) for (const { metadata } of store.list("ResourceBinding")) enqueue(metadata);
  });
}

function choose(binding: Binding, placement: Placement, clusters: Cluster[]): Cluster[] {
  const current = new Set(binding.spec.clusters?.map(({ name }) => name));
  const isCurrent = (cluster: Cluster): boolean => current.has(cluster.metadata.name);
  const spread = placement.spreadConstraints?.find(({ spreadByField }) => spreadByField === "cluster");
  for (const affinity of placement.clusterAffinities ?? [placement.clusterAffinity]) {
    const fitting = clusters.filter(
      (cluster) => clusterMatches(cluster, affinity) && (isCurrent(cluster) || tolerates(placement, cluster)),
    );
    if (fitting.length < (spread?.minGroups ?? 1)) continue;
    const preferred = [...fitting.filter(isCurrent), ...fitting.filter((cluster) => !isCurrent(cluster))];
    const picked = new Set(preferred.slice(0, spread?.maxGroups || undefined));
    return fitting.filter((cluster) => picked.has(cluster));
  }
  return [];
}

function tolerates({ clusterTolerations = [] }: Placement, cluster: Cluster): boolean {
  return (cluster.spec.taints ?? []).every((taint) =>
    clusterTolerations.some(
      ({ key, operator, value, effect }) =>
        (!key || key === taint.key) &&
        (!effect || effect === taint.effect) &&
        (operator === "Exists" || value === taint.value),
    ),
  );
}

function assign(binding: Binding, clusters: Cluster[]): Target[] {
  if (!isWorkload(binding)) return clusters.map(({ metadata }) => ({ name: metadata.name }));
  const { replicas = 0, placement } = binding.spec;
  const targets = isDivided(binding)
    ? divide(replicas, clusters, placement)
    : clusters.map(({ metadata }) => ({ name: metadata.name, replicas }));
  return targets.filter((target) => target.replicas);
}

/** Webster's method. Karmada breaks ties by a hash; here the later cluster wins. */
function divide(total: number, clusters: Cluster[], placement: Placement | undefined): Target[] {
  const rules = placement?.replicaScheduling?.weightPreference?.staticWeightList ?? [];
  const shares = clusters.map((cluster) => ({
    name: cluster.metadata.name,
    weight: Math.max(
      0,
      ...rules.filter((rule) => clusterMatches(cluster, rule.targetCluster)).map((rule) => rule.weight),
    ),
    replicas: 0,
  }));
  const even = shares.every(({ weight }) => weight === 0);
  const claim = ({ weight, replicas }: (typeof shares)[number]): number => (even ? 1 : weight) / (2 * replicas + 1);
  for (let seat = 0; seat < total && shares.length > 0; seat++) {
    shares.reduce((best, share) => (claim(share) >= claim(best) ? share : best)).replicas++;
  }
  return shares.map(({ name, replicas }) => ({ name, replicas }));
}
