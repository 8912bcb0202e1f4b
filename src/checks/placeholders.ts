import { KNOWN, PLACEHOLDER, timeOf } from "../config/placeholders.js";
import { namesOf } from "../karmada/names.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { workloadsOf } from "../planner/model/workloads.js";
import type { CheckContext } from "./provider.js";

function valueOf(name: string, { rollout, cluster, labels, pods }: CheckContext): string {
  const fixed = { app: rollout.app, namespace: rollout.workload.namespace, workload: rollout.workload.name, cluster };
  const known = new Map([
    ...Object.entries(fixed),
    ...(pods?.length ? [["podNames", pods.join(",")] as const] : []),
    ...Object.entries(labels).map(([key, value]) => [`labels.${key}`, value] as const),
  ]);
  const value = known.get(name) ?? timeOf(name, Date.now())?.toString();
  if (value === undefined) throw new Error(`${cluster} has no value for {{${name}}}`);
  return value;
}

export function fillText(text: string, context: CheckContext, escape: (value: string) => string = String): string {
  return text.replace(PLACEHOLDER, (_, name: string) => escape(valueOf(name, context)));
}

export function fillUrl(url: string, context: CheckContext): string {
  return fillText(url, context, encodeURIComponent);
}

/** As JSON, in which every value stays text. Only a time that stands alone is a number. */
export function fillBody(body: object, context: CheckContext): string {
  const now = Date.now();
  return JSON.stringify(body, (_, value: unknown) => {
    if (typeof value !== "string") return value;
    const [[placeholder, name = ""] = []] = value.matchAll(PLACEHOLDER);
    return (placeholder === value ? timeOf(name, now) : undefined) ?? fillText(value, context);
  });
}

/** Filled in after parsing, so that no value can change the structure. Other braces, as of a Go template, stay. */
export function fillManifest<T>(manifest: T, context: CheckContext): T {
  const fill = (text: string): string =>
    text.replace(PLACEHOLDER, (whole, name: string) => (KNOWN.test(name) ? valueOf(name, context) : whole));
  return JSON.parse(JSON.stringify(manifest), (_, value: unknown) =>
    typeof value === "string" ? fill(value) : value,
  ) as T;
}

/** Values are escaped for a PromQL string, and as a literal too where that string is a regular expression. */
export function fillQuery(query: string, context: CheckContext, pods: string): string {
  return query.replace(PLACEHOLDER, (_, name: string, offset: number) => {
    const inPattern = /[=!]~\s*["'][^"']*$/.test(query.slice(0, offset));
    const value = name === "pods" ? pods : inPattern ? literal(valueOf(name, context)) : valueOf(name, context);
    return value.replace(/["'\\\n]/g, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);
  });
}

function literal(text: string): string {
  return text.replace(/[^\w-]/g, "\\$&");
}

interface PodPatterns {
  new: string;
  old: string;
  /** Where no old pod is left, they are compared as they were when the rollout began. */
  oldAt?: number;
}

/** Of several workloads, those that have pods of the release in the cluster. */
export function podPatterns(context: CheckContext): PodPatterns {
  const { rollout, cluster } = context;
  if (!rollout.workloads) return patternsOf(context);
  const all = workloadsOf(rollout)
    .filter(({ workload, status }) => {
      const { stable, canary } = status.clusters[cluster] ?? {};
      return !adapterOf(workload).podless && (stable?.revision || canary?.replicas);
    })
    .map((own) => patternsOf({ ...context, rollout: own }));
  const either = (key: "new" | "old"): string => [...new Set(all.map((each) => each[key]))].join("|");
  return { new: either("new"), old: either("old"), oldAt: all.find(({ oldAt }) => oldAt)?.oldAt };
}

function patternsOf({ rollout, cluster, pods, oldPods }: CheckContext): PodPatterns {
  const { hasCanaryWorkload, podSuffix } = adapterOf(rollout.workload);
  if (!hasCanaryWorkload) {
    const all = podSuffix && `${literal(rollout.workload.name)}-${podSuffix}`;
    // With a partition, only the member can tell new pods from old.
    const fresh =
      pods?.map(literal).join("|") || (rollout.status.clusters[cluster]?.stable?.partition ? undefined : all);
    if (!fresh) throw new Error(`${cluster} has not told the names of the new pods`);
    return { new: fresh, old: all ?? fresh, oldAt: rollout.createdAt };
  }
  // Kubernetes cuts all before a pod's last five characters to 58.
  const of = (deployment: string): string =>
    deployment.length <= 46
      ? `${literal(deployment)}-[a-z0-9]+-[a-z0-9]{5}`
      : `${literal(`${deployment}-`.slice(0, 58))}[a-z0-9]*-?[a-z0-9]{5}`;
  const stableIsNew = (rollout.status.clusters[cluster]?.stable?.revision ?? 0) > 0;
  const old = of(rollout.workload.name);
  const byOwner = [of(namesOf(rollout).canary), ...(stableIsNew ? [old] : [])];
  return {
    new: (pods?.length ? pods.map(literal) : byOwner).join("|"),
    old: oldPods?.length && rollout.workload.name.length > 46 ? oldPods.map(literal).join("|") : old,
    oldAt: stableIsNew ? rollout.createdAt : undefined,
  };
}
