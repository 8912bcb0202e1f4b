import type { V1PodSpec } from "@kubernetes/client-node";
import type { Pod, ReplicaSet } from "../kinds.js";
import { header, holds, omitZero, ownedBy } from "../objects.js";
import type { Store } from "../store.js";

const readySince = (pod: Pod): number => Date.parse(pod.status?.conditions?.[0]?.lastTransitionTime ?? "");
const worth = (pod: Pod): number => Number(pod.status?.phase === "Running") + Number(holds(pod, "Ready"));

/**
 * Starts or deletes pods until the set has its size, and reports its status. `pods` is oldest first.
 * Returns in how many milliseconds a ready pod becomes available, or Infinity.
 */
export function syncReplicaSet(store: Store, set: ReplicaSet, pods: Pod[], minReadySeconds: number): number {
  const { replicas, template } = set.spec;
  const ranked = pods.toSorted((a, b) => worth(b) - worth(a));
  for (const { metadata } of ranked.splice(replicas)) store.remove("Pod", metadata);
  for (let count = ranked.length; count < replicas; count++) {
    store.put({
      ...header("Pod"),
      metadata: {
        namespace: set.metadata.namespace,
        name: `${set.metadata.name}-${store.version.toString(36).padStart(5, "0")}`,
        labels: template.metadata?.labels,
        annotations: template.metadata?.annotations,
        ownerReferences: ownedBy(set),
      },
      spec: template.spec as V1PodSpec,
      status: { phase: "Pending" },
    });
  }

  const ready = ranked.filter((pod) => holds(pod, "Ready"));
  const waits = minReadySeconds
    ? ready.map((pod) => readySince(pod) + minReadySeconds * 1000 - Date.now()).filter((ms) => ms > 0)
    : [];
  const status = {
    observedGeneration: set.metadata.generation,
    replicas,
    readyReplicas: omitZero(ready.length),
    availableReplicas: omitZero(ready.length - waits.length),
  };
  store.putStatus({ ...set, status });
  return Math.min(...waits);
}
