// A SidecarSet has no pods of its own. Its containers stand for a pod template, and the pods that it matches for its pods.
import { type Adapter, isImage, strategyObstacle } from "./adapter.js";

export const sidecarSet: Adapter = {
  kind: "SidecarSet",
  updatesInPlace: true,
  title: "SidecarSet",
  partition: "/spec/updateStrategy/partition",
  template: {
    path: "/spec/containers",
    read: ({ containers = [] }) => ({ spec: { containers } }),
    write: ({ spec }) => spec.containers,
  },
  counts: ({ matchedPods, updatedPods = 0, readyPods = 0 }) => ({
    replicas: matchedPods ?? 0,
    updated: updatedPods,
    available: readyPods,
    size: matchedPods,
  }),
  unreflected: true,
  ownLimits: ({ updateStrategy }) => ({ surge: 0, unavailable: updateStrategy?.maxUnavailable ?? 1 }),
  obstacle: strategyObstacle,
  refuseChange: (path) => (isImage(path) ? undefined : "changes nothing but a sidecar's image in running pods"),
  newest: ({ object: { spec } }) =>
    Promise.resolve(({ spec: pod }) =>
      (spec.containers ?? []).every(({ name, image }) =>
        // A sidecar with hot upgrade is two containers, NAME-1 and NAME-2.
        pod?.containers.some((each) => [name, `${name}-1`, `${name}-2`].includes(each.name) && each.image === image),
      ),
    ),
};
