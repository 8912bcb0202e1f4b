// One member cluster, with the Works that lead to it and the bot's cache of them.
import { Network } from "./network.js";
import type { ObservedWorkload } from "../../../src/planner/model/fleet.js";
import { Deployment, type Pod, readyOf, type Spec } from "./deployment.js";
import { StatefulSet } from "./stateful-set.js";
import type { World } from "./world.js";

const POD_START = 1000;
const NO_STATUS = { observedGeneration: 0, healthy: false, replicas: 0, updated: 0, available: 0 };

export interface Fault {
  /** `missing` never starts and says why, `unready` never starts in silence, `crash` runs until `after`. */
  kind: "missing" | "unready" | "crash";
  only?: string;
  /** From when the release's first pod started in the cluster. */
  after?: number;
}

/** Policy → Work → Deployment → status → cache, each hop with a lag of its own. */
export class Track {
  work?: Spec;
  deployment?: Deployment | StatefulSet;
  seen?: ObservedWorkload & Pick<Spec, "version" | "variant">;
  /** The policy has changed, and the Work has yet to follow. */
  stale = false;
  private dispatchedGeneration?: Spec;
  private status = NO_STATUS;
  private reported = NO_STATUS;
  readonly render: () => void;
  readonly apply: () => void;
  readonly sync: () => void;
  readonly report: () => void;

  private readonly create: (spec: Spec) => Deployment | StatefulSet;

  constructor(member: Member, world: World, wanted: () => Spec | undefined) {
    const { clock, setup } = world;
    this.create = (spec) => (setup.partitioned ? new StatefulSet(spec) : new Deployment(spec));
    const watch = clock.controller("watch", () => {
      const { dispatchedGeneration, reported } = this;
      this.seen = dispatchedGeneration && {
        ...reported,
        dispatchedGeneration: dispatchedGeneration.generation,
        version: dispatchedGeneration.version,
        variant: dispatchedGeneration.variant,
        intact: true,
      };
      world.bot.wake();
    });
    const render = clock.controller("render", () => {
      if (!this.stale) return;
      this.stale = false;
      const [before, work] = [this.work, wanted()];
      if ((["generation", "version", "variant", "replicas"] as const).every((key) => before?.[key] === work?.[key]))
        return;
      this.work = work;
      // A finalizer keeps a deleted Work until the member has let go.
      this.dispatchedGeneration = work ?? this.dispatchedGeneration;
      watch();
      this.apply();
    });
    this.render = () => {
      this.stale = true;
      render();
    };
    this.apply = clock.controller("apply", () => {
      if (member.cutAt !== undefined) return;
      if (this.work) {
        const isRetained = world.autoscaler === "member" && this === member.stable && member.size > 0;
        const spec = isRetained ? { ...this.work, replicas: member.size } : this.work;
        (this.deployment ??= this.create(spec)).spec = spec;
        this.status = { ...this.status, observedGeneration: 0, healthy: false };
        this.sync();
        return this.report();
      }
      const stopped = this.pods;
      for (const pod of stopped) pod.gone = true;
      this.deployment = this.dispatchedGeneration = undefined;
      this.status = this.reported = NO_STATUS;
      world.judge.podsChanged(member, this, [], stopped);
      watch();
    });
    this.sync = clock.controller("sync", () => {
      const { deployment } = this;
      if (!deployment) return;
      member.network?.watch();
      // As in Kubernetes, a pass reports the pods from before its own changes.
      const { spec, pods } = deployment;
      const updated = pods.filter(
        ({ version, variant }) => version === spec.version && variant === spec.variant,
      ).length;
      const available = readyOf(pods);
      const healthy = updated >= spec.replicas - (spec.partition ?? 0) && available >= updated;
      this.status = { observedGeneration: spec.generation, healthy, replicas: pods.length, updated, available };
      this.report();
      if (!deployment.sync()) return;
      member.start(deployment.started, this);
      world.judge.podsChanged(member, this, deployment.started, deployment.stopped);
      this.sync();
    });
    this.report = clock.controller("report", () => {
      const [a, b] = [this.status, this.reported];
      const same =
        a.observedGeneration === b.observedGeneration && a.replicas === b.replicas && a.updated === b.updated;
      if (member.cutAt !== undefined || (same && a.available === b.available)) return;
      this.reported = a;
      watch();
    });
  }

  get pods() {
    return this.deployment?.pods ?? [];
  }

  /** Running, and known to be, before the story begins. */
  establish(spec: Spec) {
    this.work = this.dispatchedGeneration = spec;
    this.deployment = this.create(spec);
    this.deployment.sync();
    for (const pod of this.pods) pod.ready = true;
    const { generation, replicas, version, variant } = spec;
    this.status = this.reported = {
      observedGeneration: generation,
      healthy: true,
      replicas,
      updated: replicas,
      available: replicas,
    };
    this.seen = { ...this.status, dispatchedGeneration: generation, version, variant, intact: true };
  }
}

export class Member {
  readonly stable: Track;
  readonly canary: Track;
  readonly network?: Network;
  /** Karmada's Ready condition, which outlasts the member by a minute. */
  ready = true;
  cutAt?: number;
  /** How much longer its pods take to start. */
  slowBy = 0;
  /** Of the user's own overrides here. */
  variant = 0;
  private readonly crashesAt = new Map<number, number>();

  constructor(
    private readonly world: World,
    readonly name: string,
    /** 0 where the app is not placed. */
    public size: number,
  ) {
    this.stable = new Track(this, world, () => world.karmada.stableSpec(this));
    this.canary = new Track(this, world, () => world.karmada.canarySpec(this));
    if (world.setup.routed) this.network = new Network(this, world);
  }

  get pods() {
    return this.stable.pods.concat(this.canary.pods);
  }

  get autoscaled() {
    return this.world.autoscaler !== undefined;
  }

  faultOf(version: number) {
    const fault = this.world.faults[version];
    return fault && (fault.only ?? this.name) === this.name ? fault : undefined;
  }

  start(pods: Pod[], track: Track) {
    if (pods.length === 0) return;
    const { clock } = this.world;
    for (const { version } of pods) {
      const after = this.faultOf(version)?.after;
      if (after === undefined || this.crashesAt.has(version)) continue;
      this.crashesAt.set(version, clock.now + after);
      clock.at(clock.now + after, () => this.faultOf(version) && this.crash(version));
    }
    const boot = (batch: Pod[]) =>
      clock.at(clock.now + POD_START + this.slowBy + clock.below(POD_START), () => {
        for (const pod of batch) {
          const kind = this.faultOf(pod.version)?.kind;
          pod.ready = !kind || (kind === "crash" && clock.now < (this.crashesAt.get(pod.version) ?? 0));
          pod.terminal = !pod.ready && kind !== "unready";
        }
        track.sync();
      });
    const early = clock.below(pods.length);
    if (early > 0) boot(pods.slice(0, early));
    boot(pods.slice(early));
  }

  crash(version: number) {
    for (const track of [this.stable, this.canary]) {
      const pods = track.pods.filter((pod) => pod.version === version);
      const ready = readyOf(pods);
      for (const pod of pods) Object.assign(pod, { ready: false, terminal: true });
      this.world.judge.lost(this, ready);
      track.sync();
    }
  }

  /** One ready pod, the release's if there is one, is evicted and starts again. */
  drain() {
    const track = readyOf(this.canary.pods) > 0 ? this.canary : this.stable;
    const pod = track.pods.findLast(({ ready }) => ready);
    if (!pod) return;
    pod.ready = false;
    this.world.judge.lost(this, 1);
    this.start([pod], track);
    track.sync();
  }
}
