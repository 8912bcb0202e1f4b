// The control plane: the template, its guard, the bot's objects, the scheduler, and the bot's cache of them.
import type { Write } from "../../../src/planner/context.js";
import type { DesiredWorkload } from "../../../src/planner/model/cluster-status.js";
import { FIRST_BOT_GENERATION, type Fleet } from "../../../src/planner/model/fleet.js";
import type { Guard } from "../../../src/planner/model/guard.js";
import { generationIsRestored, type Rollout, sequenceOf } from "../../../src/planner/model/rollout.js";
import type { BotObject } from "../../../src/planner/model/status.js";
import type { Traffic } from "../../../src/planner/model/traffic.js";
import { desiredWorkloads, placementOf } from "../../../src/planner/output/objects.js";
import type { Spec } from "./deployment.js";
import { baselineOf, type Basis, firstGuard, guardAfter } from "./guard.js";
import type { Member } from "./member.js";
import type { World } from "./world.js";

const DEFAULT_LIMITS = { surge: "25%", unavailable: "25%" };

interface Stored {
  revision: number;
  /** The version of each release by its number, from the template before them on. */
  versions: number[];
  /** The user's overrides that it replays. */
  variants: Map<string, number>;
  desiredByCluster: Record<string, DesiredWorkload>;
  traffic: Record<string, Traffic | undefined>;
  tokens: boolean;
  clusters: string[];
  pick?: number;
}

export class Karmada {
  template = { version: 0, generation: 1 };
  guard?: Guard;
  readonly objects: Partial<Record<BotObject, Stored>> = {};
  binding?: string[];
  /** Under a guard: the versions whose dependencies the bot keeps in the members. */
  readonly kept = new Set<number>();
  readonly seen = {
    template: this.template,
    guard: undefined as Guard | undefined,
    objects: {} as Fleet["objects"],
    binding: undefined as string[] | undefined,
    sizes: new Map<string, number>(),
    variants: new Map<string, number>(),
  };
  readonly watchTemplate: () => void;
  readonly watchObjects: () => void;
  readonly watchSizes: () => void;
  readonly watchOverrides: () => void;
  private readonly schedule: () => void;

  constructor(private readonly world: World) {
    if (world.setup.guarded) this.guard = this.seen.guard = firstGuard(this.template);
    const watch = (canary: () => unknown) =>
      world.clock.controller("watch", () => {
        canary();
        world.bot.wake();
      });
    this.watchTemplate = watch(() => (this.seen.template = this.template));
    this.watchObjects = watch(() => this.reread());
    this.watchSizes = watch(() => world.members.forEach(({ name, size }) => this.seen.sizes.set(name, size)));
    this.watchOverrides = watch(
      () => (this.seen.variants = new Map(world.members.map(({ name, variant }) => [name, variant]))),
    );
    const watchBinding = watch(() => (this.seen.binding = this.binding));
    this.schedule = world.clock.controller("render", () => {
      const { canary, placement } = this.objects;
      // Pods outlive a deleted PropagationPolicy.
      this.binding = canary && (placement?.clusters.slice(-(placement.pick ?? 0)) ?? this.binding);
      watchBinding();
      this.renderAll("canary");
      this.renderNetworks();
    });
  }

  get baseline() {
    return baselineOf(this);
  }

  reread() {
    this.seen.objects = {};
    for (const [name, { revision }] of Object.entries(this.objects)) this.seen.objects[name as BotObject] = revision;
  }

  stableSpec({ name, size, variant }: Member): Spec | undefined {
    if (size === 0) return undefined;
    const policy = this.objects.stableOverride;
    const desired = policy?.desiredByCluster[name];
    const replaces = desired?.revision && this.world.setup.masked !== name;
    const whole = policy?.tokens ? desired : undefined;
    return {
      generation: whole?.generation ?? this.baseline.generation,
      version: replaces ? policy!.versions[desired.revision] : this.baseline.version,
      variant: replaces ? (policy!.variants.get(name) ?? 0) : variant,
      partition: whole?.partition,
      replicas: whole?.pinned ? whole.replicas : size,
      pinned: whole?.pinned,
      paused: whole?.paused,
      ...this.world.limits,
      ...whole?.limits,
    };
  }

