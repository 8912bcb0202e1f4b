// A controller that splits by a partition: it replaces one pod at a time, from the highest ordinal down.
import { type Pod, readyOf, type Spec } from "./deployment.js";

export class StatefulSet {
  /** By ordinal. */
  pods: Pod[] = [];
  started: Pod[] = [];
  stopped: Pod[] = [];
  readonly scaledInProportion = false;
  /** What a pod below the partition comes back as: the last spec that every pod had. */
  private current: Spec;

  constructor(public spec: Spec) {
    this.current = spec;
  }

  /** One pass. `started` and `stopped` say what it did. */
  sync() {
    const { spec } = this;
    const { replicas, partition = 0 } = spec;
    const isUpdated = ({ version, variant }: Pod) => version === spec.version && variant === spec.variant;
    const make = (ordinal: number): Pod => {
      const { version, variant } = ordinal < partition ? this.current : spec;
      return { version, variant, ready: false };
    };
    this.stopped = this.pods.slice(replicas);
    this.started = Array.from({ length: replicas - this.pods.length }, (_, index) => make(this.pods.length + index));
    this.pods = [...this.pods.slice(0, replicas), ...this.started];
    if (this.started.length + this.stopped.length === 0) {
      // One that is not ready goes first, as it does once the bot has deleted it.
      const isDue = (pod: Pod, ordinal: number) => ordinal >= partition && !isUpdated(pod);
      const stuck = this.pods.findLastIndex((pod, ordinal) => isDue(pod, ordinal) && !pod.ready);
      const ordinal = stuck < 0 && readyOf(this.pods) === replicas ? this.pods.findLastIndex(isDue) : stuck;
      if (ordinal >= 0) [this.stopped, this.started] = [[this.pods[ordinal]], [(this.pods[ordinal] = make(ordinal))]];
    }
    for (const pod of this.stopped) pod.gone = true;
    if (this.pods.every(isUpdated) && readyOf(this.pods) === replicas) this.current = spec;
    return this.started.length + this.stopped.length > 0;
  }
}
