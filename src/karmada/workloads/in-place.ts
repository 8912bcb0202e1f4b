// Kruise changes an image by having the kubelet end the container. The kubelet's own account of that misleads.
import { z } from "zod";
import { annotationOf } from "../../kube/annotations.js";
import type { ContainerStatus, Pod } from "../../kube/types.js";

const stamped = z.object({ updateTimestamp: z.string() });
const changed = z.object({ lastContainerStatuses: z.record(z.string(), z.unknown()).nullish() });

/** When Kruise last changed this container's image. */
function updatedAt({ metadata }: Pod, container: string): string | undefined {
  const own = annotationOf(metadata, "apps.kruise.io/inplace-update-state", stamped.and(changed));
  if (own?.lastContainerStatuses?.[container]) return own.updateTimestamp;
  const sidecars = annotationOf(metadata, "kruise.io/sidecarset-inplace-update-state", z.record(z.string(), changed));
  const [set] = Object.entries(sidecars ?? {}).find(([, each]) => each.lastContainerStatuses?.[container]) ?? [];
  // The state's own time stays that of the first update.
  return (
    set && annotationOf(metadata, "kruise.io/sidecarset-hash", z.record(z.string(), stamped))?.[set]?.updateTimestamp
  );
}

/** Whether the container that ended last ran the image from before an update in place. Undefined without such an update. */
export function endedByUpdate(pod: Pod, { name, state, lastState }: ContainerStatus): boolean | undefined {
  const [updated, started] = [updatedAt(pod, name), (state?.terminated ?? lastState?.terminated)?.startedAt];
  return updated && started ? Date.parse(started) <= Date.parse(updated) : undefined;
}

/** Kruise has closed the pod's readiness gate. Until its kubelet notices, the old container makes it look ready. */
export function isUpdatingInPlace({ status }: Pod): boolean {
  return status?.conditions?.some(({ type, status }) => type === "InPlaceUpdateReady" && status === "False") ?? false;
}
