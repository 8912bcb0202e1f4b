// The ConfigMaps that a pod template reads, and how their content differs.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { redactFile } from "../common/redact.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import type { Change } from "../planner/model/release.js";
import type { ConfigMapContent, Dependency, Revision } from "../planner/model/revision.js";
import { count } from "../planner/model/words.js";

export type ConfigMapData = Pick<ConfigMapContent, "data" | "binaryData">;

const READERS = new Set(["configMap", "configMapRef", "configMapKeyRef"]);
const COPY = /-revision-[\da-f]{10}$/;
const MOST_LINES = 3;

/** The same content has the same name, so a copy never changes. Each workload has its own, and so can remove it. */
export function copyName(name: string, content: string, workload: string): string {
  return `${name}-revision-${hash("sha256", `${workload} ${content}`).slice(0, 10)}`;
}

/** The ConfigMap that a name is a copy of, or else the name. */
export function sourceOf(name: string): string {
  return name.replace(COPY, "");
}

export function isCopy({ kind, name }: Dependency): boolean {
  return kind === "ConfigMap" && COPY.test(name);
}

function renameConfigMaps<T>(object: T, rename: (name: string) => string): T {
  return JSON.parse(JSON.stringify(object), (key, value: { name?: unknown } | null) =>
    READERS.has(key) && typeof value?.name === "string" ? { ...value, name: rename(value.name) } : value,
  ) as T;
}

/** Has a pod template, or a Job, read the ConfigMaps as a revision has them. */
export function withConfigMaps<T>(object: T, revision: Pick<Revision, "configMaps" | "workloads">): T {
  const all = Object.values(revision.workloads ?? { revision }).flatMap(({ configMaps = {} }) =>
    Object.entries(configMaps),
  );
  const copies = new Map(all.flatMap(([name, { copy }]) => (copy ? [[name, copy] as const] : [])));
  return copies.size > 0 ? renameConfigMaps(object, (name) => copies.get(name) ?? name) : object;
}

/** The pod template as its author wrote it. Without a guard, a revision does not list the copies of earlier releases. */
export function writtenTemplate({ template, overrides, configMaps = {} }: Omit<Revision, "fingerprint">): PodTemplate {
  const sources = new Map(Object.entries(configMaps).map(([name, { copy }]) => [copy, name]));
  return renameConfigMaps(template, overrides ? (name) => sources.get(name) ?? name : sourceOf);
}

/** An empty map is none, as the API server has it. */
export function dataOf({
  data,
  binaryData,
}: { [Key in keyof ConfigMapData]?: ConfigMapData[Key] | null }): ConfigMapData {
  const filled = (map: ConfigMapData["data"] | null): ConfigMapData["data"] =>
    map && Object.keys(map).length > 0 ? map : undefined;
  return { data: filled(data), binaryData: filled(binaryData) };
}

export function hasSameData(a: ConfigMapData | undefined, b: ConfigMapData | undefined): boolean {
  return isDeepStrictEqual(a && dataOf(a), b && dataOf(b));
}

/** Key by key. Secrets are hidden first, so a change of one alone is listed without its values. */
export function configMapChanges(from: Revision["configMaps"] = {}, to: Revision["configMaps"] = {}): Change[] {
  const gone = Object.keys(from).filter((name) => !Object.hasOwn(to, name));
  const added = Object.keys(to).filter((name) => !Object.hasOwn(from, name));
  return Object.entries(to).flatMap(([name, after]) => {
    // Helm and Kustomize rename a ConfigMap for its content.
    const isRenamed = added.length === 1 && gone.length === 1 && added[0] === name;
    const before = from[isRenamed ? gone[0]! : name];
    if (before?.hash === after.hash) return [];
    const changes = (["data", "binaryData"] as const).flatMap((part) => {
      const [old, fresh] = [new Map(Object.entries(before?.[part] ?? {})), new Map(Object.entries(after[part] ?? {}))];
      return [...new Set([...old.keys(), ...fresh.keys()])]
        .filter((key) => old.get(key) !== fresh.get(key))
        .map((key): Change => {
          const shown = (text: string | undefined, other: string | undefined): string | undefined =>
            text === undefined
              ? undefined
              : part === "data"
                ? linesNotIn(key, text, other)
                : `${Buffer.byteLength(text, "base64")} bytes`;
          const [was, is] = [old.get(key), fresh.get(key)];
          return { field: `ConfigMap ${name}: ${key}`, from: shown(was, is), to: shown(is, was) };
        });
    });
    const rules = (content: ConfigMapContent | undefined): string => count(content?.overrides?.length ?? 0, "rule");
    const overridden = { field: `ConfigMap ${name}: overrides`, from: rules(before), to: `${rules(after)}, edited` };
    return isDeepStrictEqual(before?.overrides ?? [], after.overrides ?? []) ? changes : [...changes, overridden];
  });
}

function linesNotIn(key: string, text: string, other = ""): string {
  const known = new Set(other.split("\n"));
  const shown = redactFile(key, text);
  const lines = text
    .split("\n")
    .flatMap((line, index) => (known.has(line) || !line.trim() ? [] : [shown[index]!.trim()]));
  const more = lines.length > MOST_LINES ? ` ⏎ and ${count(lines.length - MOST_LINES, "more line")}` : "";
  if (lines.length > 0)
    return (
      lines
        .slice(0, MOST_LINES)
        .map((line) => line.slice(0, 200))
        .join(" ⏎ ") + more
    );
  return text.trim() ? count(text.trimEnd().split("\n").length, "line") : "";
}
