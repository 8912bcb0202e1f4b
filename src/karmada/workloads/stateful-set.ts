import type { Pod, WorkloadObject } from "../../kube/types.js";
import {
  type Adapter,
  ofUpdateRevision,
  POD_TEMPLATE,
  refuseUnlessInPlace,
  replicaCounts,
  strategyObstacle,
} from "./adapter.js";
import { isUpdatingInPlace } from "./in-place.js";

function isAbovePartition({ metadata }: Pod, { spec: { ordinals, updateStrategy } }: WorkloadObject): boolean {
  return (
    Number(metadata.name.split("-").at(-1)) - (ordinals?.start ?? 0) >=
    Number(updateStrategy?.rollingUpdate?.partition ?? 0)
  );
}

export const statefulSet: Adapter = {
  kind: "StatefulSet",
  title: "StatefulSet",
  partition: "/spec/updateStrategy/rollingUpdate/partition",
  template: POD_TEMPLATE,
  counts: replicaCounts,
  ownLimits: ({ updateStrategy }) => ({ surge: 0, unavailable: updateStrategy?.rollingUpdate?.maxUnavailable ?? 1 }),
  obstacle: strategyObstacle,
  newest: ofUpdateRevision,
  waitsFor: isAbovePartition,
  podSuffix: "[0-9]+",
};

export const advancedStatefulSet: Adapter = {
  ...statefulSet,
  kind: "AdvancedStatefulSet",
  updatesInPlace: true,
  title: "Advanced StatefulSet",
  // Up to Kruise 1.7 the partition is an ordinal, and since then a count, so no one value suits both.
  refuseSplit: ({ reserveOrdinals = [], updateStrategy }) =>
    reserveOrdinals.length > 0 && !updateStrategy?.rollingUpdate?.unorderedUpdate
      ? "has `reserveOrdinals`, with which a partition may update more pods than were asked for"
      : undefined,
  refuseChange: refuseUnlessInPlace,
  waitsFor(pod, object) {
    // Kruise closes the readiness gate before it changes the revision, so such a pod is already being seen to.
    const isOnlyGated = isUpdatingInPlace(pod) && pod.status?.containerStatuses?.every(({ ready }) => ready);
    return !isOnlyGated && isAbovePartition(pod, object);
  },
};
