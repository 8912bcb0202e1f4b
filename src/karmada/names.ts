// Names, labels and API paths of what the bot reads and writes.
import type { BotObject, Rollout, Workload } from "../rollout/model.js";

/** On each object of the bot's: the id of its rollout. */
export const ROLLOUT_LABEL = "rollout-bot/rollout";
/** On the copy's pods, and the one way in which they differ from the base's. */
export const COPY_LABEL = "rollout-bot/copy";
/** On a policy of the bot's that has no namespace: that of its app. */
export const NAMESPACE_ANNOTATION = "rollout-bot/namespace";
export const REVISION_ANNOTATION = "rollout-bot/revision";
export const RECORD_ANNOTATION = "rollout-bot/record";

export const FIELD_MANAGER = "rollout-bot";

/** Of overrides that select by name, the last in the alphabet wins. */
const SORTS_LAST = "zzzzzz";
const STEM_LENGTH = 40;

const POLICY_API = "policy.karmada.io/v1alpha1";
const KRUISE_API = "apps.kruise.io/v1alpha1";
/** The API version and the plural. Kruise's versions are those that Karmada interprets. */
const KINDS = {
  Deployment: ["apps/v1", "deployments"],
  StatefulSet: ["apps/v1", "statefulsets"],
  DaemonSet: ["apps/v1", "daemonsets"],
  CloneSet: [KRUISE_API, "clonesets"],
  AdvancedStatefulSet: ["apps.kruise.io/v1beta1", "statefulsets"],
  AdvancedDaemonSet: [KRUISE_API, "daemonsets"],
  SidecarSet: [KRUISE_API, "sidecarsets"],
  Job: ["batch/v1", "jobs"],
  BroadcastJob: [KRUISE_API, "broadcastjobs"],
  ControllerRevision: ["apps/v1", "controllerrevisions"],
  ReplicaSet: ["apps/v1", "replicasets"],
  Pod: ["v1", "pods"],
  Event: ["v1", "events"],
  Service: ["v1", "services"],
  ConfigMap: ["v1", "configmaps"],
  Secret: ["v1", "secrets"],
  ServiceAccount: ["v1", "serviceaccounts"],
  PersistentVolumeClaim: ["v1", "persistentvolumeclaims"],
  HorizontalPodAutoscaler: ["autoscaling/v2", "horizontalpodautoscalers"],
  FederatedHPA: ["autoscaling.karmada.io/v1alpha1", "federatedhpas"],
  Cluster: ["cluster.karmada.io/v1alpha1", "clusters"],
  ResourceBinding: ["work.karmada.io/v1alpha2", "resourcebindings"],
  ClusterResourceBinding: ["work.karmada.io/v1alpha2", "clusterresourcebindings"],
  Work: ["work.karmada.io/v1alpha1", "works"],
  PropagationPolicy: [POLICY_API, "propagationpolicies"],
  OverridePolicy: [POLICY_API, "overridepolicies"],
  ClusterOverridePolicy: [POLICY_API, "clusteroverridepolicies"],
} as const;

export type Kind = keyof typeof KINDS;

export const KIND_OF = {
  copy: "Deployment",
  placement: "PropagationPolicy",
  copyOverride: "OverridePolicy",
  baseOverride: "OverridePolicy",
} as const satisfies Record<BotObject, Kind>;

export function isClusterScoped(kind: string): boolean {
  return /^(Cluster|(Namespace|SidecarSet)$)/.test(kind);
}

/** Only a ClusterOverridePolicy reaches a workload that has no namespace. */
export function kindOf(object: BotObject, workload: Pick<Workload, "kind">): Kind {
  return object === "baseOverride" && isClusterScoped(workload.kind) ? "ClusterOverridePolicy" : KIND_OF[object];
}

/** Kruise's Advanced kinds go by the names of Kubernetes' own, in another group. */
function apiKind(kind: string): string {
  return kind.replace(/^Advanced/, "");
}

export function typeOf(kind: Kind): { apiVersion: string; kind: string } {
  return { apiVersion: KINDS[kind][0], kind: apiKind(kind) };
}

export function isOfKind(object: { apiVersion: string; kind: string }, kind: Kind): boolean {
  return object.apiVersion === KINDS[kind][0] && object.kind === apiKind(kind);
}

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  const [apiVersion, plural] = KINDS[kind];
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const scope = namespace && !isClusterScoped(kind) ? `/namespaces/${namespace}` : "";
  return `${root}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ""}`;
}

export function proxied(cluster: string, path: string): string {
  return `${pathOf("Cluster", undefined, cluster)}/proxy${path}`;
}

export function bindingName(kind: string, name: string): string {
  return `${name}-${apiKind(kind)}`.toLowerCase();
}

export function namesOf({ id, workload }: Pick<Rollout, "id" | "workload">): Record<BotObject, string> {
  const copy = `${workload.name.slice(0, STEM_LENGTH).replace(/\.$/, "")}-rollout-${id}`;
  return { copy, placement: copy, copyOverride: `${SORTS_LAST}-${copy}-copy`, baseOverride: `${SORTS_LAST}-${copy}` };
}

export function takeoverName(rollout: Pick<Rollout, "id" | "workload">): string {
  return `${namesOf(rollout).copy}-aborted`;
}

/** The same for a workload and all that the bot names after it. Other workloads may share it, so it is no identity. */
export function stemOf(name: string): string {
  const stem = name.replace(`${SORTS_LAST}-`, "").replace(/(-rollout-[a-z0-9]{6}(-[a-z0-9]{4,7})?)+$/, "");
  return stem.slice(0, STEM_LENGTH).replace(/\.$/, "");
}

/** For a kind that the bot has no table of: the plural as Kubernetes guesses it. */
export function pathOfAny(apiVersion: string, kind: string, namespace: string, name: string): string {
  const plural = kind
    .toLowerCase()
    .replace(/s$/, "se")
    .replace(/(?<![aeiou])y$/, "ie");
  const scope = isClusterScoped(kind) ? "" : `/namespaces/${namespace}`;
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}${scope}/${plural}s/${encodeURIComponent(name)}`;
}
