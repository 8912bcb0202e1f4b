// The kinds that the bot reads and writes, and their API paths.

const POLICY_API = "policy.karmada.io/v1alpha1";
const CONFIG_API = "config.karmada.io/v1alpha1";
const GATEWAY_API = "gateway.networking.k8s.io/v1";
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
  CronJob: ["batch/v1", "cronjobs"],
  Job: ["batch/v1", "jobs"],
  BroadcastJob: [KRUISE_API, "broadcastjobs"],
  ControllerRevision: ["apps/v1", "controllerrevisions"],
  ReplicaSet: ["apps/v1", "replicasets"],
  Pod: ["v1", "pods"],
  Event: ["v1", "events"],
  Service: ["v1", "services"],
  EndpointSlice: ["discovery.k8s.io/v1", "endpointslices"],
  HTTPRoute: [GATEWAY_API, "httproutes"],
  Gateway: [GATEWAY_API, "gateways"],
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
  ResourceInterpreterCustomization: [CONFIG_API, "resourceinterpretercustomizations"],
  ResourceInterpreterWebhookConfiguration: [CONFIG_API, "resourceinterpreterwebhookconfigurations"],
} as const;

export type Kind = keyof typeof KINDS;

/** One of the table, or a custom resource, which has a namespace. */
export type AnyKind = Kind | { apiVersion: string; kind: string; plural: string };

/** As a `Workload` has it. */
export function kindName(kind: AnyKind): string {
  return typeof kind === "string" ? kind : kind.kind;
}

/** Kinds are told apart by name alone, so a custom resource cannot have one of these. */
export function isReservedKind(kind: string): boolean {
  const isListed = Object.keys(KINDS).some((known) => known.toLowerCase() === kind.toLowerCase());
  return isListed || isClusterScoped(kind) || apiKind(kind) !== kind;
}

function resourceOf(kind: AnyKind): readonly [apiVersion: string, plural: string] {
  return typeof kind === "string" ? KINDS[kind] : [kind.apiVersion, kind.plural];
}

export function isClusterScoped(kind: string): boolean {
  return /^(Cluster|(Namespace|SidecarSet)$)/.test(kind);
}

/** Kruise's Advanced kinds go by the names of Kubernetes' own, in another group. */
export function apiKind(kind: string): string {
  return kind.replace(/^Advanced/, "");
}

export function typeOf(kind: AnyKind): { apiVersion: string; kind: string } {
  return { apiVersion: resourceOf(kind)[0], kind: apiKind(kindName(kind)) };
}

export function isOfKind(object: { apiVersion: string; kind: string }, kind: AnyKind): boolean {
  const type = typeOf(kind);
  return object.apiVersion === type.apiVersion && object.kind === type.kind;
}

export function pathOf(kind: AnyKind, namespace?: string, name?: string): string {
  const [apiVersion, plural] = resourceOf(kind);
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const scope = namespace && !isClusterScoped(kindName(kind)) ? `/namespaces/${namespace}` : "";
  return `${root}${scope}/${plural}${name ? `/${encodeURIComponent(name)}` : ""}`;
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
