// Turns the informers into what the planner is told.
import { gitOpsOwner } from "../../kube/owners.js";
import { changesBetween, fingerprintOf } from "../../kube/pod-template.js";
import type { Metadata } from "../../kube/types.js";
import type { DesiredWorkload } from "../../planner/model/cluster-status.js";
import {
  FIRST_BOT_GENERATION,
  type Fleet,
  type FleetCluster,
  type ObservedWorkload,
} from "../../planner/model/fleet.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import { currentRelease, revisionFor, type Rollout, type Workload } from "../../planner/model/rollout.js";
import { BOT_OBJECTS, type BotObject } from "../../planner/model/status.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedWork } from "../cache/transforms.js";
import { bindingName, CANARY_LABEL, FIELD_MANAGER, KIND_OF, namesOf } from "../names.js";
import { adapterOf } from "../workloads/index.js";
import { checkPolicies, metadataOf, sequenceIn } from "./leftovers.js";
import { conflictOf, render, type TargetCluster, targetClustersOf, type UserOverrides } from "./placement.js";
import { redactorOf } from "./secrets.js";

export interface Observation {
  fleet: Fleet;
  targetClusters: TargetCluster[];
  /** The preconditions of this plan's writes. */
  metadata: Partial<Record<BotObject | "template", Metadata>>;
}

export function retainsReplicas(metadata: Metadata | undefined): boolean {
  return metadata?.labels?.["resourcetemplate.karmada.io/retain-replicas"] === "true";
}

/** The app's clusters, apart from any rollout. */
export function clustersOf(
  plane: ControlPlane,
  workload: Workload,
  targetClusters = targetClustersOf(plane, workload),
): FleetCluster[] {
  const { namespace, name } = workload;
  const { hasCanaryWorkload, partition } = adapterOf(workload);
  // Karmada heeds the label on a Deployment alone.
  const memberOwnsCount = hasCanaryWorkload && retainsReplicas(plane.workloads.get(namespace, name)?.metadata);
  const binding = plane.bindings.get(namespace, bindingName(workload.kind, name));
  return targetClusters.map(({ cluster, scheduled, userOverrides }) => {
    const work = plane.workOf(workload, cluster.metadata.name);
    return {
      name: cluster.metadata.name,
      labels: cluster.metadata.labels ?? {},
      ready: cluster.ready,
      size: memberOwnsCount && work?.replicas ? work.replicas : (work?.size ?? userOverrides.replicas ?? scheduled),
      suspended: binding?.suspended.includes(cluster.metadata.name),
      evictsAfter: binding?.evictsAfter,
      partitioned: partition !== undefined,
      surge: userOverrides.surge,
      unavailable: userOverrides.unavailable,
      overrides: userOverrides.fingerprint,
      stable: work && observedWorkload(work),
      dependenciesArrived: true,
    };
  });
}

export function evictionsOf(plane: ControlPlane, workload: Workload): NonNullable<Fleet["evictions"]> {
  const { evictions = [], clusters = [] } =
    plane.bindings.get(workload.namespace, bindingName(workload.kind, workload.name)) ?? {};
  return evictions
    .filter(({ name }) => !clusters.some((cluster) => cluster.name === name))
    .map((eviction) => ({
      ...eviction,
      frozen: (plane.workOf(workload, eviction.name)?.dispatchedGeneration ?? 0) >= FIRST_BOT_GENERATION,
    }));
}

