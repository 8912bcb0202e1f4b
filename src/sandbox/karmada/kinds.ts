import type { V1ContainerStatus, V1DeploymentSpec, V1PodSpec, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { ClusterAffinity, OverrideRule, ResourceSelector } from "../../kube/types.js";
import type { Labels } from "../../planner/model/labels.js";

export type { Labels };

/** The client's models are classes, but these objects are plain JSON. */
export type Plain<T> = T extends Date ? T : { [Field in keyof T]: Plain<T[Field]> };

interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller: boolean;
  blockOwnerDeletion: boolean;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface ManagedFields {
  manager: string;
  operation: "Update";
  apiVersion: string;
  time: string;
  fieldsType: "FieldsV1";
  fieldsV1: Record<string, unknown>;
}

export interface Resource {
  apiVersion: string;
  kind: Kind;
  metadata: Metadata;
  spec?: unknown;
  status?: unknown;
}

interface Shaped<Spec, Status = unknown> extends Resource {
  spec: Spec;
  status?: Status;
}

export interface Condition {
  type: string;
  status: "True" | "False";
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Counts {
  observedGeneration?: number;
  replicas?: number;
  updatedReplicas?: number;
  readyReplicas?: number;
  availableReplicas?: number;
  unavailableReplicas?: number;
}

export type Deployment = Shaped<Plain<V1DeploymentSpec> & { replicas: number }, Counts & { conditions?: Condition[] }>;
export type ReplicaSet = Shaped<{ replicas: number; selector: object; template: Plain<V1PodTemplateSpec> }, Counts>;
export type Pod = Shaped<
  V1PodSpec,
  { phase: string; conditions?: Condition[]; containerStatuses?: V1ContainerStatus[] }
>;

interface Taint {
  key?: string;
  value?: string;
  effect?: string;
}
export type Cluster = Shaped<{ syncMode: string; region?: string; taints?: Taint[] }, { conditions: Condition[] }>;

export interface Placement {
  clusterAffinity?: ClusterAffinity;
  clusterAffinities?: ClusterAffinity[];
  clusterTolerations?: (Taint & { operator?: string })[];
  spreadConstraints?: { spreadByField?: string; spreadByLabel?: string; minGroups?: number; maxGroups?: number }[];
  replicaScheduling?: {
    replicaSchedulingType?: string;
    weightPreference?: { staticWeightList?: { targetCluster: ClusterAffinity; weight: number }[] };
  };
}

/** What a policy hands down to the bindings that it creates. */
interface Propagation {
  placement?: Placement;
  propagateDeps?: boolean;
  conflictResolution?: string;
  preserveResourcesOnDeletion?: boolean;
  suspension?: { dispatching?: boolean; dispatchingOnClusters?: { clusterNames?: string[] } };
}

export type PropagationPolicy = Shaped<Propagation & { resourceSelectors?: ResourceSelector[]; priority?: number }>;
export type OverridePolicy = Shaped<{
  resourceSelectors?: ResourceSelector[];
  overrideRules?: OverrideRule[];
}>;

export interface Target {
  name: string;
  replicas?: number;
}

export interface Reflection {
  health: "Healthy" | "Unhealthy" | "Unknown";
  status?: Counts & { generation?: number; resourceTemplateGeneration?: number };
}

export type Binding = Shaped<
  Propagation & {
    resource: { apiVersion: string; kind: Kind } & Pick<Metadata, "name" | "namespace" | "uid" | "resourceVersion">;
    replicas?: number;
    replicaRequirements?: object;
    clusters?: Target[];
    requiredBy?: { namespace?: string; name: string; clusters?: Target[] }[];
  },
  {
    conditions?: Condition[];
    schedulerObservedGeneration?: number;
    aggregatedStatus?: (Reflection & { clusterName: string; applied?: boolean; appliedMessage?: string })[];
  }
>;

export type Work = Shaped<
  { workload: { manifests: [Resource] }; suspendDispatching: boolean; preserveResourcesOnDeletion: boolean },
  { conditions?: Condition[]; manifestStatuses?: (Reflection & { identifier: object })[] }
>;

interface Shapes {
  Deployment: Deployment;
  ReplicaSet: ReplicaSet;
  Pod: Pod;
  Cluster: Cluster;
  PropagationPolicy: PropagationPolicy;
  ClusterPropagationPolicy: PropagationPolicy;
  OverridePolicy: OverridePolicy;
  ClusterOverridePolicy: OverridePolicy;
  ResourceBinding: Binding;
  Work: Work;
}
export type Shape<K extends Kind> = K extends keyof Shapes ? Shapes[K] : Resource;

const KRUISE = "apps.kruise.io/v1alpha1";
const POLICY = "policy.karmada.io/v1alpha1";

export const KINDS = {
  Namespace: { apiVersion: "v1", plural: "namespaces", clusterScoped: true },
  Service: { apiVersion: "v1", plural: "services" },
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  Secret: { apiVersion: "v1", plural: "secrets" },
  ServiceAccount: { apiVersion: "v1", plural: "serviceaccounts" },
  Event: { apiVersion: "v1", plural: "events" },
  Pod: { apiVersion: "v1", plural: "pods" },
  Deployment: { apiVersion: "apps/v1", plural: "deployments" },
  ReplicaSet: { apiVersion: "apps/v1", plural: "replicasets" },
  StatefulSet: { apiVersion: "apps/v1", plural: "statefulsets" },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets" },
  ControllerRevision: { apiVersion: "apps/v1", plural: "controllerrevisions" },
  Job: { apiVersion: "batch/v1", plural: "jobs" },
  CloneSet: { apiVersion: KRUISE, plural: "clonesets" },
  AdvancedStatefulSet: { apiVersion: "apps.kruise.io/v1beta1", plural: "statefulsets" },
  AdvancedDaemonSet: { apiVersion: KRUISE, plural: "daemonsets" },
  SidecarSet: { apiVersion: KRUISE, plural: "sidecarsets", clusterScoped: true },
  BroadcastJob: { apiVersion: KRUISE, plural: "broadcastjobs" },
  EndpointSlice: { apiVersion: "discovery.k8s.io/v1", plural: "endpointslices" },
  Gateway: { apiVersion: "gateway.networking.k8s.io/v1", plural: "gateways" },
  HTTPRoute: { apiVersion: "gateway.networking.k8s.io/v1", plural: "httproutes" },
  Ingress: { apiVersion: "networking.k8s.io/v1", plural: "ingresses" },
  HorizontalPodAutoscaler: { apiVersion: "autoscaling/v2", plural: "horizontalpodautoscalers" },
  FederatedHPA: { apiVersion: "autoscaling.karmada.io/v1alpha1", plural: "federatedhpas" },
  Cluster: { apiVersion: "cluster.karmada.io/v1alpha1", plural: "clusters", clusterScoped: true },
  PropagationPolicy: { apiVersion: POLICY, plural: "propagationpolicies" },
  ClusterPropagationPolicy: { apiVersion: POLICY, plural: "clusterpropagationpolicies", clusterScoped: true },
  OverridePolicy: { apiVersion: POLICY, plural: "overridepolicies" },
  ClusterOverridePolicy: { apiVersion: POLICY, plural: "clusteroverridepolicies", clusterScoped: true },
  ResourceBinding: { apiVersion: "work.karmada.io/v1alpha2", plural: "resourcebindings" },
  Work: { apiVersion: "work.karmada.io/v1alpha1", plural: "works" },
};
export type Kind = keyof typeof KINDS;
export const ALL_KINDS = Object.keys(KINDS) as Kind[];

/** The kinds that a policy can send to members. Members have a controller for Deployments alone. */
export const TEMPLATE_KINDS: readonly Kind[] = [
  "Deployment",
  "StatefulSet",
  "DaemonSet",
  "Job",
  ...ALL_KINDS.filter((kind) => KINDS[kind].apiVersion.includes("kruise")),
  "Service",
  "Ingress",
  "HTTPRoute",
  "ConfigMap",
  "Secret",
  "ServiceAccount",
  "HorizontalPodAutoscaler",
];

/** Kruise's Advanced kinds go by the names of Kubernetes' own, in another group. */
export function kindOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Kind {
  return (apiVersion.includes("kruise") && `Advanced${kind}` in KINDS ? `Advanced${kind}` : kind) as Kind;
}

/** The scheduler shares out its replicas. */
export const isReplicated = (object: Resource): object is Deployment =>
  ["Deployment", "StatefulSet", "CloneSet"].includes(object.kind);
export const isNamespaced = (kind: Kind): boolean => !("clusterScoped" in KINDS[kind]);
export const isKarmadaKind = (kind: Kind): boolean => KINDS[kind].apiVersion.includes("karmada.io");
export const isDeployment = (object: Resource): object is Deployment => object.kind === "Deployment";
