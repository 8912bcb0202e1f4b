import type { Kind, Resource } from "../kinds.js";
import type { Key } from "../store.js";

const BINDING_ID = "resourcebinding.karmada.io/permanent-id";
export const BINDING_NAME = "resourcebinding.karmada.io/name";
export const BINDING_NAMESPACE = "resourcebinding.karmada.io/namespace";
export const WORK_ID = "work.karmada.io/permanent-id";
export const WORK_NAME = "work.karmada.io/name";
export const CONFLICT_RESOLUTION = "work.karmada.io/conflict-resolution";
export const TEMPLATE_GENERATION = "resourcetemplate.karmada.io/generation";
export const MANAGED_LABELS = "resourcetemplate.karmada.io/managed-labels";
export const MANAGED_ANNOTATIONS = "resourcetemplate.karmada.io/managed-annotations";

const EXECUTION_SPACE = "karmada-es-";
export const executionSpace = (cluster: string): string => EXECUTION_SPACE + cluster;
export const clusterOf = (work: Resource): string => work.metadata.namespace?.slice(EXECUTION_SPACE.length) ?? "";

export const bindingIdLabel = ({ metadata }: Resource): string => (metadata.namespace ? "" : "cluster") + BINDING_ID;

export function bindingKey(kind: Kind, { namespace, name }: Key): Key {
  return { namespace, name: `${name}-${kind.replace("Advanced", "").toLowerCase()}` };
}

export function bindingKeyOfWork({ metadata: { annotations } }: Resource): Key {
  return { namespace: annotations?.[BINDING_NAMESPACE] || undefined, name: annotations?.[BINDING_NAME] ?? "" };
}
