// What the bot has to know of a kind of workload, and the parts that several kinds share.
import type { AnyKind, Kind } from "../../kube/kinds.js";
import type { Pod, Status, WorkloadObject, WorkloadSpec } from "../../kube/types.js";
import { type Amount, isZero } from "../../planner/model/amounts.js";
import type { LabelSelector } from "../../planner/model/labels.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Limits } from "../../planner/model/spec.js";

/** Values by JSON pointer. */
export type Fields = Record<string, unknown>;

export interface Counts {
  replicas: number;
  updated: number;
  available: number;
  /** How many pods there should be, where the member decides that and not the scheduler. */
  size?: number;
}

/** A workload as one member has it. */
export interface InMember {
  object: WorkloadObject;
  /** Lists what the workload's selector matches. */
  list: <T>(kind: Kind) => Promise<T[]>;
}

export interface Adapter {
  kind: AnyKind;
  /** As people call it. */
  title: string;
  /** Whether new pods can run in a canary workload. A workload that owns volumes or nodes is never copied. */
  hasCanaryWorkload?: true;
  /** Its pods come and go by a schedule, so it has a release as soon as the member has its spec. */
  podless?: true;
  /** It may restart a pod's containers with a new image, and keep the pod. */
  updatesInPlace?: true;
  /** The field that says how many pods stay old. */
  partition?: string;
  /** Why that field would not keep the number of pods that it says. */
  refuseSplit?(spec: Pick<WorkloadSpec, "reserveOrdinals" | "updateStrategy">): string | undefined;
  template: {
    path: string;
    read(spec: WorkloadSpec): PodTemplate;
    /** What goes at `path`. */
    write(template: PodTemplate): unknown;
  };
  counts(status: Status, spec: WorkloadSpec): Counts;
  /** Where that is not `status.observedGeneration`. */
  observedGeneration?(status: Status): number | undefined;
  /** What a Work lacks to prove a success, for a kind whose interpreter is not known. */
  unproven?(status: Status, spec: WorkloadSpec, health: string | undefined): string[];
  /** Of its pods, where that is not `spec.selector`. */
  selector?(spec: WorkloadSpec): LabelSelector;
  /** Karmada reflects no generation, so the bot watches the object in each member. */
  unreflected?: true;
  ownLimits(spec: WorkloadSpec): { surge: Amount; unavailable: Amount };
  /** Missing where `--surge` and `--unavailable` are refused. */
  limitFields?: (limits: Limits) => Fields;
  /** Why those options cannot be these. */
  refuseLimits?(limits: Limits): string | undefined;
  /** Why its pods would not follow a change of the template. */
  obstacle(spec: WorkloadSpec): string | undefined;
  /** Why it cannot roll out a change to this field of the template. */
  refuseChange?(path: string[], spec: WorkloadSpec): string | undefined;
  /** Tells the pods of the newest revision. A Deployment's go by ReplicaSet, as its canary workload's do. */
  newest?(member: InMember): Promise<(pod: Pod) => boolean>;
  /** Whether the controller waits for this pod to be ready before it would replace it. */
  waitsFor?: (pod: Pod, object: WorkloadObject) => boolean;
  /** A pattern for what follows the workload's name in its pods' names. */
  podSuffix?: string;
}

export const REVISION_LABEL = "controller-revision-hash";

export const POD_TEMPLATE: Adapter["template"] = {
  path: "/spec/template",
  read: ({ template }) => template,
  write: (template) => template,
};

/** Whether the controller has acted on this generation of the member's object. */
export function hasObserved(adapter: Adapter, status: Status, generation: number | undefined): boolean {
  if (!adapter.observedGeneration) return status.observedGeneration === generation;
  return generation !== undefined && adapter.observedGeneration(status) === generation;
}

export function replicaCounts({ replicas = 0, updatedReplicas = 0, availableReplicas = 0 }: Status): Counts {
  return { replicas, updated: updatedReplicas, available: availableReplicas };
}

/** Kruise keeps these settings in `updateStrategy` itself for some kinds, and in its `rollingUpdate` for others. */
export function strategyObstacle({ updateStrategy = {} }: WorkloadSpec): string | undefined {
  const { type, paused, partition, selector } = { ...updateStrategy, ...updateStrategy.rollingUpdate };
  if (type === "OnDelete" || type === "NotUpdate")
    return `has the ${type} update strategy, so its pods would never change`;
  if (paused) return "is paused, so its pods would never change";
  if (!isZero(partition)) return `has a partition of its own (${partition}), so some pods would never change`;
  return selector && "updates only what its update strategy selects, so some pods would never change";
}

export function isImage([, list, , field]: string[]): boolean {
  return list === "containers" && field === "image";
}

/** Kruise's webhook would turn such a change down, but only in the member. */
export function refuseUnlessInPlace(path: string[], { updateStrategy }: WorkloadSpec): string | undefined {
  const isInPlaceOnly = [updateStrategy?.type, updateStrategy?.rollingUpdate?.podUpdatePolicy].includes("InPlaceOnly");
  const fits = path[0] === "metadata" || isImage(path);
  return isInPlaceOnly && !fits ? "is updated InPlaceOnly, which changes no more than images and metadata" : undefined;
}

export function ofUpdateRevision({ object: { status } }: InMember): Promise<(pod: Pod) => boolean> {
  // Kruise may label a pod with the revision's hash alone.
  return Promise.resolve(({ metadata }) =>
    `-${status?.updateRevision}`.endsWith(`-${metadata.labels?.[REVISION_LABEL]}`),
  );
}
