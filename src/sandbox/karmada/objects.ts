import { createHash } from "node:crypto";
import type { V1PodSpec } from "@kubernetes/client-node";
import { KINDS, type Condition, type Kind, type Labels, type Metadata, type Resource } from "./kinds.js";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Equality as JSON sees it: an undefined field is an absent one. Shared parts cost nothing. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => same(item, b[i]));
  if (!isRecord(a) || !isRecord(b)) return false;
  for (const key in a) if (!same(a[key], b[key])) return false;
  for (const key in b) if (b[key] !== undefined && a[key] === undefined) return false;
  return true;
}

/** Whether an object came, went, or changed in more than its status. */
export function edited(object: Resource | undefined, old: Resource | undefined): boolean {
  const content = (of: Resource): object => ({
    ...withMetadata(of, { resourceVersion: undefined }),
    status: undefined,
  });
  return !object || !old || !same(content(object), content(old));
}

export function digest(value: unknown): string {
  const sorted = (_key: string, part: unknown): unknown =>
    isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash("sha1").update(JSON.stringify(value, sorted)).digest("hex").slice(0, 10);
}

export const timestamp = (): string => `${new Date().toISOString().slice(0, 19)}Z`;

export const header = (kind: Kind): Pick<Resource, "apiVersion" | "kind"> => ({
  apiVersion: KINDS[kind].apiVersion,
  kind: kind.replace("Advanced", "") as Kind,
});

export function withMetadata<T extends Resource>(object: T, metadata: Partial<Metadata>): T {
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

/** Adds labels and annotations. An undefined value removes one. */
export function stamped<T extends Resource>(object: T, labels: Partial<Labels>, annotations: Partial<Labels> = {}): T {
  const merge = (base: Labels | undefined, changes: Partial<Labels>): Labels | undefined => {
    const entries = Object.entries({ ...base, ...changes }).filter(([, value]) => value !== undefined);
    return entries.length > 0 ? (Object.fromEntries(entries) as Labels) : undefined;
  };
  const { metadata } = object;
  return withMetadata(object, {
    labels: merge(metadata.labels, labels),
    annotations: merge(metadata.annotations, annotations),
  });
}

export function ownedBy({ apiVersion, kind, metadata }: Resource): Metadata["ownerReferences"] {
  return [
    { apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "", controller: true, blockOwnerDeletion: true },
  ];
}

export function withCondition(conditions: Condition[] | undefined, next: Condition): Condition[] {
  const all = conditions ?? [];
  const old = all.find(({ type }) => type === next.type);
  const dated = { ...next, lastTransitionTime: old?.status === next.status ? old.lastTransitionTime : timestamp() };
  return old ? all.map((condition) => (condition === old ? dated : condition)) : [...all, dated];
}

export function holds(object: { status?: { conditions?: Condition[] } } | undefined, type: string): boolean {
  return object?.status?.conditions?.some((c) => c.type === type && c.status === "True") ?? false;
}

/** Kubernetes leaves a zero out of its JSON, so a client must not count on the field. */
export const omitZero = (count: number | undefined): number | undefined => count || undefined;

export function sum<T>(items: readonly T[], count: (item: T) => number | undefined): number {
  return items.reduce((total, item) => total + (count(item) ?? 0), 0);
}

export interface PodReference {
  kind: "ConfigMap" | "Secret" | "ServiceAccount";
  name: string;
  /** The pod cannot start without it. */
  required: boolean;
}

export function podReferences(pod: V1PodSpec | undefined): PodReference[] {
  const found: PodReference[] = [];
  const add = (kind: PodReference["kind"], source: { name?: string; optional?: boolean } | undefined): void => {
    if (source?.name) found.push({ kind, name: source.name, required: !source.optional });
  };
  for (const { env, envFrom } of [...(pod?.initContainers ?? []), ...(pod?.containers ?? [])]) {
    for (const { valueFrom } of env ?? []) {
      add("ConfigMap", valueFrom?.configMapKeyRef);
      add("Secret", valueFrom?.secretKeyRef);
    }
    for (const { configMapRef, secretRef } of envFrom ?? []) {
      add("ConfigMap", configMapRef);
      add("Secret", secretRef);
    }
  }
  for (const { configMap, secret, projected } of pod?.volumes ?? []) {
    add("ConfigMap", configMap);
    add("Secret", { name: secret?.secretName, optional: secret?.optional });
    for (const source of projected?.sources ?? []) {
      add("ConfigMap", source.configMap);
      add("Secret", source.secret);
    }
  }
  for (const { name } of pod?.imagePullSecrets ?? []) add("Secret", { name, optional: true });
  if (pod?.serviceAccountName !== "default") add("ServiceAccount", { name: pod?.serviceAccountName, optional: true });
  return found;
}