  canarySpec({ name }: Member): Spec | undefined {
    const { canary, canaryOverride } = this.objects;
    if (!canary || !this.binding?.includes(name)) return undefined;
    const desired = canaryOverride?.desiredByCluster[name];
    if (!desired)
      return {
        generation: canary.revision,
        version: canary.versions.at(-1)!,
        variant: 0,
        replicas: 0,
        paused: true,
        ...DEFAULT_LIMITS,
      };
    const { generation, revision, replicas, pinned, limits, extra } = desired;
    return {
      generation,
      version: canaryOverride!.versions[revision],
      variant: canaryOverride!.variants.get(name) ?? 0,
      replicas: pinned ? replicas : 0,
      pinned,
      canary: extra,
      ...DEFAULT_LIMITS,
      ...limits,
    };
  }

  setTemplate(version: number) {
    this.template = { version, generation: this.template.generation + 1 };
    this.watchTemplate();
    this.renderAll("stable");
  }

  setGuard(guard: Guard, basis: Basis, approves?: number) {
    if (basis.guard === this.guard) {
      if (approves !== undefined) this.world.judge.committed(approves);
      this.guard = guard;
      this.world.judge.custody?.guardWritten();
      this.renderAll("stable");
    }
    this.seen.guard = this.guard;
  }

  /** `planned` and `basis` are the cache that the write was planned against: its precondition. */
  write(write: Write, rollout: Rollout, planned: Fleet, basis: Basis) {
    const { action, object } = write;
    const { judge } = this.world;
    const version = this.world.versionOf(rollout);
    if (object === "guard")
      return this.setGuard(
        guardAfter(this.world, write, rollout, basis),
        basis,
        action === "approve" ? version : undefined,
      );
    if (object === "template") {
      if (basis.template === this.template) {
        if (judge.custody) judge.custody.writesBack(version);
        else judge.committed(version);
        this.setTemplate(version);
      }
      this.seen.template = this.template;
      return;
    }
    if (this.objects[object]?.revision !== planned.objects[object]) return this.reread();
    if (action === "delete") this.remove(object, true);
    else {
      const isInert = action === "create" && object.endsWith("Override");
      const desiredByCluster = isInert
        ? []
        : desiredWorkloads(rollout, object === "stableOverride" ? "stable" : "canary");
      this.objects[object] = {
        revision: isInert ? 0 : sequenceOf(rollout, object),
        versions: [0, ...rollout.spec.releases.keys()].map((_, release) => this.world.versionOf(rollout, release)),
        variants: new Map(planned.clusters.map(({ name, overrides }) => [name, Number(overrides)])),
        desiredByCluster: Object.fromEntries(desiredByCluster),
        traffic: Object.fromEntries(
          Object.entries(isInert ? {} : rollout.status.clusters).map(([name, { traffic }]) => [name, traffic]),
        ),
        tokens: !generationIsRestored(rollout),
        ...placementOf(rollout),
      };
      this.changed(object);
    }
    this.reread();
  }

  /** An OverridePolicy that is deleted before Karmada has acted on it leaves those Works as they were. */
  remove(object: BotObject, racing = false) {
    const missed = racing && object === "stableOverride" ? this.world.members.filter(({ stable }) => stable.stale) : [];
    delete this.objects[object];
    this.changed(object);
    // Any other change to the workload has them rendered again.
    const isCurrent = (generation: number) =>
      generation >= FIRST_BOT_GENERATION || generation === this.baseline.generation;
    for (const { stable, size } of missed)
      if (stable.work?.replicas === size && isCurrent(stable.work.generation)) stable.stale = false;
  }

  private changed(object: BotObject) {
    if (object === "stableOverride") this.renderAll("stable");
    else if (object === "canaryOverride") this.renderAll("canary");
    else if (object === "canary" || object === "placement") this.schedule();
    else this.renderNetworks();
  }

  private renderNetworks() {
    for (const { network } of this.world.members) network?.render();
  }

  private renderAll(workload: "stable" | "canary") {
    for (const member of this.world.members) member[workload].render();
  }
}
