// The parts of Kubernetes' and Karmada's objects that the bot reads or writes.
import type { LabelRequirement, Labels, LabelSelector } from "../rollout/labels.js";
import type { PodTemplate } from "../rollout/pod-template.js";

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
  ownerReferences?: { kind: string; name: string }[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  message?: string;
}

export interface Deployment extends KubeObject {
  spec: {
    replicas?: number;
    paused?: boolean;
    minReadySeconds?: number;
    selector: LabelSelector;
    template: PodTemplate;
    strategy?: { type?: string; rollingUpdate?: { maxSurge?: number | string; maxUnavailable?: number | string } };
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
    propagateDeps?: boolean;
    clusters?: { name: string; replicas?: number }[];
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
    manifestStatuses?: { health?: string; status?: Record<string, number | undefined> }[];
  };
}

export interface List<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}
