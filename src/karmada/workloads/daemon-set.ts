import { isZero } from "../../planner/model/amounts.js";
import type { Metadata } from "../../kube/types.js";
import { type Adapter, POD_TEMPLATE, REVISION_LABEL, strategyObstacle } from "./adapter.js";

const CHOOSING_NODES = ["nodeSelector", "nodeName", "affinity", "tolerations"];

export const daemonSet: Adapter = {
  kind: "DaemonSet",
  title: "DaemonSet",
  template: POD_TEMPLATE,
  counts: (status) => ({
    replicas: status.currentNumberScheduled ?? 0,
    updated: status.updatedNumberScheduled ?? 0,
    available: status.numberAvailable ?? 0,
    size: status.desiredNumberScheduled,
  }),
  ownLimits({ updateStrategy }) {
    const { maxSurge = 0, maxUnavailable = isZero(maxSurge) ? 1 : 0 } = updateStrategy?.rollingUpdate ?? {};
    return { surge: maxSurge, unavailable: maxUnavailable };
  },
  limitFields: ({ surge, unavailable }) => ({
    "/spec/updateStrategy/rollingUpdate/maxSurge": surge,
    "/spec/updateStrategy/rollingUpdate/maxUnavailable": unavailable,
  }),
  refuseLimits: ({ surge, unavailable }) =>
    surge === undefined || unavailable === undefined || isZero(surge) === isZero(unavailable)
      ? "either surges or takes pods away, so it needs both options and one of them 0, as in `--surge 1 --unavailable 0`"
      : undefined,
  obstacle: strategyObstacle,
  refuseChange: ([part, field = ""]) =>
    part === "spec" && CHOOSING_NODES.includes(field)
      ? "counts only the nodes that it fits, so a release that fitted none would remove every pod and look healthy"
      : undefined,
  async newest({ object, list }) {
    const [latest] = (await list<{ metadata: Metadata; revision: number }>("ControllerRevision"))
      .filter(({ metadata }) => metadata.ownerReferences?.[0]?.uid === object.metadata.uid)
      .sort((a, b) => b.revision - a.revision);
    return ({ metadata }) => metadata.labels?.[REVISION_LABEL] === latest?.metadata.labels?.[REVISION_LABEL];
  },
  podSuffix: "[a-z0-9]{5}",
};

export const advancedDaemonSet: Adapter = {
  ...daemonSet,
  kind: "AdvancedDaemonSet",
  updatesInPlace: true,
  title: "Advanced DaemonSet",
  partition: "/spec/updateStrategy/rollingUpdate/partition",
  limitFields: undefined,
};
