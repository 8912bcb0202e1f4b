import { applyOverriders, clusterMatches, matchingOverriders } from "../../../karmada/observe/overrides.js";
import {
  type Cluster,
  isNamespaced,
  kindOf,
  type OverridePolicy,
  type PropagationPolicy,
  type Resource,
  type Shape,
  TEMPLATE_KINDS,
} from "../kinds.js";
import type { Store } from "../store.js";

type Policy = PropagationPolicy | OverridePolicy;
type PolicyKind = `${"Cluster" | ""}${"Propagation" | "Override"}Policy`;

/** Returns a look-up of the policies that may select an object, so that nobody reads them all. */
export function indexPolicies<K extends PolicyKind>(store: Store, kind: K): (object: Resource) => Shape<K>[] {
  const find = store.index(kind, ({ metadata: { namespace = "" }, spec }: Policy) =>
    spec.resourceSelectors?.length
      ? spec.resourceSelectors.map((selector) => `${namespace}/${selector.kind}/${selector.name ?? ""}`)
      : [namespace],
  );
  return ({ kind: selected, metadata }) => {
    const scope = kind.startsWith("Cluster") ? "" : (metadata.namespace ?? "none");
    return [...new Set([scope, `${scope}/${selected}/`, `${scope}/${selected}/${metadata.name}`].flatMap(find))];
  };
}

/** The templates that a policy may select. */
export function templatesNear(store: Store, { metadata, spec }: Policy): Resource[] {
  if (!spec.resourceSelectors?.length) return TEMPLATE_KINDS.flatMap((kind) => store.list(kind, metadata.namespace));
  return spec.resourceSelectors.flatMap(({ namespace, name, ...type }) => {
    const kind = TEMPLATE_KINDS.find((known) => known === kindOf(type));
    if (!kind || (namespace && !isNamespaced(kind))) return [];
    return name && namespace ? (store.get(kind, { namespace, name }) ?? []) : store.list(kind, namespace);
  });
}

interface Overridden {
  object: Resource;
  /** The Work annotations that list what was applied: by policy name, not in the order of application. */
  annotations: Record<string, string>;
}

/** Throws when an overrider cannot apply. */
export function override(
  template: Resource,
  cluster: Cluster,
  clusterPolicies: OverridePolicy[],
  policies: OverridePolicy[],
): Overridden {
  const matches = matchingOverriders(template, clusterPolicies, policies).filter(({ targetCluster }) =>
    clusterMatches(cluster, targetCluster),
  );
  const object = matches.reduce((result, { overriders }) => applyOverriders(result, overriders), template);
  const annotations: Record<string, string> = {};
  for (const [scope, name] of [
    ["cluster", "applied-cluster-overrides"],
    ["namespace", "applied-overrides"],
  ]) {
    const applied = matches
      .filter((match) => match.scope === scope)
      .map(({ policy, overriders }) => ({ policyName: policy, overriders }))
      .sort((a, b) => Number(a.policyName > b.policyName) - Number(a.policyName < b.policyName));
    if (applied.length > 0) annotations[`policy.karmada.io/${name}`] = JSON.stringify(applied);
  }
  return { object, annotations };
}
