// Identity and differences of pod templates.
import { hash } from "node:crypto";
import diff from "microdiff";
import { redactObject, type Redactor, redactorFor } from "../common/redact.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Change } from "../planner/model/release.js";
import type { Dependency, Revision } from "../planner/model/revision.js";
import { withConfigMaps } from "./config-map.js";

/** Ignores the order of keys and nulls, which differ between API servers and mean nothing. */
export function fingerprintOf(value: unknown): string {
  const canonical = JSON.stringify(value, (_, item: unknown) => {
    if (item === null) return undefined;
    if (typeof item !== "object" || Array.isArray(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return hash("sha256", canonical, "base64url").slice(0, 22);
}

/**
 * From the template as its author wrote it. Without overrides and ConfigMaps, its fingerprint is the same with a guard
 * as without. A policy's name is no part of it, and under a guard neither is whether pods read a copy.
 */
export function revisionOf(
  written: PodTemplate,
  overrides?: Revision["overrides"],
  configMaps: Revision["configMaps"] = {},
): Revision {
  const rules = overrides?.map(({ targetCluster, overriders }) => [targetCluster ?? {}, overriders]) ?? [];
  const contents = Object.entries(configMaps).map(([name, { hash }]) => [name, hash]);
  if (contents.length === 0)
    return { template: written, overrides, fingerprint: fingerprintOf(rules.length > 0 ? [written, rules] : written) };
  const template = withConfigMaps(written, { configMaps });
  const fingerprint = fingerprintOf(overrides ? [written, rules, Object.fromEntries(contents)] : template);
  return { template, overrides, configMaps, fingerprint };
}

/** Lists of named things become maps, so that an insertion is one difference and not a shift of all that follow. */
export function keyedByName(template: PodTemplate, shown = template): Record<string, unknown> {
  const isNamed = (item: unknown): item is { name: string } => typeof (item as { name?: unknown })?.name === "string";
  // `shown` has the same shape with other values, and the names are the template's.
  const keyed = (item: unknown, value: unknown): unknown => {
    if (typeof item !== "object") return value;
    if (item === null) return undefined;
    const isList = Array.isArray(item);
    if (isList && new Set(item.filter(isNamed).map(({ name }) => name)).size !== item.length)
      return JSON.stringify(value);
    const entries = Object.entries(item).map(([key, child]: [string, unknown]) => [
      isList && isNamed(child) ? child.name : key,
      keyed(child, valueAt(value, [key])),
    ]);
    return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
  };
  return keyed(template, shown) as Record<string, unknown>;
}

export function differencesOf(from: PodTemplate, to: PodTemplate): { path: string[] }[] {
  const differences = diff(keyedByName(from), keyedByName(to), { cyclesFix: false });
  return differences.map(({ path }) => ({ path: path.map(String) }));
}

export function valueAt(tree: unknown, path: string[]): unknown {
  return path.reduce((node, key) => (node as Record<string, unknown> | undefined)?.[key], tree);
}

/** Secrets are hidden after the comparison, so a change of one alone is still listed. */
export function changesBetween(from: PodTemplate, to: PodTemplate, hide: Redactor = redactorFor(from, to)): Change[] {
  const onlyContainer = from.spec.containers.length === 1 && to.spec.containers.length === 1;
  const [before, after] = [from, to].map((template) => keyedByName(template, redactObject(template, hide)));
  return differencesOf(from, to).map(({ path }) => {
    const field = fieldName(path, onlyContainer);
    return { field, from: show(valueAt(before, path)), to: show(valueAt(after, path)) };
  });
}

export function fieldName(path: string[], onlyContainer: boolean): string {
  const [, list, container, ...rest] = path;
  if (!/^(c|initC)ontainers$/.test(list ?? "") || rest.length === 0) return path.slice(1).join(".") || path.join();
  const field = rest[0] === "env" && rest[1] ? `env ${rest[1]}` : rest.join(".");
  return onlyContainer && list === "containers" ? field : `${container}: ${field}`;
}

function show(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const plain = typeof value === "string" ? value : (value as { value?: unknown }).value;
  return typeof plain === "string" ? plain : JSON.stringify(value);
}

const REFERENCES: Record<string, [kind: string, nameField: string]> = {
  configMap: ["ConfigMap", "name"],
  configMapRef: ["ConfigMap", "name"],
  configMapKeyRef: ["ConfigMap", "name"],
  secretRef: ["Secret", "name"],
  secretKeyRef: ["Secret", "name"],
  imagePullSecrets: ["Secret", "name"],
  secret: ["Secret", "secretName"],
  persistentVolumeClaim: ["PersistentVolumeClaim", "claimName"],
};

export interface Reference extends Dependency {
  optional: boolean;
}

/** The objects that a pod names, by "Kind/name". */
export function referencesOf({ spec }: PodTemplate): Map<string, Reference> {
  const found = new Map<string, Reference>();
  const add = (kind: string, name: unknown, optional: boolean): void => {
    const id = `${kind}/${String(name)}`;
    if (typeof name === "string")
      found.set(id, { kind, name, optional: optional && found.get(id)?.optional !== false });
  };
  JSON.stringify(spec, (key, value: unknown) => {
    if (key === "serviceAccountName" && value !== "default") add("ServiceAccount", value, false);
    const [kind, nameField] = Object.hasOwn(REFERENCES, key) ? (REFERENCES[key] ?? []) : [];
    for (const item of kind && value ? ([value].flat() as Record<string, unknown>[]) : []) {
      add(kind ?? "", item[nameField ?? ""] ?? item.name, item.optional === true);
    }
    return value;
  });
  return found;
}