export function observe(plane: ControlPlane, rollout: Rollout, gitops: boolean | undefined): Observation {
  const { namespace, kind, name } = rollout.workload;
  const names = namesOf(rollout);
  const release = currentRelease(rollout);
  const template = plane.workloads.get(namespace, name);
  const targetClusters = targetClustersOf(plane, rollout.workload);
  const dependencies = release.newDependencies.map((carried) =>
    plane.bindings.get(namespace, bindingName(carried.kind, carried.name)),
  );

  const hide = redactorOf(plane, rollout.workload, rollout.spec.releases);
  const observed = (work: CachedWork, intact?: boolean): ObservedWorkload => ({
    ...observedWorkload(work, intact),
    error: work.error && hide(work.error).slice(0, 300),
  });
  const memo = new Map<string, string | undefined>();
  const once = (key: string, compute: () => string | undefined): string | undefined => {
    if (!memo.has(key)) memo.set(key, compute());
    return memo.get(key);
  };
  const isIntact = (
    work: CachedWork,
    desired: DesiredWorkload | undefined,
    userOverrides: UserOverrides,
    isCanary: boolean,
  ): boolean => {
    const revision = desired && (desired.revision > 0 || isCanary) ? revisionFor(rollout, desired) : undefined;
    // What a field overrider makes of a string cannot be predicted to the byte; there the generation has to do.
    if (!revision || userOverrides.replay.some(({ overriders }) => overriders.fieldOverrider)) return true;
    const expected = once(`${revision.fingerprint} ${userOverrides.fingerprint} ${isCanary}`, () => {
      const pods = render(revision.template, userOverrides.replay).template;
      return fingerprintOf(isCanary ? withCanaryLabel(pods, rollout.id) : pods);
    });
    return work.template === expected;
  };

  const canaries: Fleet["canaries"] = {};
  for (const [cluster, work] of plane.works.entries(`${namespace}/${names.canary}`))
    if ("dispatchedGeneration" in work) canaries[cluster] = observed(work);
  const clusters = clustersOf(plane, rollout.workload, targetClusters);
  for (const [index, cluster] of clusters.entries()) {
    const userOverrides = targetClusters[index]?.userOverrides;
    if (!userOverrides) continue;
    const state = rollout.status.clusters[cluster.name];
    const [stable, canary] = [name, names.canary].map((owner) =>
      plane.workOf({ namespace, kind, name: owner }, cluster.name),
    );
    // A size that only the member knows is missing while its Work is made anew. No partition may be dropped for that.
    if (cluster.size === 0 && stable?.size === undefined && targetClusters[index]?.scheduled === 0)
      cluster.size = state?.stable?.replicas ?? 0;
    if (stable) cluster.stable = observed(stable, isIntact(stable, state?.stable, userOverrides, false));
    if (canary) canaries[cluster.name] = observed(canary, isIntact(canary, state?.canary, userOverrides, true));
    cluster.conflict =
      userOverrides.problem ??
      once(userOverrides.fingerprint, () => conflictOf(release.approved, release, userOverrides));
    cluster.dependenciesArrived = dependencies.every((binding) => binding?.applied.includes(cluster.name));
  }

  const metadata: Observation["metadata"] = { template: template?.metadata };
  const objects: Fleet["objects"] = {};
  for (const object of BOT_OBJECTS) {
    metadata[object] = metadataOf(plane, rollout, object);
    if (metadata[object]) objects[object] = sequenceIn(metadata[object]);
  }
  const canaryBinding = plane.bindings.get(namespace, bindingName(KIND_OF.canary, names.canary));
  const isKnown = [release.fingerprint, release.approved.fingerprint].includes(template?.fingerprint ?? "");
  const fleet: Fleet = {
    template: template && {
      fingerprint: template.fingerprint,
      generation: template.metadata.generation ?? 0,
      changes: isKnown ? [] : changesBetween(release.approved.template, template.spec.template, hide),
      hasBotsFields: template.managers.includes(FIELD_MANAGER),
    },
    clusters,
    evictions: evictionsOf(plane, rollout.workload),
    canaries,
    objects,
    canaryBinding: canaryBinding && {
      clusters: canaryBinding.clusters.map((c) => c.name),
      scheduled: canaryBinding.scheduled,
    },
    claimedByOtherPolicy: canaryBinding !== undefined && canaryBinding.policy !== names.placement,
    dependenciesHandedOver: dependencies.every((binding) => binding?.requiredBy.includes(bindingName(kind, name))),
    gitops: gitops ?? gitOpsOwner(template) !== undefined,
    checkObjects: checkPolicies(plane, rollout).length,
    confirmed: false,
  };
  return { fleet, targetClusters, metadata };
}

function observedWorkload(
  { template: _, size: __, error: ___, ...status }: CachedWork,
  intact = true,
): ObservedWorkload {
  return { ...status, intact };
}

export function withCanaryLabel(template: PodTemplate, id: string): PodTemplate {
  return {
    ...template,
    metadata: { ...template.metadata, labels: { ...template.metadata?.labels, [CANARY_LABEL]: id } },
  };
}
