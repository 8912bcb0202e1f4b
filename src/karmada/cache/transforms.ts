// What is kept of each watched object. Works carry whole manifests, Secrets among them; none of that stays in memory.
import { type ConfigMapData, dataOf } from "../../kube/config-map.js";
import { typeOf } from "../../kube/kinds.js";
import { fingerprintOf, valueAt } from "../../kube/pod-template.js";
import type {
  Cluster,
  ClusterAffinity,
  ConfigMap,
  Metadata,
  OverridePolicy,
  ResourceBinding,
  Status,
  Work,
  WorkloadObject,
} from "../../kube/types.js";
import { type Amount, isZero } from "../../planner/model/amounts.js";
import type { ObservedWorkload } from "../../planner/model/fleet.js";
import { byName } from "../../planner/model/targets.js";
import { RECORD_ANNOTATION } from "../names.js";
import { type Adapter, hasObserved } from "../workloads/adapter.js";

export const GENERATION_ANNOTATION = "resourcetemplate.karmada.io/generation";

const DEFAULT_TOLERATION = 300;

/** What a member says of a workload. */
export type Report = Pick<ObservedWorkload, "observedGeneration" | "healthy" | "replicas" | "updated" | "available">;

export interface CachedWork extends Omit<ObservedWorkload, "intact"> {
  template: string;
  size?: number;
  /** What it lacks to prove a success. */
  unproven?: string[];
  /** Karmada does not say which spec its status is about. */
  lacksGeneration?: boolean;
  /** A CronJob has Jobs running. */
  hasJobs?: boolean;
}

export interface CachedConfigMap extends ConfigMapData {
  metadata: Metadata;
  /** Of its data. */
  digest: string;
  writer?: string;
}

/** The Work of a check's Job. */
export interface CachedJob {
  status: Status;
  error?: string;
}

export interface CachedBinding {
  /** Of the object that it binds. */
  uid?: string;
  /** Of that too, unless it is a workload. */
  resourceVersion?: string;
  /** By name. */
  clusters: { name: string; replicas: number }[];
  scheduled: boolean;
  terminating?: boolean;
  propagateDeps: boolean;
  requiredBy: string[];
  /** The PropagationPolicy that claims the object. */
  policy?: string;
  /** Where the object has arrived. Left empty for workloads, whose Works say more. */
  applied: string[];
  /** Of a workload: the clusters that the scheduler chooses from. */
  affinities?: ClusterAffinity[];
  /** The clusters to which dispatching is suspended. */
  suspended: string[];
  /** Set where application failover is on. */
  evictsAfter?: number;
  evictions: { name: string; unhealthy: boolean }[];
}

export interface CachedCluster extends Cluster {
  ready: boolean;
}

/** `spec.template` is there for every kind. */
export interface CachedWorkload extends WorkloadObject {
  /** The object's own `spec.template`, which in a custom resource may be something else. */
  ownTemplate: WorkloadObject["spec"]["template"];
  fingerprint: string;
  /** The field managers of its spec. */
  managers: string[];
  /** The latest of them. */
  writer?: string;
}

export function transformMetadata(metadata: Metadata): Metadata {
  const { name, namespace, uid, generation, deletionTimestamp, labels, annotations = {} } = metadata;
  const { "kubectl.kubernetes.io/last-applied-configuration": _, [RECORD_ANNOTATION]: __, ...kept } = annotations;
  return { name, namespace, uid, generation, deletionTimestamp, labels, annotations: kept };
}

/** The latest last. */
function managersOf({ managedFields = [] }: Metadata, field: string): string[] {
  return managedFields
    .filter(({ subresource, fieldsV1 }) => !subresource && fieldsV1?.[`f:${field}`])
    .toSorted((a, b) => (a.time ?? "").localeCompare(b.time ?? ""))
    .map(({ manager = "" }) => manager);
}

export function transformConfigMap(configMap: ConfigMap): CachedConfigMap {
  const { metadata } = configMap;
  const data = dataOf(configMap);
  return {
    metadata: transformMetadata(metadata),
    ...data,
    digest: fingerprintOf(data),
    writer: managersOf(metadata, "data").at(-1),
  };
}

export function transformWorkload(adapter: Adapter, { metadata, spec }: WorkloadObject): CachedWorkload {
  const template = adapter.template.read(spec);
  const managers = managersOf(metadata, "spec");
  return {
    ...typeOf(adapter.kind),
    metadata: transformMetadata(metadata),
    spec: { ...spec, template },
    ownTemplate: spec.template,
    fingerprint: fingerprintOf(template),
    managers: managers.toSorted(),
    writer: managers.at(-1),
  };
}

export function transformPolicy({ metadata, spec }: OverridePolicy): OverridePolicy {
  return { metadata: transformMetadata(metadata), spec };
}

export function transformCluster({ metadata: { name, labels }, spec = {}, status }: Cluster): CachedCluster {
  const { syncMode, provider, region, zones } = spec;
  const ready = status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
  return { metadata: { name, labels }, spec: { syncMode, provider, region, zones }, ready };
}

