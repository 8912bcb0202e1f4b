// Kubernetes' Deployment controller (sync.go and rolling.go), on integers.

/** The version that someone else writes to the template. */
export const FOREIGN = 99;

export interface Spec {
  generation: number;
  /** 0 is the stable version, and releases count from 1. */
  version: number;
  /** Counts the user's edits of their overrides in this cluster. */
  variant: number;
  replicas: number;
  partition?: number;
  surge: number | string;
  unavailable: number | string;
  paused?: boolean;
  /** For the judge alone: these pods come on top of the limits. */
  canary?: boolean;
  /** For the judge alone: the replicas are the bot's. */
  pinned?: boolean;
}

export interface Pod {
  version: number;
  variant: number;
  ready: boolean;
  terminal?: boolean;
  gone?: boolean;
}

interface ReplicaSet {
  version: number;
  variant: number;
  pods: Pod[];
  /** The Deployment's replicas, and those plus its surge, when this was last scaled. */
  desired: number;
  max: number;
}

export function limitsAt({ surge, unavailable }: Pick<Spec, "surge" | "unavailable">, size: number) {
  const share = (amount: number | string) => (typeof amount === "number" ? amount : (parseInt(amount) * size) / 100);
  const [up, down] = [Math.ceil(share(surge)), Math.floor(share(unavailable))];
  return { surge: up, unavailable: up + down === 0 ? 1 : down };
}

export function readyOf(pods: Pod[]) {
  let ready = 0;
  for (const pod of pods) if (pod.ready) ready++;
  return ready;
}

export class Deployment {
  /** Oldest first. */
  private readonly sets: ReplicaSet[] = [];
  pods: Pod[] = [];
  started: Pod[] = [];
  stopped: Pod[] = [];
  scaledInProportion = false;

  constructor(public spec: Spec) {}

  /** One pass. `started` and `stopped` say what it did. */
  sync() {
    this.started = [];
    this.stopped = [];
    const active = this.sets.filter(({ pods }) => pods.length > 0);
    const rescales = this.spec.paused || active.some(({ desired }) => desired !== this.spec.replicas);
    this.scaledInProportion = rescales && active.length > 1;
    if (rescales) this.scale(active);
    else this.roll();
    if (this.started.length + this.stopped.length === 0) return rescales && !this.spec.paused;
    this.pods = ([] as Pod[]).concat(...this.sets.map(({ pods }) => pods));
    return true;
  }

  private resize(set: ReplicaSet, size: number) {
    const { replicas } = this.spec;
    set.desired = replicas;
    set.max = replicas + limitsAt(this.spec, replicas).surge;
    while (set.pods.length < size) {
      const pod = { version: set.version, variant: set.variant, ready: false };
      set.pods.push(pod);
      this.started.push(pod);
    }
    while (set.pods.length > size) {
      const unready = set.pods.findLastIndex(({ ready }) => !ready);
      const [pod] = set.pods.splice(unready, 1);
      pod.gone = true;
      this.stopped.push(pod);
    }
  }

  private scale(active: ReplicaSet[]) {
    const { replicas, version, variant } = this.spec;
    if (active.length <= 1) return active.forEach((set) => this.resize(set, replicas));
    const fresh = active.find((set) => set.version === version && set.variant === variant);
    if (fresh?.desired === replicas && fresh.pods.length === replicas && readyOf(fresh.pods) === replicas) {
      for (const set of active) if (set !== fresh) this.resize(set, 0);
      return;
    }
    const allowed = replicas > 0 ? replicas + limitsAt(this.spec, replicas).surge : 0;
    const toAdd = allowed - this.pods.length;
    const ordered = (toAdd > 0 ? active.toReversed() : active).toSorted((a, b) => b.pods.length - a.pods.length);
    let left = toAdd;
    const sizes = ordered.map(({ pods: { length }, max }) => {
      const fraction = Math.round((length * allowed) / max) - length;
      const change = left === 0 ? 0 : toAdd > 0 ? Math.min(fraction, left) : Math.max(fraction, left);
      left -= change;
      return length + change;
    });
    sizes[0] = Math.max(0, sizes[0] + left);
    ordered.forEach((set, index) => this.resize(set, sizes[index]));
  }

  private roll() {
    const { replicas, version, variant } = this.spec;
    const limits = limitsAt(this.spec, replicas);
    let fresh = this.sets.find((set) => set.version === version && set.variant === variant);
    if (!fresh) this.sets.push((fresh = { version, variant, pods: [], desired: replicas, max: replicas }));
    const total = this.pods.length;
    const wanted = Math.min(replicas, fresh.pods.length + Math.max(0, replicas + limits.surge - total));
    if (wanted !== fresh.pods.length) return this.resize(fresh, wanted);

    const old = this.sets.filter((set) => set !== fresh && set.pods.length > 0);
    const fewest = replicas - Math.min(replicas, limits.unavailable);
    let budget = total - fewest - (fresh.pods.length - readyOf(fresh.pods));
    if (budget <= 0) return;
    for (const set of old) {
      const unready = Math.min(budget, set.pods.length - readyOf(set.pods));
      if (unready > 0) this.resize(set, set.pods.length - unready);
      budget -= unready;
    }
    let spare = readyOf(this.pods) - fewest;
    for (const set of old) {
      const leaving = Math.min(spare, set.pods.length);
      if (leaving > 0) this.resize(set, set.pods.length - leaving);
      spare -= Math.max(0, leaving);
    }
  }
}
