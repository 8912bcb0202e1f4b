// The parts of Kubernetes' and Karmada's objects that the bot reads or writes.
import type { Amount } from "../planner/model/amounts.js";
import type { LabelRequirement, Labels, LabelSelector } from "../planner/model/labels.js";
import type { Container, PodTemplate } from "../planner/model/pod-template.js";

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Labels;
  annotations?: Labels;
  creationTimestamp?: string;
  managedFields?: { manager?: string; time?: string; subresource?: string; fieldsV1?: Record<string, unknown> }[];
  ownerReferences?: { apiVersion?: string; kind: string; name: string; uid?: string }[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

interface UpdateSettings {
  maxSurge?: Amount;
  maxUnavailable?: Amount;
  partition?: Amount;
  paused?: boolean;
  podUpdatePolicy?: string;
  selector?: LabelSelector;
  unorderedUpdate?: object;
}

/** The fields of all kinds of workload together. Each adapter reads its own. */
export interface WorkloadSpec {
  replicas?: number;
  paused?: boolean;
  minReadySeconds?: number;
  selector: LabelSelector;
  template: PodTemplate;
  containers?: Container[];
  jobTemplate?: { spec?: { template?: PodTemplate } };
  ordinals?: { start?: number };
  /** Ordinals that an Advanced StatefulSet skips. */
  reserveOrdinals?: unknown[];
  /** Of the pods that a SidecarSet matches. */
  namespace?: string;
  strategy?: { type?: string; rollingUpdate?: UpdateSettings };
  updateStrategy?: UpdateSettings & { type?: string; rollingUpdate?: UpdateSettings };
}

type Count =
  | `${"observedG" | "resourceTemplateG" | "g"}eneration`
  | `${"updatedR" | "availableR" | "r"}eplicas`
  | `${"current" | "desired" | "updated"}NumberScheduled`
  | "numberAvailable"
  | `${"matched" | "updated" | "ready"}Pods`
  | "desired"
  | "succeeded"
  | "failed";

/** Of a workload or a Job, as its member has it or as Karmada reflects it. */
export interface Status extends Partial<Record<Count, number>> {
  updateRevision?: string;
  startTime?: string;
  /** A BroadcastJob's. */
  phase?: string;
  /** A CronJob's running Jobs. */
  active?: unknown;
  conditions?: Condition[];
}

export interface WorkloadObject extends KubeObject {
  spec: WorkloadSpec;
  status?: Status;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

interface Termination {
  reason?: string;
  message?: string;
  exitCode?: number;
  startedAt?: string;
  finishedAt?: string;
}

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string }; running?: object; terminated?: Termination };
  lastState?: { terminated?: Termination };
}

export interface Pod {
  metadata: Metadata;
  spec?: PodTemplate["spec"];
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Cluster {
  metadata: Metadata;
  spec?: { syncMode?: string; provider?: string; region?: string; zones?: string[] };
  status?: { conditions?: Condition[] };
}

export interface ResourceSelector {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name?: string;
  labelSelector?: LabelSelector;
}

export interface ClusterAffinity {
  clusterNames?: string[];
  exclude?: string[];
  labelSelector?: LabelSelector;
  fieldSelector?: { matchExpressions?: LabelRequirement[] };
}

export type Operator = "add" | "remove" | "replace";

export interface ImageOverrider {
  predicate?: { path: string };
  component: "Registry" | "Repository" | "Tag";
  operator: Operator;
  value?: string;
}

export interface ListOverrider {
  containerName: string;
  operator: Operator;
  value?: string[];
}

export interface MapOverrider {
  operator: Operator;
  value?: Labels;
}

export interface PlaintextOverrider {
  path: string;
  operator: Operator;
  value?: unknown;
}

export interface Overriders {
  imageOverrider?: ImageOverrider[];
  commandOverrider?: ListOverrider[];
  argsOverrider?: ListOverrider[];
  labelsOverrider?: MapOverrider[];
  annotationsOverrider?: MapOverrider[];
  fieldOverrider?: { fieldPath: string }[];
  plaintext?: PlaintextOverrider[];
}

export interface OverrideRule {
  targetCluster?: ClusterAffinity;
  overriders?: Overriders;
}

export interface OverridePolicy {
  metadata: Metadata;
  /** A policy without `overrideRules` may be one rule itself, in Karmada's deprecated form. */
  spec: OverrideRule & { resourceSelectors?: ResourceSelector[]; overrideRules?: OverrideRule[] };
}

export interface ResourceBinding {
  metadata: Metadata;
  spec: {
    resource: {
      apiVersion: string;
      kind: string;
      name: string;
      namespace?: string;
      uid?: string;
      resourceVersion?: string;
    };
    propagateDeps?: boolean;
    placement?: { clusterAffinity?: ClusterAffinity; clusterAffinities?: ClusterAffinity[] };
    clusters?: { name: string; replicas?: number }[];
    suspension?: { dispatching?: boolean; dispatchingOnClusters?: { clusterNames?: string[] } };
    failover?: { application?: { decisionConditions?: { tolerationSeconds?: number } } };
    gracefulEvictionTasks?: { fromCluster: string; reason?: string }[];
    requiredBy?: { name: string; clusters?: { name: string }[] }[];
  };
  status?: {
    schedulerObservedGeneration?: number;
    conditions?: Condition[];
    aggregatedStatus?: { clusterName: string; applied?: boolean }[];
  };
}

export interface Work {
  metadata: Metadata;
  spec: { suspendDispatching?: boolean; workload?: { manifests?: KubeObject[] } };
  status?: {
    conditions?: Condition[];
    manifestStatuses?: { health?: string; status?: Status }[];
  };
}

export interface List<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}
