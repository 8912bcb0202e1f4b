// Turns the informers into what the planner is told.
import { writtenTemplate } from "../../kube/config-map.js";
import { gitOpsOwner } from "../../kube/owners.js";
import { changesBetween, fingerprintOf } from "../../kube/pod-template.js";
import type { Metadata } from "../../kube/types.js";
import type { Write } from "../../planner/context.js";
import type { DesiredWorkload } from "../../planner/model/cluster-status.js";
import {
  FIRST_BOT_GENERATION,
  type Fleet,
  type FleetCluster,
  type ObservedWorkload,
} from "../../planner/model/fleet.js";
import { mayOverwrite } from "../../planner/model/guard.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import { changesWorkload, isRestart } from "../../planner/model/release.js";
import type { Dependency } from "../../planner/model/revision.js";
import {
  currentRelease,
  isGuarded,
  revisionFor,
  type Rollout,
  sequenceOf,
  type Workload,
} from "../../planner/model/rollout.js";
import { combinedFleet, workloadsOf } from "../../planner/model/workloads.js";
import { objectsOf } from "../../planner/traffic/objects.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedBinding, CachedWork } from "../cache/transforms.js";
import { bindingName, CANARY_LABEL, FIELD_MANAGER, KIND_OF, namesOf } from "../names.js";
import { observeTraffic } from "../traffic/observe.js";
import type { SourcesIn } from "../traffic/sources.js";
import { adapterOf } from "../workloads/index.js";
import { copiesIn, unsavedConfigMaps } from "./config-maps.js";
import { keepsAllOf } from "./dependencies.js";
import { approvedRevision, guardIn, guardPolicyOf, liveRevision, restoreGuard } from "./guard.js";
import { checkPolicies, metadataOf, sequenceIn } from "./leftovers.js";
import { conflictOf, render, replayFor, type TargetCluster, targetClustersOf } from "./placement.js";
import { redactorOf } from "./secrets.js";

export interface Observation {
  fleet: Fleet;
  /** In the order of the rollout's workloads. */
  workloads: WorkloadObservation[];
}

export interface WorkloadObservation {
  /** As this workload sees it. */
  rollout: Rollout;
  fleet: Fleet;
  targetClusters: TargetCluster[];
  /** The preconditions of this plan's writes. */
  metadata: Partial<Record<Write["object"], Metadata>>;
  /** Under a guard: the template that the release is to be written over once it is approved. */
  overwrites?: string;
  sourcesIn?: SourcesIn;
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
  const { hasCanaryWorkload, partition, podless, updatesInPlace } = adapterOf(workload);
  // Karmada heeds the label on a Deployment alone.
  const memberOwnsCount = hasCanaryWorkload && retainsReplicas(plane.workloads.get(namespace, name)?.metadata);
  // A partition follows the count and sets none.
  const autoscaled = memberOwnsCount || (hasCanaryWorkload && plane.autoscalers.of(workload) !== undefined);
  const binding = plane.bindings.get(namespace, bindingName(workload.kind, name));
  const workIn = plane.worksOf(workload);
  return targetClusters.map(({ cluster, scheduled, userOverrides }) => {
    const work = workIn(cluster.metadata.name);
    return {
      name: cluster.metadata.name,
      labels: cluster.metadata.labels ?? {},
      ready: cluster.ready,
      size: memberOwnsCount && work?.replicas ? work.replicas : (work?.size ?? userOverrides.replicas ?? scheduled),
      suspended: binding?.suspended.includes(cluster.metadata.name),
      evictsAfter: binding?.evictsAfter,
      partitioned: partition !== undefined,
      autoscaled,
      podless,
      updatesInPlace,
      surge: userOverrides.surge,
      unavailable: userOverrides.unavailable,
      overrides: userOverrides.fingerprint,
      stable: work && observedWorkload(work),
      dependenciesArrived: true,
    };
  });
}

/** Alone, a workload that cannot run two revisions side by side refuses a canary. Beside others, it waits. */
export function asOneOfSeveral(
  plane: ControlPlane,
  workload: Workload,
  clusters: FleetCluster[],
  isChanged: boolean,
): FleetCluster[] {
  const { hasCanaryWorkload, partition } = adapterOf(workload);
  const recreates = plane.workloads.get(workload.namespace, workload.name)?.spec.strategy?.type === "Recreate";
  for (const cluster of clusters) {
    // Application failover would evict a workload that a partition splits.
    const splits = hasCanaryWorkload ? !recreates : partition !== undefined && cluster.evictsAfter === undefined;
    cluster.takes = !isChanged ? "nothing" : splits ? undefined : "promotion";
  }
  return clusters;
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
  const views = workloadsOf(rollout);
  for (const own of views) restoreGuard(plane, own);
  const workloads = views.map((own) => observeWorkload(plane, own, gitops));
  for (const {
    rollout: { workload },
    fleet,
  } of rollout.workloads ? workloads : [])
    asOneOfSeveral(plane, workload, fleet.clusters, changesWorkload(currentRelease(rollout), workload));
  return {
    fleet: combinedFleet(
      rollout,
      workloads.map(({ fleet }) => fleet),
    ),
    workloads,
  };
}

