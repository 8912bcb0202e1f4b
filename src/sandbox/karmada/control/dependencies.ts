import type { Clock } from "../clock.js";
import { kindOf, type Binding, type Deployment, type Kind } from "../kinds.js";
import { edited, podReferences, stamped, type PodReference } from "../objects.js";
import { keyText, type Key, type Store } from "../store.js";
import { newBinding, referenceTo } from "./detector.js";
import { bindingKey } from "./names.js";

const DEPENDENCIES = "resourcebinding.karmada.io/dependencies";
const DEPENDENCY_KINDS: PodReference["kind"][] = ["ConfigMap", "Secret", "ServiceAccount"];

type Dependency = Key & { kind: Kind };

const term = (dependency: Dependency): string => `${dependency.kind}/${keyText(dependency)}`;

function dependenciesOf(binding: Binding | undefined): Dependency[] {
  return JSON.parse(binding?.metadata.annotations?.[DEPENDENCIES] ?? "[]") as Dependency[];
}

/** `propagateDeps`: what a template names follows it. Overrides are never consulted. */
export function runDependencies(store: Store, clock: Clock): void {
  const dependents = store.index("ResourceBinding", (binding) => dependenciesOf(binding).map(term));
  const queues = new Map<Kind, (key: Key) => void>(
    DEPENDENCY_KINDS.map((kind) => [kind, clock.queue((key) => attach({ ...key, kind }))]),
  );

  const record = clock.queue((key) => {
    const binding = store.get("ResourceBinding", key);
    if (!binding) return;
    const template = store.get(kindOf(binding.spec.resource), binding.spec.resource) as Partial<Deployment> | undefined;
    if (!template?.spec?.template) return;
    const references = podReferences(binding.spec.propagateDeps ? template.spec.template.spec : undefined);
    const found = references.map(({ kind, name }) => ({ apiVersion: "v1", kind, namespace: key.namespace, name }));
    const unique = [...new Map(found.map((dependency) => [term(dependency), dependency])).values()];
    store.put(stamped(binding, {}, { [DEPENDENCIES]: unique.length > 0 ? JSON.stringify(unique) : undefined }));
  });

  function attach(dependency: Dependency): void {
    const template = store.get(dependency.kind, dependency);
    if (!template) return;
    const requiredBy = dependents(term(dependency)).map(({ metadata: { namespace, name }, spec: { clusters } }) => ({
      namespace,
      name,
      clusters,
    }));
    const needed = requiredBy.length > 0;
    const binding =
      store.get("ResourceBinding", bindingKey(dependency.kind, dependency)) ?? (needed && newBinding(template));
    if (!binding) return;
    const resource = needed ? referenceTo(template) : binding.spec.resource;
    store.put({ ...binding, spec: { ...binding.spec, resource, requiredBy: needed ? requiredBy : undefined } });
  }

  store.on("ResourceBinding", ({ object, old, latest }) => {
    if (!edited(object, old)) return;
    if (object?.spec.propagateDeps || old?.spec.propagateDeps) record(latest.metadata);
    const affected = [...dependenciesOf(old), ...dependenciesOf(object), ...(object ? [] : [latest.spec.resource])];
    for (const dependency of affected) queues.get(dependency.kind)?.(dependency);
  });
  for (const [kind, enqueue] of queues) store.on(kind, ({ latest }) => enqueue(latest.metadata));
}
