// Names, labels and API paths of what the bot reads and writes.
import type { BotObject, Rollout } from "../rollout/model.js";

/** On each object of the bot's: the id of its rollout. */
export const ROLLOUT_LABEL = "rollout-bot/rollout";
/** On the copy's pods, and the one way in which they differ from the base's. */
export const COPY_LABEL = "rollout-bot/copy";
export const REVISION_ANNOTATION = "rollout-bot/revision";
export const RECORD_ANNOTATION = "rollout-bot/record";

/** Of overrides that select by name, the last in the alphabet wins. */
const SORTS_LAST = "zzzzzz";
const STEM_LENGTH = 40;

const POLICY_API = "policy.karmada.io/v1alpha1";
const KINDS = {
  Deployment: ["apps/v1", "deployments"],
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

export function typeOf(kind: Kind): { apiVersion: string; kind: string } {
  return { apiVersion: KINDS[kind][0], kind };
}

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  const [apiVersion, plural] = KINDS[kind];
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return `${root}${namespace ? `/namespaces/${namespace}` : ""}/${plural}${name ? `/${encodeURIComponent(name)}` : ""}`;
}

export function proxied(cluster: string, path: string): string {
  return `${pathOf("Cluster", undefined, cluster)}/proxy${path}`;
}

export function bindingName(kind: string, name: string): string {
  return `${name}-${kind}`.toLowerCase();
}

export function namesOf({ id, workload }: Pick<Rollout, "id" | "workload">): Record<BotObject, string> {
  const copy = `${workload.name.slice(0, STEM_LENGTH).replace(/\.$/, "")}-rollout-${id}`;
  return { copy, placement: copy, copyOverride: `${SORTS_LAST}-${copy}-copy`, baseOverride: `${SORTS_LAST}-${copy}` };
}

export function takeoverName(rollout: Pick<Rollout, "id" | "workload">): string {
  return `${namesOf(rollout).copy}-aborted`;
}

/** The same for a workload, its binding, and all that the bot names after it. */
export function stemOf(name: string): string {
  const stem = name
    .replace(`${SORTS_LAST}-`, "")
    .replace(/(-rollout-[a-z0-9]{6}(-copy|-aborted)?)?(-deployment)*$/, "");
  return stem.slice(0, STEM_LENGTH).replace(/\.$/, "");
}

/** For a kind that the bot has no table of: the plural as Kubernetes guesses it. */
export function pathOfAny(apiVersion: string, kind: string, namespace: string, name: string): string {
  const plural = kind
    .toLowerCase()
    .replace(/s$/, "se")
    .replace(/(?<![aeiou])y$/, "ie");
  const scope = /^(Cluster|Namespace$)/.test(kind) ? "" : `/namespaces/${namespace}`;
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}${scope}/${plural}s/${encodeURIComponent(name)}`;
}
