// Finds a rollout's pods in one member, through Karmada's cluster proxy.
import { hasStatus } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { ContainerStatus, List, Metadata, Pod, WorkloadObject } from "../../kube/types.js";
import { probedWorkloads } from "../../planner/health/probed.js";
import type { LabelSelector } from "../../planner/model/labels.js";
import type { Rollout } from "../../planner/model/rollout.js";
import { isInvolved, viewOf } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { generationOf } from "../cache/transforms.js";
import { CANARY_LABEL, proxied } from "../names.js";
import { hasObserved } from "../workloads/adapter.js";
import { adapterOf } from "../workloads/index.js";

export const MEMBER_TIMEOUT_MS = 3000;

export type ListInMember = <T>(kind: Kind, query: Record<string, string>) => Promise<T[]>;

export interface ProbeResult {
  /** Those that the desired workloads call for. Old pods are left out: a hotfix is not to blame for what it replaces. */
  pods: Pod[];
  /** Of a Deployment: the pods that have stayed on the stable version. */
  stable?: Pod[];
  /** The workload as the member has it, and its pods of other revisions. Not for a Deployment. */
  object?: WorkloadObject;
  outdated?: Pod[];
  /** The workload's status, and so what counts as its newest revision, is about an earlier spec. */
  isBehind?: boolean;
}

/** Whether an error means that the proxy is closed to the bot, and not that the member is away. */
export function hasNoProxy(plane: ControlPlane, cluster: string, error: unknown): boolean {
  // A pull-mode member need not be reachable from the control plane at all.
  const isPull = plane.clusters.get("", cluster)?.spec?.syncMode === "Pull";
  return isPull || hasStatus(error, 401, 403, 404) || (hasStatus(error, 500) && /impersonat/i.test(error.message));
}

export function listerFor(plane: ControlPlane, { workload }: Pick<Rollout, "workload">, cluster: string): ListInMember {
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
function isOf(
  { workload: { kind, name, custom } }: Rollout,
  { metadata: { ownerReferences: [owner] = [] } }: Pod,
): boolean {
  // A custom resource may make its pods through others, which are named after it.
  if (custom) return `${owner?.name}-`.startsWith(`${name}-`);
  return kind === "SidecarSet" || (kind === "Deployment" ? owner?.name.replace(/-[^-]+$/, "") : owner?.name) === name;
}

/** The workloads whose pods in a cluster are the rollout's. Where none has any yet, one still shows that it answers. */
export function probedIn(plane: ControlPlane, rollout: Rollout, cluster: string): Rollout[] {
  if (!rollout.workloads) return [rollout];
  const placed = rollout.workloads.filter(
    (workload) => isInvolved(rollout, workload) && plane.workOf(workload, cluster),
  );
  const views = placed.map((workload) => viewOf(rollout, workload, [cluster]));
  const active = views.filter(
    ({ status: { phase, clusters } }) => phase === "closed" || clusters[cluster]?.stable || clusters[cluster]?.canary,
  );
  return active.length > 0 ? active : [views[0] ?? viewOf(rollout, rollout.workload, [cluster])];
}

export async function probePods(plane: ControlPlane, rollout: Rollout, cluster: string): Promise<ProbeResult> {
  const { namespace, name } = rollout.workload;
  const adapter = adapterOf(rollout.workload);
  // Read before the pods, so that they are no older than its status.
  const path = proxied(cluster, pathOf(adapter.kind, namespace, name));
  const object = adapter.hasCanaryWorkload
    ? undefined
    : await plane.client.request<WorkloadObject>({ path, timeoutMs: MEMBER_TIMEOUT_MS });

  const selector = (object && adapter.selector?.(object.spec)) ?? plane.workloads.get(namespace, name)?.spec.selector;
  const list = <T>(kind: Kind): Promise<T[]> =>
    listerFor(plane, rollout, cluster)<T>(kind, { labelSelector: selectorText(selector ?? {}) });

  if (object && adapter.podless)
    return {
      pods: [],
      isBehind: generationOf(object) !== plane.workOf(rollout.workload, cluster)?.dispatchedGeneration,
    };
  const probed = probedWorkloads(rollout, cluster);
  const isOfCanary = ({ metadata }: Pod): boolean => metadata.labels?.[CANARY_LABEL] === rollout.id;
  const live = (await list<Pod>("Pod")).filter(
    (pod) =>
      !pod.metadata.deletionTimestamp && pod.status?.phase !== "Failed" && (isOfCanary(pod) || isOf(rollout, pod)),
  );
  const pods = live.filter((pod) => (isOfCanary(pod) ? probed.canary : probed.stable));
  if (!object || !adapter.newest) {
    const areWell = pods.every((pod) => isReady(pod) && !containersIn(pod).some(({ restartCount }) => restartCount));
    return {
      pods: areWell ? pods : ofNewestReplicaSets(rollout, pods, await list("ReplicaSet")),
      stable: probed.stable ? undefined : live.filter((pod) => !isOfCanary(pod)),
    };
  }
  const isNewest = await adapter.newest({ object, list });
  return {
    object,
    pods: pods.filter(isNewest),
    outdated: live.filter((pod) => !isNewest(pod)),
    isBehind: !hasObserved(adapter, object.status ?? {}, object.metadata.generation),
  };
}

function ofNewestReplicaSets({ id, workload }: Rollout, pods: Pod[], replicaSets: { metadata: Metadata }[]): Pod[] {
  const newest = new Map<string, { name: string; revision: number }>();
  for (const { metadata } of replicaSets) {
    const owner = metadata.ownerReferences?.[0]?.name ?? "";
    const revision = Number(metadata.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
    const isOurs = owner === workload.name || metadata.labels?.[CANARY_LABEL] === id;
    if (isOurs && revision >= (newest.get(owner)?.revision ?? 0)) newest.set(owner, { name: metadata.name, revision });
  }
  const current = new Set([...newest.values()].map(({ name }) => name));
  return pods.filter(({ metadata }) => current.has(metadata.ownerReferences?.[0]?.name ?? ""));
}

export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator.endsWith("In")) return `${key} ${operator.toLowerCase()} (${values.join()})`;
    return operator === "Exists" ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}
