// Looks into a member through Karmada's cluster proxy: does it answer, and why is a pod of the release not ready?
import { redactText } from "../redact.js";
import type { LabelSelector } from "../rollout/labels.js";
import type { Inspection, Rollout } from "../rollout/model.js";
import { hasStatus } from "./client.js";
import type { ControlPlane } from "./control-plane.js";
import { COPY_LABEL, type Kind, pathOf, proxied } from "./names.js";
import type { Condition, List, Metadata } from "./objects.js";

const TIMEOUT_MS = 3000;
const HOPELESS = new Set([
  "ImagePullBackOff",
  "ErrImagePull",
  "InvalidImageName",
  "CrashLoopBackOff",
  "CreateContainerConfigError",
]);

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string } };
  lastState?: { terminated?: { reason?: string; exitCode?: number } };
}

export interface Pod {
  metadata: Metadata;
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

interface KubeEvent {
  involvedObject: { name: string };
  reason: string;
  message?: string;
}

type Lister = <T>(kind: Kind, query: Record<string, string>) => Promise<T[]>;

function listerFor(plane: ControlPlane, { workload }: Rollout, cluster: string): Lister {
  return async <T>(kind: Kind, query: Record<string, string>) => {
    const path = `${proxied(cluster, pathOf(kind, workload.namespace))}?${new URLSearchParams(query).toString()}`;
    return (await plane.client.request<List<T>>({ path, timeoutMs: TIMEOUT_MS })).items;
  };
}

export async function inspect(
  plane: ControlPlane,
  rollout: Rollout,
  cluster: string,
): Promise<Omit<Inspection, "at"> & { pods?: string[] }> {
  let pods: Pod[];
  try {
    pods = await orderedPods(plane, rollout, cluster);
  } catch (error) {
    // Karmada is too busy, which says nothing about the member.
    if (hasStatus(error, 429)) throw error;
    // A pull-mode member need not be reachable from the control plane at all.
    const isPull = plane.clusters.get("", cluster)?.spec?.syncMode === "Pull";
    const hasNoProxy = hasStatus(error, 401, 403, 404) || (hasStatus(error, 500) && /impersonat/i.test(error.message));
    return { reach: isPull || hasNoProxy ? "denied" : "unreachable" };
  }
  const unready = pods.filter((pod) => !isReady(pod));
  const problems = unready.flatMap((pod) => problemOf(pod) ?? []);
  const known = problems.find(({ hopeless }) => hopeless) ?? problems[0];
  if (known) return { reach: "ok", problem: { ...known, text: redactText(known.text).slice(0, 300) } };
  if (unready.length === 0 && rollout.clusters[cluster]?.reachedAt !== undefined) {
    return { reach: "ok", pods: pods.map(({ metadata }) => metadata.name) };
  }

  const warning = await warningAbout(listerFor(plane, rollout, cluster), rollout, unready).catch(() => undefined);
  const text = warning ?? (unready[0] && `pod ${unready[0].metadata.name} is not ready yet`);
  return { reach: "ok", problem: text ? { text, hopeless: false } : undefined };
}

export function isReady({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** The pods that the bot's orders call for. Old pods are left out: a hotfix is not to blame for what it replaces. */
export async function orderedPods(plane: ControlPlane, rollout: Rollout, cluster: string): Promise<Pod[]> {
  const { namespace, name } = rollout.workload;
  const list = listerFor(plane, rollout, cluster);
  const labelSelector = selectorText(plane.workloads.get(namespace, name)?.spec.selector ?? {});
  const all = await list<Pod>("Pod", { labelSelector });
  const { base, copy, stage } = rollout.clusters[cluster] ?? {};
  const baseCounts = base && (base.release > 0 || stage?.kind === "stable");
  const pods = all.filter(({ metadata, status }) => {
    const ofCopy = metadata.labels?.[COPY_LABEL] === rollout.id;
    return !metadata.deletionTimestamp && status?.phase !== "Failed" && (ofCopy ? copy && !copy.leaving : baseCounts);
  });
  if (pods.every(isReady)) return pods;

  const newest = new Map<string, { name: string; revision: number }>();
  for (const { metadata } of await list<{ metadata: Metadata }>("ReplicaSet", { labelSelector })) {
    const owner = metadata.ownerReferences?.[0]?.name ?? "";
    const revision = Number(metadata.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
    const isOurs = owner === name || metadata.labels?.[COPY_LABEL] === rollout.id;
    if (isOurs && revision >= (newest.get(owner)?.revision ?? 0)) newest.set(owner, { name: metadata.name, revision });
  }
  const current = new Set([...newest.values()].map((replicaSet) => replicaSet.name));
  return pods.filter(({ metadata }) => current.has(metadata.ownerReferences?.[0]?.name ?? ""));
}

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator.endsWith("In")) return `${key} ${operator.toLowerCase()} (${values.join()})`;
    return operator === "Exists" ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}

function problemOf({ status = {} }: Pod): Inspection["problem"] {
  for (const { name, state, lastState, restartCount } of [
    ...(status.initContainerStatuses ?? []),
    ...(status.containerStatuses ?? []),
  ]) {
    const { reason = "", message } = state?.waiting ?? {};
    if (!HOPELESS.has(reason)) continue;
    const { reason: ending, exitCode } = lastState?.terminated ?? {};
    const crash = `${restartCount} restarts${ending ? `, last ${ending} with exit code ${exitCode}` : ""}`;
    const detail = reason === "CrashLoopBackOff" ? crash : message;
    return { text: `${reason} in container ${name}${detail ? ` (${detail})` : ""}`, hopeless: true };
  }
  const unscheduled = status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  return unscheduled && { text: `a pod cannot be scheduled: ${unscheduled.message}`, hopeless: false };
}

async function warningAbout(list: Lister, { workload }: Rollout, pods: Pod[]): Promise<string | undefined> {
  const names = new Set(pods.map(({ metadata }) => metadata.name));
  const events = await list<KubeEvent>("Event", { fieldSelector: "type=Warning" });
  const event = events.findLast(({ involvedObject: { name }, reason }) =>
    names.size > 0 ? names.has(name) : reason === "FailedCreate" && name.startsWith(`${workload.name}-`),
  );
  // A probe's or a hook's message goes on with the program's own output, which is not for the channel.
  const message = /Unhealthy|Hook/.test(event?.reason ?? "") ? event?.message?.split(/[:(]/)[0] : event?.message;
  return event && redactText(`${event.reason}: ${message}`).slice(0, 300);
}
