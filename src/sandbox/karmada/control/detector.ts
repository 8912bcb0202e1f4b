import { randomUUID } from "node:crypto";
import { selectorRank } from "../../../karmada/observe/overrides.js";
import type { Clock } from "../clock.js";
import {
  isReplicated,
  kindOf,
  TEMPLATE_KINDS,
  type Binding,
  type Kind,
  type Labels,
  type PropagationPolicy,
  type Resource,
} from "../kinds.js";
import { edited, header, omitZero, ownedBy, stamped } from "../objects.js";
import type { Key, Store } from "../store.js";
import { bindingIdLabel, bindingKey } from "./names.js";
import { indexPolicies, templatesNear } from "./policies.js";

const POLICY_KINDS = ["PropagationPolicy", "ClusterPropagationPolicy"] as const;
const claimKey = (kind: Kind, part: string): string => `${kind.toLowerCase()}.karmada.io/${part}`;

/** Lets one policy claim each template, and keeps the template's ResourceBinding in step with both. */
export function runDetector(store: Store, clock: Clock): void {
  const candidates = POLICY_KINDS.map((kind) => indexPolicies(store, kind));
  const queues = new Map(TEMPLATE_KINDS.map((kind) => [kind, clock.queue((key) => detect(kind, key))]));
  const enqueue = (object: Resource): void => queues.get(kindOf(object))?.(object.metadata);

  for (const kind of TEMPLATE_KINDS) {
    store.on(kind, ({ object, old, latest }) => {
      if (edited(object, old)) enqueue(latest);
    });
  }
  for (const kind of POLICY_KINDS) {
    const finalize = clock.queue((key) => {
      if (store.get(kind, key)?.metadata.deletionTimestamp) store.remove(kind, key);
    });
    store.on(kind, ({ object, old }) => {
      if (object?.metadata.deletionTimestamp) finalize(object.metadata);
      for (const policy of [old, object]) if (policy) templatesNear(store, policy).forEach(enqueue);
    });
  }

  function detect(kind: Kind, key: Key): void {
    const template: Resource | undefined = store.get(kind, key);
    const bound = store.get("ResourceBinding", bindingKey(kind, key));
    if (bound && kindOf(bound.spec.resource) !== kind) return;
    if (bound && bound.spec.resource.uid !== template?.metadata.uid) store.remove("ResourceBinding", bound.metadata);
    if (!template) return;

    const policy = claimant(template) ?? bestPolicy(template);
    const claimed = store.put(withClaim(template, policy));
    const binding = store.get("ResourceBinding", bindingKey(kind, key));
    if (policy) store.put(withClaim(bind(claimed, policy, binding ?? newBinding(claimed)), policy));
    // Without a policy the binding stays, and so does everything that it placed.
    else if (binding) store.put(withClaim(binding, undefined));
  }

  const usable = (template: Resource, policy: PropagationPolicy): boolean =>
    !policy.metadata.deletionTimestamp && selectorRank(template, policy.spec.resourceSelectors) > 0;

  /** A claim holds against any later policy, whatever its priority. */
  function claimant(template: Resource): PropagationPolicy | undefined {
    const { labels, annotations } = template.metadata;
    for (const kind of POLICY_KINDS) {
      const name = labels?.[claimKey(kind, "permanent-id")] && annotations?.[claimKey(kind, "name")];
      const policy = name && store.get(kind, { namespace: annotations?.[claimKey(kind, "namespace")], name });
      if (policy && usable(template, policy)) return policy;
    }
    return undefined;
  }

  function bestPolicy(template: Resource): PropagationPolicy | undefined {
    const byPrecedence = (a: PropagationPolicy, b: PropagationPolicy): number =>
      (b.spec.priority ?? 0) - (a.spec.priority ?? 0) ||
      selectorRank(template, b.spec.resourceSelectors) - selectorRank(template, a.spec.resourceSelectors) ||
      (a.metadata.name < b.metadata.name ? -1 : 1);
    return candidates.flatMap((find) =>
      find(template)
        .filter((policy) => usable(template, policy))
        .sort(byPrecedence),
    )[0];
  }
}

function withClaim<T extends Resource>(object: T, policy: PropagationPolicy | undefined): T {
  const labels: Partial<Labels> = {};
  const annotations: Partial<Labels> = {};
  for (const kind of POLICY_KINDS) {
    const owner = policy?.kind === kind ? policy.metadata : undefined;
    labels[claimKey(kind, "permanent-id")] = owner?.labels?.[claimKey(kind, "permanent-id")];
    annotations[claimKey(kind, "name")] = owner?.name;
    annotations[claimKey(kind, "namespace")] = owner?.namespace;
  }
  return stamped(object, labels, annotations);
}

export function referenceTo({ apiVersion, kind, metadata }: Resource): Binding["spec"]["resource"] {
  const { namespace, name, uid, resourceVersion } = metadata;
  return { apiVersion, kind, namespace, name, uid, resourceVersion };
}

export function newBinding(template: Resource): Binding {
  return {
    ...header("ResourceBinding"),
    metadata: {
      ...bindingKey(template.kind, template.metadata),
      labels: { [bindingIdLabel(template)]: randomUUID() },
      ownerReferences: ownedBy(template),
    },
    spec: { resource: referenceTo(template), conflictResolution: "Abort" },
  };
}

function bind(template: Resource, policy: PropagationPolicy, binding: Binding): Binding {
  const { placement, propagateDeps, conflictResolution, suspension, preserveResourcesOnDeletion } = policy.spec;
  const workload = isReplicated(template) ? template.spec : undefined;
  const pod = workload?.template.spec;
  const resourceRequest = pod?.containers
    .map(({ resources }) => resources?.requests ?? resources?.limits)
    .find(Boolean);
  const demanding = resourceRequest ?? pod?.nodeSelector ?? pod?.tolerations ?? pod?.affinity?.nodeAffinity;
  const spec = {
    ...binding.spec,
    resource: referenceTo(template),
    replicas: omitZero(workload?.replicas),
    replicaRequirements: demanding && { resourceRequest },
    placement,
    propagateDeps: propagateDeps || undefined,
    conflictResolution,
    suspension,
    preserveResourcesOnDeletion,
  };
  return { ...binding, spec };
}
