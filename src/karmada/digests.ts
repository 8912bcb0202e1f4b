// What is kept of each watched object. Works carry whole manifests, Secrets among them; none of that stays in memory.
import type { Deployed } from "../rollout/fleet.js";
import { RECORD_ANNOTATION, typeOf } from "./names.js";
import type { Cluster, Deployment, Metadata, OverridePolicy, ResourceBinding, Work } from "./objects.js";
import { fingerprintOf } from "./template.js";

const GENERATION_ANNOTATION = "resourcetemplate.karmada.io/generation";

export interface WorkDigest extends Omit<Deployed, "intact"> {
  template: string;
}

export interface BindingDigest {
  clusters: { name: string; replicas: number }[];
  scheduled: boolean;
  propagateDeps: boolean;
  requiredBy: string[];
  /** The PropagationPolicy that claims the object. */
  policy?: string;
  /** Where the object has arrived. Left empty for workloads, whose Works say more. */
  applied: string[];
}

export interface ClusterDigest extends Cluster {
  ready: boolean;
}

export interface WorkloadDigest extends Deployment {
  fingerprint: string;
}

export function digestMetadata({ name, namespace, uid, generation, labels, annotations = {} }: Metadata): Metadata {
  const { "kubectl.kubernetes.io/last-applied-configuration": _, [RECORD_ANNOTATION]: __, ...kept } = annotations;
  return { name, namespace, uid, generation, labels, annotations: kept };
}

export function digestWorkload({ metadata, spec }: Deployment): WorkloadDigest {
  return {
    ...typeOf("Deployment"),
    metadata: digestMetadata(metadata),
    spec,
    fingerprint: fingerprintOf(spec.template),
  };
}

export function digestPolicy({ metadata, spec }: OverridePolicy): OverridePolicy {
  return { metadata: digestMetadata(metadata), spec };
}

export function digestCluster({ metadata: { name, labels }, spec = {}, status }: Cluster): ClusterDigest {
  const { syncMode, provider, region, zones } = spec;
  const ready = status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
  return { metadata: { name, labels }, spec: { syncMode, provider, region, zones }, ready };
}

export function digestBinding({ metadata, spec, status = {} }: ResourceBinding): BindingDigest {
  const statuses = metadata.name.endsWith("-deployment") ? [] : (status.aggregatedStatus ?? []);
  return {
    clusters: (spec.clusters ?? []).map(({ name, replicas = 0 }) => ({ name, replicas })),
    scheduled: status.conditions?.some(({ type, status }) => type === "Scheduled" && status === "True") ?? false,
    propagateDeps: spec.propagateDeps === true,
    requiredBy: (spec.requiredBy ?? []).map(({ name }) => name),
    policy: metadata.annotations?.["propagationpolicy.karmada.io/name"],
    applied: statuses.filter(({ applied }) => applied).map(({ clusterName }) => clusterName),
  };
}

export function digestWork({ status: workStatus }: Work, manifest: Deployment): WorkDigest {
  const { health, status = {} } = workStatus?.manifestStatuses?.[0] ?? {};
  const rejection = workStatus?.conditions?.find(({ type, status }) => type === "Applied" && status === "False");
  return {
    held: Number(manifest.metadata.annotations?.[GENERATION_ANNOTATION] ?? 0),
    template: fingerprintOf(manifest.spec.template),
    echoed: status.observedGeneration === status.generation ? (status.resourceTemplateGeneration ?? 0) : 0,
    healthy: health === "Healthy",
    replicas: status.replicas ?? 0,
    updated: status.updatedReplicas ?? 0,
    available: status.availableReplicas ?? 0,
    error: rejection?.message?.slice(0, 300),
  };
}
