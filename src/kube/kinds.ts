// The kinds that the bot reads and writes, and their API paths.

const POLICY_API = "policy.karmada.io/v1alpha1";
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
} as const;

export type Kind = keyof typeof KINDS;

export function isClusterScoped(kind: string): boolean {
  return /^(Cluster|(Namespace|SidecarSet)$)/.test(kind);
}

/** Kruise's Advanced kinds go by the names of Kubernetes' own, in another group. */
export function apiKind(kind: string): string {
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

/** For a kind that the bot has no table of: the plural as Kubernetes guesses it. */
export function pathOfAny(apiVersion: string, kind: string, namespace: string, name: string): string {
  const plural = kind
    .toLowerCase()
    .replace(/s$/, "se")
    .replace(/(?<![aeiou])y$/, "ie");
  const scope = isClusterScoped(kind) ? "" : `/namespaces/${namespace}`;
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}${scope}/${plural}s/${encodeURIComponent(name)}`;
}
