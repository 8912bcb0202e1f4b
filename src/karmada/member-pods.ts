// Finds a rollout's pods in one member, through Karmada's cluster proxy.
import type { LabelSelector } from "../rollout/labels.js";
import type { Rollout } from "../rollout/model.js";
import type { ControlPlane } from "./control-plane.js";
import { COPY_LABEL, type Kind, pathOf, proxied } from "./names.js";
import type { ContainerStatus, List, Metadata, Pod, WorkloadObject } from "./objects.js";
import { adapterOf } from "./workloads/index.js";

export const MEMBER_TIMEOUT_MS = 3000;

export type Lister = <T>(kind: Kind, query: Record<string, string>) => Promise<T[]>;

export interface Look {
  /** Those that the bot's orders call for. Old pods are left out: a hotfix is not to blame for what it replaces. */
  pods: Pod[];
  /** Of a Deployment: the pods that have stayed on the stable version. */
  stable?: Pod[];
  /** The workload as the member has it, and its pods of other revisions. Not for a Deployment. */
  object?: WorkloadObject;
  outdated?: Pod[];
  /** The workload's status, and so what counts as its newest revision, is about an earlier spec. */
  isBehind?: boolean;
}

export function listerFor(plane: ControlPlane, { workload }: Rollout, cluster: string): Lister {
  return async <T>(kind: Kind, query: Record<string, string>) => {
    const path = `${proxied(cluster, pathOf(kind, workload.namespace))}?${new URLSearchParams(query).toString()}`;
    return (await plane.client.request<List<T>>({ path, timeoutMs: MEMBER_TIMEOUT_MS })).items;
  };
}

export function isReady({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export function containersIn({ status = {} }: Pod): ContainerStatus[] {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

/** Another workload's pods may match the selector too. A SidecarSet owns none. */
function isOf({ workload: { kind, name } }: Rollout, { metadata: { ownerReferences: [owner] = [] } }: Pod): boolean {
  return kind === "SidecarSet" || (kind === "Deployment" ? owner?.name.replace(/-[^-]+$/, "") : owner?.name) === name;
}

export async function lookInto(plane: ControlPlane, rollout: Rollout, cluster: string): Promise<Look> {
  const { namespace, name } = rollout.workload;
  const adapter = adapterOf(rollout.workload);
  const labelSelector = selectorText(plane.workloads.get(namespace, name)?.spec.selector ?? {});
  const list = <T>(kind: Kind): Promise<T[]> => listerFor(plane, rollout, cluster)<T>(kind, { labelSelector });
  // Read before the pods, so that they are no older than its status.
  const path = proxied(cluster, pathOf(adapter.kind, namespace, name));
  const object = adapter.copied
    ? undefined
    : await plane.client.request<WorkloadObject>({ path, timeoutMs: MEMBER_TIMEOUT_MS });

  const { base, copy, stage } = rollout.clusters[cluster] ?? {};
  const baseCounts = rollout.phase === "closed" || (base && (base.release > 0 || stage?.kind === "stable"));
  const isOfCopy = ({ metadata }: Pod): boolean => metadata.labels?.[COPY_LABEL] === rollout.id;
  const live = (await list<Pod>("Pod")).filter(
    (pod) => !pod.metadata.deletionTimestamp && pod.status?.phase !== "Failed" && (isOfCopy(pod) || isOf(rollout, pod)),
  );
  const pods = live.filter((pod) => (isOfCopy(pod) ? copy && !copy.leaving : baseCounts));
  if (!object || !adapter.newest) {
    const areWell = pods.every((pod) => isReady(pod) && !containersIn(pod).some(({ restartCount }) => restartCount));
    return {
      pods: areWell ? pods : ofNewestReplicaSets(rollout, pods, await list("ReplicaSet")),
      stable: baseCounts ? undefined : live.filter((pod) => !isOfCopy(pod)),
    };
  }
  const isNewest = await adapter.newest({ object, list });
  return {
    object,
    pods: pods.filter(isNewest),
    outdated: pods.filter((pod) => !isNewest(pod)),
    isBehind: object.status?.observedGeneration !== object.metadata.generation,
  };
}

function ofNewestReplicaSets({ id, workload }: Rollout, pods: Pod[], replicaSets: { metadata: Metadata }[]): Pod[] {
  const newest = new Map<string, { name: string; revision: number }>();
  for (const { metadata } of replicaSets) {
    const owner = metadata.ownerReferences?.[0]?.name ?? "";
    const revision = Number(metadata.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
    const isOurs = owner === workload.name || metadata.labels?.[COPY_LABEL] === id;
    if (isOurs && revision >= (newest.get(owner)?.revision ?? 0)) newest.set(owner, { name: metadata.name, revision });
  }
  const current = new Set([...newest.values()].map(({ name }) => name));
  return pods.filter(({ metadata }) => current.has(metadata.ownerReferences?.[0]?.name ?? ""));
}

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator.endsWith("In")) return `${key} ${operator.toLowerCase()} (${values.join()})`;
    return operator === "Exists" ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}
