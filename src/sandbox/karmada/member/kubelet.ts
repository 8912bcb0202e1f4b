import type { Clock } from "../clock.js";
import type { Pod } from "../kinds.js";
import { podReferences, timestamp } from "../objects.js";
import { keyText, type Store } from "../store.js";

export interface PodTiming {
  podStartMs: number;
  crashAfterMs: number;
}

interface Waiting {
  reason: "ImagePullBackOff" | "CrashLoopBackOff" | "CreateContainerConfigError";
  message?: string;
}

/** Gives pods a status and runs nothing. The image's name decides a pod's fate: `missing`, `crash`, `only-memberN`. */
export function runKubelet(cluster: string, store: Store, clock: Clock, { podStartMs, crashAfterMs }: PodTiming): void {
  const blockedIn = store.index("Pod", ({ metadata, status }) =>
    status?.containerStatuses?.[0]?.state?.waiting?.reason === "CreateContainerConfigError" ? [metadata.namespace] : [],
  );
  const starting = new Set<string>();

  function later(ms: number, { metadata }: Pod, task: (pod: Pod) => void): void {
    clock.after(ms, () => {
      const pod = store.get("Pod", metadata);
      starting.delete(keyText(metadata));
      if (pod && pod.metadata.uid === metadata.uid) task(pod);
    });
  }

  function start(pod: Pod): void {
    if (starting.has(keyText(pod.metadata))) return;
    starting.add(keyText(pod.metadata));
    later(podStartMs, pod, boot);
  }

  function boot(pod: Pod): void {
    const images = pod.spec.containers.map(({ image }) => image).join(" ");
    const confinedTo: string[] | null = images.match(/only-member\d+/g);
    const suffers = (fault: string): boolean =>
      images.includes(fault) && (confinedTo?.includes(`only-${cluster}`) ?? true);
    if (suffers("missing")) return report(pod, { reason: "ImagePullBackOff" });
    const { namespace } = pod.metadata;
    const absent = podReferences(pod.spec).find(
      ({ kind, name, required }) => required && !store.get(kind, { namespace, name }),
    );
    if (absent) {
      return report(pod, {
        reason: "CreateContainerConfigError",
        message: `${absent.kind.toLowerCase()} "${absent.name}" not found`,
      });
    }
    report(pod);
    if (suffers("crash")) later(crashAfterMs, pod, (running) => report(running, { reason: "CrashLoopBackOff" }));
  }

  function report(pod: Pod, waiting?: Waiting): void {
    const crashed = waiting?.reason === "CrashLoopBackOff";
    const status = {
      phase: waiting && !crashed ? "Pending" : "Running",
      conditions: [{ type: "Ready", status: waiting ? "False" : "True", lastTransitionTime: timestamp() }],
      containerStatuses: pod.spec.containers.map(({ name, image }) => ({
        name,
        image,
        imageID: "",
        ready: !waiting,
        restartCount: crashed ? 3 : 0,
        state: waiting ? { waiting } : { running: { startedAt: timestamp() } },
      })),
    };
    store.putStatus({ ...pod, status });
  }

  store.on("Pod", ({ object, old }) => {
    if (object && !old) start(object);
  });
  for (const kind of ["ConfigMap", "Secret"] as const) {
    store.on(kind, ({ object, old }) => {
      if (object && !old) blockedIn(object.metadata.namespace).forEach(start);
    });
  }
}