function observeWorkload(plane: ControlPlane, rollout: Rollout, gitops: boolean | undefined): WorkloadObservation {
  const { namespace, kind, name } = rollout.workload;
  const names = namesOf(rollout);
  const release = currentRelease(rollout);
  const template = plane.workloads.get(namespace, name);
  const targetClusters = targetClustersOf(plane, rollout.workload);
  const bindingsOf = (some: Dependency[]): (CachedBinding | undefined)[] =>
    some.map((each) => plane.bindings.get(namespace, bindingName(each.kind, each.name)));
  const dependencies = bindingsOf(release.newDependencies);
  const isKept = !isGuarded(rollout) || rollout.spec.rollbackOf !== undefined || keepsAllOf(plane, rollout);
  const awaited = [...dependencies, ...bindingsOf(copiesIn(release))];

  const hide = redactorOf(plane, rollout.workload, rollout.spec.releases);
  const isAborted = rollout.spec.outcome?.kind === "aborted";
  const observed = (work: CachedWork, intact?: boolean): ObservedWorkload => {
    const seen = observedWorkload(work, intact);
    // An abort has to end even so, and goes by the counts alone. The planner then calls the cluster unverified.
    if (work.lacksGeneration && isAborted) seen.observedGeneration = work.dispatchedGeneration;
    if (work.error) seen.error = hide(work.error).slice(0, 300);
    return seen;
  };
  const memo = new Map<string, string | undefined>();
  const once = (key: string, compute: () => string | undefined): string | undefined => {
    if (!memo.has(key)) memo.set(key, compute());
    return memo.get(key);
  };
  const revisions = rollout.spec.releases.flatMap((each) => [each.approved, each]);
  /** Changes whenever the user's overrides would give this cluster other pods. */
  const overridesKey = (target: TargetCluster): string => {
    const { fingerprint, outside } = target.userOverrides;
    if (!release.overrides) return fingerprint;
    const matching = revisions.map((each) => replayFor(each, target).map((rule) => each.overrides?.indexOf(rule)));
    return (
      once(`${fingerprint} ${matching.join(" ")}`, () =>
        fingerprintOf([outside, [...matching.entries()].filter(([, rules]) => rules.length > 0)]),
      ) ?? ""
    );
  };
  const isIntact = (
    work: CachedWork,
    desired: DesiredWorkload | undefined,
    target: TargetCluster,
    isCanary: boolean,
  ): boolean => {
    const revision = desired && (desired.revision > 0 || isCanary) ? revisionFor(rollout, desired) : undefined;
    const replay = revision ? replayFor(revision, target) : [];
    // What a field overrider makes of a string cannot be predicted to the byte; there the generation has to do.
    if (!revision || replay.some(({ overriders }) => overriders.fieldOverrider)) return true;
    const expected = once(`${revision.fingerprint} ${overridesKey(target)} ${isCanary}`, () => {
      const pods = render(revision.template, replay).template;
      return fingerprintOf(isCanary ? withCanaryLabel(pods, rollout.id) : pods);
    });
    return work.template === expected;
  };

  const canaries: Fleet["canaries"] = {};
  for (const [cluster, work] of plane.works.entries(`${namespace}/${names.canary}`))
    if ("dispatchedGeneration" in work) canaries[cluster] = observed(work);
  const clusters = clustersOf(plane, rollout.workload, targetClusters);
  // A replica that has yet to see the autoscalers goes by what the last plan knew.
  const wasAutoscaled =
    kind === "Deployment" && !plane.autoscalers.areKnown && rollout.status.summary.some(({ autoscaled }) => autoscaled);
  const stableWork = plane.worksOf(rollout.workload);
  const canaryWork = plane.worksOf({ namespace, kind, name: names.canary });
  for (const [index, cluster] of clusters.entries()) {
    const target = targetClusters[index];
    if (!target) continue;
    cluster.overrides = overridesKey(target);
    cluster.autoscaled ||= wasAutoscaled;
    const state = rollout.status.clusters[cluster.name];
    const [stable, canary] = [stableWork(cluster.name), canaryWork(cluster.name)];
    // A size that only the member knows is missing while its Work is made anew. No partition may be dropped for that.
    if (cluster.size === 0 && stable?.size === undefined && target.scheduled === 0)
      cluster.size = state?.stable?.replicas ?? 0;
    if (stable) cluster.stable = observed(stable, isIntact(stable, state?.stable, target, false));
    if (canary) canaries[cluster.name] = observed(canary, isIntact(canary, state?.canary, target, true));
    cluster.lacksGeneration = stable?.lacksGeneration || canary?.lacksGeneration;
    cluster.conflict =
      target.userOverrides.problem ?? once(cluster.overrides, () => conflictOf(release.approved, release, target));
    cluster.dependenciesArrived = isKept && awaited.every((binding) => binding?.applied.includes(cluster.name));
  }

  const policy = guardPolicyOf(plane, rollout.workload);
  const metadata: WorkloadObservation["metadata"] = { template: template?.metadata, guard: policy?.metadata };
  const objects: Fleet["objects"] = {};
  for (const object of objectsOf(rollout)) {
    metadata[object] = metadataOf(plane, rollout, object);
    const found = sequenceIn(metadata[object]);
    // After the end, whatever is left goes, whoever wrote it.
    if (found !== undefined)
      objects[object] = rollout.status.phase === "closed" ? Math.min(found, sequenceOf(rollout, object)) : found;
  }
  const canaryBinding = plane.bindings.get(namespace, bindingName(KIND_OF.canary, names.canary));
  const live = policy && liveRevision(plane, rollout.workload)?.fingerprint;
  const guard = policy && live ? { record: guardIn(policy), live } : undefined;
  const approved = template && approvedRevision(plane, rollout.workload, template);
  const isKnown = [release.fingerprint, release.approved.fingerprint].includes(approved?.fingerprint ?? "");
  // Argo CD and Flux leave a `restartedAt` alone.
  const isGits = (gitops ?? gitOpsOwner(template) !== undefined) && !isRestart(release);
  const differs = guard && guard.live !== release.fingerprint;
  const overwrites = differs && !isGits && mayOverwrite(guard.record, rollout, guard.live) ? guard.live : undefined;
  const isInKarmada = (): boolean =>
    guard
      ? guard.record.written === release.fingerprint &&
        template?.fingerprint === fingerprintOf(writtenTemplate(release))
      : template?.fingerprint === release.fingerprint;
  const fleet: Fleet = {
    guard,
    hasUnsavedConfigMaps: unsavedConfigMaps(plane, rollout.workload, release).length > 0 && isInKarmada(),
    template: approved && {
      fingerprint: approved.fingerprint,
      generation: guard?.record.generation ?? template.metadata.generation ?? 0,
      changes: isKnown ? [] : changesBetween(release.approved.template, approved.template, hide),
      hasBotsFields: template.managers.includes(FIELD_MANAGER),
    },
    clusters,
    evictions: evictionsOf(plane, rollout.workload),
    canaries,
    objects,
    terminating: objectsOf(rollout).filter((object) => metadata[object]?.deletionTimestamp),
    canaryBinding: canaryBinding && {
      clusters: canaryBinding.clusters.map((c) => c.name),
      scheduled: canaryBinding.scheduled,
      terminating: canaryBinding.terminating,
    },
    claimedByOtherPolicy: canaryBinding !== undefined && canaryBinding.policy !== names.placement,
    dependenciesHandedOver: dependencies.every((binding) => binding?.requiredBy.includes(bindingName(kind, name))),
    // A guard keeps a release in force by itself.
    gitops: !guard && isGits,
    checkObjects: checkPolicies(plane, rollout).length,
    confirmed: false,
  };
  const sourcesIn = observeTraffic(plane, rollout, fleet, targetClusters);
  return { rollout, fleet, targetClusters, metadata, overwrites, sourcesIn };
}

function observedWorkload(work: CachedWork, intact = true): ObservedWorkload {
  // A rest pattern would be most of the time that `status` takes in a large fleet.
  const { dispatchedGeneration, observedGeneration, healthy, replicas, updated, available } = work;
  return { dispatchedGeneration, observedGeneration, healthy, replicas, updated, available, intact };
}

export function withCanaryLabel(template: PodTemplate, id: string): PodTemplate {
  return {
    ...template,
    metadata: { ...template.metadata, labels: { ...template.metadata?.labels, [CANARY_LABEL]: id } },
  };
}
