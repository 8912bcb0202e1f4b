// Predicts what Karmada's override manager makes of an object in one cluster.
import jsonPatch from "fast-json-patch";
import { labelsMatch, requirementHolds } from "../../planner/model/labels.js";
import type { Container } from "../../planner/model/pod-template.js";
import { formatImage, parseImage } from "../../kube/image.js";
import type {
  Cluster,
  ClusterAffinity,
  ImageOverrider,
  KubeObject,
  ListOverrider,
  MapOverrider,
  OverridePolicy,
  Overriders,
  PlaintextOverrider,
  ResourceSelector,
  WorkloadObject,
} from "../../kube/types.js";

export interface MatchedOverriders {
  policy: string;
  scope: "cluster" | "namespace";
  targetCluster?: ClusterAffinity;
  overriders: Overriders;
}

/** 0: no match. 1: every object of the kind. 2: by labels. 3: by name. */
export function selectorRank({ apiVersion, kind, metadata }: KubeObject, selectors: ResourceSelector[] = []): number {
  if (selectors.length === 0) return 1;
  const rank = (selector: ResourceSelector): number => {
    if (selector.apiVersion !== apiVersion || selector.kind !== kind) return 0;
    if (selector.namespace && selector.namespace !== metadata.namespace) return 0;
    if (selector.name) return selector.name === metadata.name ? 3 : 0;
    if (selector.labelSelector) return labelsMatch(metadata.labels, selector.labelSelector) ? 2 : 0;
    return 1;
  };
  return Math.max(...selectors.map(rank));
}

export function clusterMatches({ metadata, spec = {} }: Cluster, affinity: ClusterAffinity = {}): boolean {
  const field = (key: string): string[] =>
    key === "zone" ? (spec.zones ?? []) : [key === "region" ? spec.region : spec.provider].flatMap((v) => v || []);
  return (
    !affinity.exclude?.includes(metadata.name) &&
    (!affinity.clusterNames?.length || affinity.clusterNames.includes(metadata.name)) &&
    labelsMatch(metadata.labels, affinity.labelSelector ?? {}) &&
    (affinity.fieldSelector?.matchExpressions ?? []).every((wanted) => requirementHolds(wanted, field(wanted.key)))
  );
}

/** In the order of application: cluster policies first, then by specificity, then by name. */
export function matchingOverriders(
  object: KubeObject,
  clusterPolicies: Iterable<OverridePolicy>,
  namespacedPolicies: Iterable<OverridePolicy>,
): MatchedOverriders[] {
  const matches = (policies: Iterable<OverridePolicy>, scope: MatchedOverriders["scope"]): MatchedOverriders[] =>
    [...policies]
      .map(({ metadata, spec }) => ({
        policy: metadata.name,
        spec,
        rank: selectorRank(object, spec.resourceSelectors),
      }))
      .filter(({ rank }) => rank > 0)
      .sort((a, b) => a.rank - b.rank || (a.policy < b.policy ? -1 : 1))
      .flatMap(({ policy, spec }) =>
        (spec.overrideRules?.length ? spec.overrideRules : [spec]).map(({ targetCluster, overriders = {} }) => ({
          policy,
          scope,
          ...(targetCluster && { targetCluster }),
          overriders,
        })),
      );
  return [...matches(clusterPolicies, "cluster"), ...matches(namespacedPolicies, "namespace")];
}

/** Throws where Karmada would fail. Field overriders, which edit inside a string, are left out. */
export function applyOverriders<T extends KubeObject>(object: T, overriders: Overriders): T {
  const result = structuredClone(object);
  // Karmada finds containers by the kind's name alone, so Kruise's Advanced kinds count and its others do not.
  const hasContainers = ["Deployment", "StatefulSet", "DaemonSet", "Job"].includes(object.kind);
  const containers = (hasContainers && (result as Partial<WorkloadObject>).spec?.template?.spec.containers) || [];
  for (const overrider of overriders.imageOverrider ?? []) {
    const paths = overrider.predicate
      ? [overrider.predicate.path]
      : containers.map((_, index) => `/spec/template/spec/containers/${index}/image`);
    for (const path of paths) {
      const image = overrideImage(String(jsonPatch.getValueByPointer(result, path)), overrider);
      patch(result, { path, operator: "replace", value: image });
    }
  }
  for (const overrider of overriders.commandOverrider ?? []) overrideList(containers, "command", overrider);
  for (const overrider of overriders.argsOverrider ?? []) overrideList(containers, "args", overrider);
  for (const overrider of overriders.labelsOverrider ?? []) overrideMap(result, "labels", overrider);
  for (const overrider of overriders.annotationsOverrider ?? []) overrideMap(result, "annotations", overrider);
  for (const overrider of overriders.plaintext ?? []) patch(result, overrider);
  return result;
}

function patch(object: KubeObject, { path, operator, value }: PlaintextOverrider): void {
  const operation = { op: operator, path, value: structuredClone(value ?? null) };
  jsonPatch.applyOperation(object, operation, true);
}

function overrideImage(reference: string, { component, operator, value = "" }: ImageOverrider): string {
  const image = parseImage(reference);
  const [, registry = "", repository = ""] = /^(?:([^/]*[.:][^/]*|localhost)\/)?(.*)$/.exec(image.name) ?? [];
  // Karmada keeps the tag alone of a reference that has a digest too.
  const parts = { Registry: registry, Repository: repository, Tag: image.tag ?? image.digest ?? "" };
  parts[component] = { add: parts[component] + value, replace: value, remove: "" }[operator];
  return formatImage({
    name: [parts.Registry, parts.Repository].filter(Boolean).join("/"),
    [parts.Tag.includes(":") ? "digest" : "tag"]: parts.Tag,
  });
}

function overrideList(containers: Container[], field: "command" | "args", overrider: ListOverrider): void {
  const { containerName, operator, value = [] } = overrider;
  for (const container of containers.filter(({ name }) => name === containerName)) {
    const list = container[field] ?? [];
    container[field] = operator === "add" ? [...list, ...value] : list.filter((item) => !value.includes(item));
  }
}

function overrideMap({ metadata }: KubeObject, field: "labels" | "annotations", overrider: MapOverrider): void {
  for (const [key, value] of Object.entries(overrider.value ?? {})) {
    if (overrider.operator === "remove") delete metadata[field]?.[key];
    else if (overrider.operator === "add" || metadata[field]?.[key] !== undefined)
      (metadata[field] ??= {})[key] = value;
  }
}
