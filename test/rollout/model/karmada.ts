// The control plane: the template, the bot's four objects, the scheduler, and the bot's cache of them.
import { FIRST_TOKEN, type Fleet } from "../../../src/rollout/fleet.js";
import type { BotObject, Order, Rollout } from "../../../src/rollout/model.js";
import { ordersOf, placementOf, tokensAreDropped, type Write } from "../../../src/rollout/writes.js";
import type { Spec } from "./deployment.js";
import type { Member } from "./member.js";
import type { World } from "./world.js";

const DEFAULT_LIMITS = { surge: "25%", unavailable: "25%" };

interface Stored {
  revision: number;
  /** The version of each release by its number, from the template before them on. */
  versions: number[];
  /** The user's overrides that it replays. */
  variants: Map<string, number>;
  orders: Record<string, Order>;
  tokens: boolean;
  clusters: string[];
  pick?: number;
}

export class Karmada {
  template = { version: 0, generation: 1 };
  readonly objects: Partial<Record<BotObject, Stored>> = {};
  binding?: string[];
  readonly seen = {
    template: this.template,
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
    const watch = (copy: () => unknown) =>
      world.clock.controller("watch", () => {
        copy();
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
      const { copy, placement } = this.objects;
      // Pods outlive a deleted PropagationPolicy.
      this.binding = copy && (placement?.clusters.slice(-(placement.pick ?? 0)) ?? this.binding);
      watchBinding();
      this.renderAll("copy");
    });
  }

  reread() {
    this.seen.objects = {};
    for (const [name, { revision }] of Object.entries(this.objects)) this.seen.objects[name as BotObject] = revision;
  }

  baseSpec({ name, size, variant }: Member): Spec | undefined {
    if (size === 0) return undefined;
    const policy = this.objects.baseOverride;
    const order = policy?.orders[name];
    const replaces = order?.release && this.world.setup.masked !== name;
    const whole = policy?.tokens ? order : undefined;
    return {
      token: whole?.token ?? this.template.generation,
      version: replaces ? policy!.versions[order.release] : this.template.version,
      variant: replaces ? (policy!.variants.get(name) ?? 0) : variant,
      partition: whole?.partition,
      replicas: whole?.pinned ? whole.replicas : size,
      pinned: whole?.pinned,
      ...this.world.limits,
      ...whole?.limits,
    };
  }

  copySpec({ name }: Member): Spec | undefined {
    const { copy, copyOverride } = this.objects;
    if (!copy || !this.binding?.includes(name)) return undefined;
    const order = copyOverride?.orders[name];
    if (!order)
      return {
        token: copy.revision,
        version: copy.versions.at(-1)!,
        variant: 0,
        replicas: 0,
        paused: true,
        ...DEFAULT_LIMITS,
      };
    const { token, release, replicas, pinned, limits, extra } = order;
    return {
      token,
      version: copyOverride!.versions[release],
      variant: copyOverride!.variants.get(name) ?? 0,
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
    this.renderAll("base");
  }

  /** `planned` is the cache that the write was planned against: its precondition. */
  write({ action, object }: Write, rollout: Rollout, planned: Fleet) {
    if (object === "template") {
      if (planned.template?.generation === this.template.generation) {
        this.world.judge.committed(this.world.versionOf(rollout));
        this.setTemplate(this.world.versionOf(rollout));
      }
      this.seen.template = this.template;
      return;
    }
    if (this.objects[object]?.revision !== planned.objects[object]) return this.reread();
    if (action === "delete") this.remove(object, true);
    else {
      const isInert = action === "create" && object.endsWith("Override");
      const orders = isInert ? [] : ordersOf(rollout, object === "baseOverride" ? "base" : "copy");
      this.objects[object] = {
        revision: isInert ? 0 : rollout.revisions[object],
        versions: [0, ...rollout.releases.keys()].map((_, release) => this.world.versionOf(rollout, release)),
        variants: new Map(planned.clusters.map(({ name, overrides }) => [name, Number(overrides)])),
        orders: Object.fromEntries(orders),
        tokens: !tokensAreDropped(rollout),
        ...placementOf(rollout),
      };
      this.changed(object);
    }
    this.reread();
  }

  /** An OverridePolicy that is deleted before Karmada has acted on it leaves those Works as they were. */
  remove(object: BotObject, racing = false) {
    const missed = racing && object === "baseOverride" ? this.world.members.filter(({ base }) => base.stale) : [];
    delete this.objects[object];
    this.changed(object);
    // Any other change to the workload has them rendered again.
    const isCurrent = (token: number) => token >= FIRST_TOKEN || token === this.template.generation;
    for (const { base, size } of missed)
      if (base.work?.replicas === size && isCurrent(base.work.token)) base.stale = false;
  }

  private changed(object: BotObject) {
    if (object === "baseOverride") this.renderAll("base");
    else if (object === "copyOverride") this.renderAll("copy");
    else this.schedule();
  }

  private renderAll(side: "base" | "copy") {
    for (const member of this.world.members) member[side].render();
  }
}
