import { randomUUID } from "node:crypto";
import type { V1Container, V1PodSpec, V1ServiceSpec } from "@kubernetes/client-node";
import {
  isDeployment,
  kindOf,
  type Deployment,
  type OverridePolicy,
  type Plain,
  type PropagationPolicy,
  type Resource,
} from "../kinds.js";
import { isRecord, stamped, withMetadata } from "../objects.js";

/** A copy of the object as the API server and Karmada's webhook would store it. */
export function withDefaults(input: Resource, old: Resource | undefined): Resource {
  const object = stamped(input, {});
  if (isDeployment(object)) return { ...object, spec: deploymentSpec(object.spec), status: object.status ?? {} };
  switch (kindOf(object)) {
    case "StatefulSet":
    case "DaemonSet": {
      const spec = compact(object.spec ?? {}) as Deployment["spec"];
      if (spec.template?.spec) fillPod(spec.template.spec);
      return { ...object, spec: { updateStrategy: { type: "RollingUpdate" }, ...spec } };
    }
    case "Service":
      return { ...object, spec: serviceSpec(object.spec as V1ServiceSpec | undefined) };
    case "Namespace":
      return { ...object, status: { phase: "Active" } };
    case "PropagationPolicy":
    case "ClusterPropagationPolicy":
      return propagationPolicy(object as PropagationPolicy, old);
    case "OverridePolicy":
    case "ClusterOverridePolicy":
      return { ...object, spec: { overriders: {}, ...scopedSpec(object as OverridePolicy) } };
    default:
      return object;
  }
}

function fill<T extends object>(target: T | undefined, defaults: Partial<T>): void {
  if (target) Object.assign(target, { ...defaults, ...target });
}

const OMITTED: Record<string, unknown> = { paused: false, minReadySeconds: 0, value: "", initialDelaySeconds: 0 };

/** A deep copy without the empty values that Go's types cannot tell from absent ones. */
function compact(value: unknown, isMap = false): unknown {
  if (Array.isArray(value)) return value.map((item) => compact(item));
  if (!isRecord(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const [key, part] of Object.entries(value)) {
    const holdsMap = /^(labels|annotations|matchLabels|nodeSelector|requests|limits)$/.test(key);
    const empty = Array.isArray(part) ? part.length === 0 : holdsMap && isRecord(part) && !Object.keys(part).length;
    if (part !== null && part !== undefined && !empty && (isMap || part !== OMITTED[key]))
      copy[key] = compact(part, holdsMap);
  }
  return copy;
}

function deploymentSpec(given: unknown): Deployment["spec"] {
  const spec = compact(given ?? {}) as Deployment["spec"];
  fill(spec, { replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600, strategy: {} });
  fill(spec.strategy, { type: "RollingUpdate" });
  if (spec.strategy?.type === "RollingUpdate") {
    spec.strategy.rollingUpdate = { maxSurge: "25%", maxUnavailable: "25%", ...spec.strategy.rollingUpdate };
  }
  if (spec.template?.spec) fillPod(spec.template.spec);
  return spec;
}

function fillPod(pod: V1PodSpec): void {
  fill(pod, {
    dnsPolicy: "ClusterFirst",
    restartPolicy: "Always",
    schedulerName: "default-scheduler",
    securityContext: {},
    terminationGracePeriodSeconds: 30,
  });
  pod.serviceAccount = pod.serviceAccountName ??= pod.serviceAccount;
  for (const container of [...(pod.initContainers ?? []), ...(pod.containers ?? [])]) fillContainer(container);
  for (const { configMap, secret, projected, downwardAPI } of pod.volumes ?? []) {
    fill<{ defaultMode?: number }>(configMap ?? secret ?? projected ?? downwardAPI, { defaultMode: 0o644 });
  }
}

function fillContainer(container: V1Container): void {
  const [name = "", pinned] = (container.image ?? "").split("@");
  const tag = /:([^:/]+)$/.exec(name)?.[1] ?? (pinned ? undefined : "latest");
  fill(container, {
    imagePullPolicy: tag === "latest" ? "Always" : "IfNotPresent",
    terminationMessagePath: "/dev/termination-log",
    terminationMessagePolicy: "File",
    resources: {},
  });
  for (const port of container.ports ?? []) fill(port, { protocol: "TCP" });
  for (const { valueFrom } of container.env ?? []) fill(valueFrom?.fieldRef, { apiVersion: "v1" });
  for (const probe of [container.readinessProbe, container.livenessProbe, container.startupProbe]) {
    fill(probe, { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 });
    fill(probe?.httpGet, { path: "/", scheme: "HTTP" });
  }
  for (const amounts of [container.resources?.requests ?? {}, container.resources?.limits ?? {}]) {
    for (const [resource, amount] of Object.entries<string | number>(amounts)) {
      const millis = Math.round(Number(amount) * 1000);
      if (!Number.isNaN(millis)) amounts[resource] = millis % 1000 ? `${millis}m` : String(millis / 1000);
    }
  }
}

function serviceSpec(spec: Plain<V1ServiceSpec> | undefined): V1ServiceSpec {
  const ports = spec?.ports?.map((port) => ({ protocol: "TCP", targetPort: port.port, ...port }));
  return { type: "ClusterIP", sessionAffinity: "None", ...spec, ports };
}

/** A namespaced policy's selectors are confined to its namespace. */
function scopedSpec<T extends PropagationPolicy | OverridePolicy>({ metadata, spec }: T): T["spec"] {
  const resourceSelectors = spec?.resourceSelectors?.map((s) => ({
    ...s,
    namespace: s.namespace || metadata.namespace,
  }));
  return { ...spec, resourceSelectors };
}

function propagationPolicy(policy: PropagationPolicy, old: Resource | undefined): Resource {
  const idLabel = `${policy.kind.toLowerCase()}.karmada.io/permanent-id`;
  const finalizer = `karmada.io/${policy.metadata.namespace ? "" : "cluster-"}propagation-policy-controller`;
  const spec = scopedSpec(policy);
  const spreadConstraints = spec.placement?.spreadConstraints?.map((constraint) => ({
    spreadByField: constraint.spreadByLabel ? undefined : "cluster",
    minGroups: 1,
    ...constraint,
  }));
  const defaults = {
    conflictResolution: "Abort",
    preemption: "Never",
    priority: 0,
    schedulerName: "default-scheduler",
  };
  const defaulted = { ...policy, spec: { ...defaults, ...spec, placement: { ...spec.placement, spreadConstraints } } };
  const id = old?.metadata.labels?.[idLabel] ?? randomUUID();
  return withMetadata(stamped(defaulted, { [idLabel]: id }), { finalizers: [finalizer] });
}
