// What Karmada's interpreters make of a member's object.
import { kindOf, type Reflection, type Resource } from "../kinds.js";
import { TEMPLATE_GENERATION } from "./names.js";

export function reflectionOf(object: Resource): Reflection {
  const { conditions: _conditions, ...status } = (object.status ?? {}) as Record<string, number | undefined>;
  if (object.kind.endsWith("Job")) return { health: "Unknown", status: object.status as object };
  if (object.kind === "SidecarSet") {
    const { matchedPods = 0, updatedPods = 0, readyPods = 0 } = status;
    const counts: object = { matchedPods, updatedPods, readyPods };
    return { health: updatedPods === matchedPods ? "Healthy" : "Unhealthy", status: counts };
  }
  if (!/^Deployment$|Set$/.test(object.kind)) return { health: "Healthy" };

  const { generation, annotations } = object.metadata;
  const [wanted = 0, updated = 0, available = 0] =
    object.kind === "DaemonSet"
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable]
      : [(object.spec as { replicas?: number }).replicas, status.updatedReplicas, status.availableReplicas];
  // Old pods count as available, so it passes before a rolling update is over.
  const healthy = status.observedGeneration === generation && updated >= wanted && available >= updated;
  if (kindOf(object) === "StatefulSet") delete status.observedGeneration;
  const resourceTemplateGeneration = Number(annotations?.[TEMPLATE_GENERATION]);
  return { health: healthy ? "Healthy" : "Unhealthy", status: { ...status, generation, resourceTemplateGeneration } };
}
