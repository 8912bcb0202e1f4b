import {
  type Adapter,
  ofUpdateRevision,
  POD_TEMPLATE,
  refuseUnlessInPlace,
  replicaCounts,
  strategyObstacle,
} from "./adapter.js";

export const cloneSet: Adapter = {
  kind: "CloneSet",
  updatesInPlace: true,
  title: "CloneSet",
  partition: "/spec/updateStrategy/partition",
  template: POD_TEMPLATE,
  counts: replicaCounts,
  ownLimits: ({ updateStrategy: { maxSurge = 0, maxUnavailable = "20%" } = {} }) => ({
    surge: maxSurge,
    unavailable: maxUnavailable,
  }),
  refuseChange: refuseUnlessInPlace,
  obstacle: strategyObstacle,
  newest: ofUpdateRevision,
  podSuffix: "[a-z0-9]{5}",
};