export function transformBinding({ metadata, spec, status = {} }: ResourceBinding, isWorkload: boolean): CachedBinding {
  const statuses = isWorkload ? [] : (status.aggregatedStatus ?? []);
  const { dispatching, dispatchingOnClusters } = spec.suspension ?? {};
  const { application } = spec.failover ?? {};
  const { clusterAffinity = {}, clusterAffinities = [clusterAffinity] } = spec.placement ?? {};
  return {
    affinities: isWorkload
      ? clusterAffinities.map(({ clusterNames, exclude, labelSelector, fieldSelector }) => ({
          clusterNames,
          exclude,
          labelSelector,
          fieldSelector,
        }))
      : undefined,
    suspended: dispatching
      ? (spec.clusters ?? []).map(({ name }) => name)
      : (dispatchingOnClusters?.clusterNames ?? []),
    evictsAfter: application && (application.decisionConditions?.tolerationSeconds ?? DEFAULT_TOLERATION) * 1000,
    evictions: (spec.gracefulEvictionTasks ?? []).map(({ fromCluster, reason }) => ({
      name: fromCluster,
      unhealthy: reason === "ApplicationFailure",
    })),
    uid: spec.resource.uid,
    resourceVersion: isWorkload ? undefined : spec.resource.resourceVersion,
    clusters: (spec.clusters ?? [])
      .map(({ name, replicas = 0 }) => ({ name, replicas }))
      .sort((a, b) => byName.compare(a.name, b.name)),
    scheduled: status.conditions?.some(({ type, status }) => type === "Scheduled" && status === "True") ?? false,
    terminating: metadata.deletionTimestamp ? true : undefined,
    propagateDeps: spec.propagateDeps === true,
    requiredBy: (spec.requiredBy ?? []).map(({ name }) => name),
    policy: metadata.annotations?.["propagationpolicy.karmada.io/name"],
    applied: statuses.filter(({ applied }) => applied).map(({ clusterName }) => clusterName),
  };
}

/** Under a guard, the bot's own generations are negative in Karmada. */
export function generationOf({ metadata }: WorkloadObject): number {
  return Math.abs(Number(metadata.annotations?.[GENERATION_ANNOTATION] ?? 0));
}

function rejectionOf({ status }: Work): string | undefined {
  return status?.conditions
    ?.find(({ type, status }) => type === "Applied" && status === "False")
    ?.message?.slice(0, 5000);
}

function isPartitioned({ partition }: Adapter, manifest: WorkloadObject): boolean {
  return partition !== undefined && !isZero(valueAt(manifest, partition.split("/").slice(1)) as Amount | undefined);
}

/** As on Karmada before v1.11, or where an interpreter of the user's reflects the status without these fields. */
function lacksGeneration(adapter: Adapter, manifest: WorkloadObject, status: Status, hasReported: boolean): boolean {
  // These are read in the member, for which the annotation on the manifest is enough.
  if (adapter.podless || adapter.unreflected) return generationOf(manifest) === 0;
  if (!hasReported) return false;
  // A custom kind's controller may have yet to write its observed generation, and Karmada drops a StatefulSet's.
  const needsObserved = !adapter.observedGeneration && adapter.kind !== "StatefulSet";
  const { resourceTemplateGeneration, generation, observedGeneration } = status;
  return [resourceTemplateGeneration, generation, needsObserved ? observedGeneration : 0].includes(undefined);
}

export function transformWork(adapter: Adapter, work: Work, manifest: WorkloadObject): CachedWork {
  const { health, status = {} } = work.status?.manifestStatuses?.[0] ?? {};
  const counts = adapter.counts(status, manifest.spec);
  const { replicas, updated, available, size = manifest.spec.replicas } = counts;
  // Karmada leaves out a StatefulSet's observed generation, but with these counts nothing else makes it unhealthy.
  const isObserved =
    adapter.kind === "StatefulSet"
      ? health === "Healthy" || [replicas, updated, available].some((count) => count !== size)
      : hasObserved(adapter, status, status.generation);
  // A CronJob's status tells no generation. The probe reads that from the member.
  const isApplied = work.status?.conditions?.some(({ type, status }) => type === "Applied" && status === "True");
  const podless = adapter.podless && {
    observedGeneration: isApplied ? generationOf(manifest) : 0,
    healthy: true,
    hasJobs: Boolean(status.active),
  };
  const isSilent = lacksGeneration(adapter, manifest, status, health === "Healthy" || replicas > 0);
  return {
    ...counts,
    dispatchedGeneration: generationOf(manifest),
    template: fingerprintOf(adapter.template.read(manifest.spec)),
    observedGeneration: isObserved && !isSilent ? Math.abs(status.resourceTemplateGeneration ?? 0) : 0,
    // Karmada calls a workload unhealthy for as long as a partition keeps a pod old.
    healthy: health === "Healthy" || (isPartitioned(adapter, manifest) && updated < replicas),
    error: rejectionOf(work),
    unproven: adapter.unproven?.(status, manifest.spec, health),
    lacksGeneration: isSilent,
    ...podless,
  };
}

export function transformMember(adapter: Adapter, object: WorkloadObject): Report {
  const { replicas, updated, available } = adapter.counts(object.status ?? {}, object.spec);
  const isObserved = object.status?.observedGeneration === object.metadata.generation;
  return {
    observedGeneration: isObserved ? generationOf(object) : 0,
    healthy: isObserved,
    replicas,
    updated,
    available,
  };
}

export function transformJob(work: Work): CachedJob {
  return { status: work.status?.manifestStatuses?.[0]?.status ?? {}, error: rejectionOf(work) };
}
