import { randomUUID } from "node:crypto";
import { messageOf } from "../api/errors.js";
import type { Clock } from "../clock.js";
import { isReplicated, kindOf, type Binding, type Labels, type Resource, type Target, type Work } from "../kinds.js";
import { digest, header, same, stamped, timestamp } from "../objects.js";
import { keyText, type Key, type Store } from "../store.js";
import { referenceTo } from "./detector.js";
import * as names from "./names.js";
import { indexPolicies, override, templatesNear } from "./policies.js";
import { isWorkload } from "./scheduler.js";

/** For how many lags the controller's cache may still show a Work as it was before the controller's own write. */
const CACHE_LAGS = 4;

/** The binding controller: one Work per binding and cluster, with the overrides applied. */
export function runWorks(store: Store, clock: Clock, worksOf: (binding: string) => Work[]): void {
  const clusterPoliciesFor = indexPolicies(store, "ClusterOverridePolicy");
  const policiesFor = indexPolicies(store, "OverridePolicy");
  // Keyed by the stored object, so that any later write to the Work, such as the member's echo, ends the staleness.
  const staleCache = new WeakMap<Work, { spec: Work["spec"]; until: number }>();
  const enqueue = clock.queue(sync);

  store.on("ResourceBinding", ({ object, old, latest }) => {
    if (object?.metadata.generation !== old?.metadata.generation) enqueue(latest.metadata);
  });
  store.on("Work", ({ object, latest }) => {
    if (!object) enqueue(names.bindingKeyOfWork(latest));
  });
  for (const kind of ["OverridePolicy", "ClusterOverridePolicy"] as const) {
    store.on(kind, ({ object, old }) => {
      if (object?.metadata.generation === old?.metadata.generation) return;
      const templates = [old, object].flatMap((policy) => (policy ? templatesNear(store, policy) : []));
      for (const template of templates) enqueue(names.bindingKey(template.kind, template.metadata));
    });
  }

  function sync(key: Key): void {
    const binding = store.get("ResourceBinding", key);
    const targets = targetsOf(binding);
    for (const work of worksOf(keyText(key))) {
      const id = binding && names.bindingIdLabel(binding);
      const own = id && work.metadata.labels?.[id] === binding.metadata.labels?.[id];
      if (!own || !targets.has(names.clusterOf(work))) store.terminate(work);
    }
    const template: Resource | undefined = binding && store.get(kindOf(binding.spec.resource), binding.spec.resource);
    if (!binding || !template) return;

    const name = `${template.metadata.name}-${digest([template.kind, key])}`;
    const [clusterPolicies, policies] = [clusterPoliciesFor(template), policiesFor(template)];
    for (const target of targets.values()) {
      const cluster = store.get("Cluster", target);
      const workKey = { namespace: names.executionSpace(target.name), name };
      const old = store.get("Work", workKey);
      if (!cluster || old?.metadata.deletionTimestamp) continue;
      const scaled: Resource =
        isReplicated(template) && isWorkload(binding)
          ? { ...template, spec: { ...template.spec, replicas: target.replicas ?? 0 } }
          : template;
      try {
        const { object, annotations } = override(scaled, cluster, clusterPolicies, policies);
        write(stamped(buildWork(binding, object, target.name, workKey, old), {}, annotations), old);
      } catch (error) {
        // The Work and every status stay as they were: the event is the only sign.
        for (const subject of [binding, template]) warn(store, subject, "SyncWorkFailed", messageOf(error));
      }
    }
  }

  function write(work: Work, old: Work | undefined): void {
    const cached = old && staleCache.get(old);
    // A change that is taken back at once looks like no change, and nothing brings the controller back to it.
    if (cached && Date.now() < cached.until && same(cached.spec, work.spec)) return;
    const stored = store.put(work);
    if (old && stored !== old) staleCache.set(stored, { spec: old.spec, until: Date.now() + CACHE_LAGS * clock.lagMs });
  }
}

export function targetsOf(binding: Binding | undefined): Map<string, Target> {
  const inherited = binding?.spec.requiredBy?.flatMap(({ clusters }) => clusters ?? []) ?? [];
  return new Map([...inherited, ...(binding?.spec.clusters ?? [])].map((target) => [target.name, target]));
}

function buildWork(binding: Binding, object: Resource, cluster: string, key: Key, old: Work | undefined): Work {
  const { suspension, conflictResolution = "Abort", preserveResourcesOnDeletion = false } = binding.spec;
  const labels = {
    [names.bindingIdLabel(binding)]: binding.metadata.labels?.[names.bindingIdLabel(binding)] ?? "",
    [names.WORK_ID]: old?.metadata.labels?.[names.WORK_ID] ?? randomUUID(),
  };
  const annotations = {
    [names.BINDING_NAME]: binding.metadata.name,
    [names.BINDING_NAMESPACE]: binding.metadata.namespace ?? "",
    [names.CONFLICT_RESOLUTION]: conflictResolution.toLowerCase(),
  };
  const suspendDispatching = Boolean(
    suspension?.dispatching || suspension?.dispatchingOnClusters?.clusterNames?.includes(cluster),
  );
  return {
    ...header("Work"),
    // Annotations are only ever merged, so the list of applied overrides outlives the policies in it.
    metadata: {
      ...key,
      labels,
      annotations: { ...old?.metadata.annotations, ...annotations },
      finalizers: ["karmada.io/execution-controller"],
    },
    spec: {
      workload: { manifests: [manifestOf(object, key, labels, annotations)] },
      suspendDispatching,
      preserveResourcesOnDeletion,
    },
    status: old?.status,
  };
}

function manifestOf(object: Resource, work: Key, workLabels: Labels, workAnnotations: Labels): Resource {
  const { namespace, name, uid = "", generation } = object.metadata;
  const labels = { ...object.metadata.labels, ...workLabels, "karmada.io/managed": "true" };
  const annotations: Labels = {
    ...object.metadata.annotations,
    ...workAnnotations,
    ...(generation ? { [names.TEMPLATE_GENERATION]: String(generation) } : {}),
    "resourcetemplate.karmada.io/uid": uid,
    "work.karmada.io/namespace": work.namespace ?? "",
    [names.WORK_NAME]: work.name,
    [names.MANAGED_LABELS]: Object.keys(labels).sort().join(),
    [names.MANAGED_ANNOTATIONS]: "",
  };
  delete annotations["deployment.kubernetes.io/revision"];
  annotations[names.MANAGED_ANNOTATIONS] = Object.keys(annotations).sort().join();
  return { ...object, metadata: { namespace, name, labels, annotations }, status: undefined };
}

function warn(store: Store, subject: Resource, reason: string, message: string): void {
  const { namespace, name, uid } = subject.metadata;
  store.put({
    ...header("Event"),
    metadata: { namespace, name: `${name}.${digest([uid, reason, message])}` },
    involvedObject: referenceTo(subject),
    type: "Warning",
    reason,
    message,
    source: { component: "binding-controller" },
    lastTimestamp: timestamp(),
  });
}
