// Deals the faults from shuffled rounds, at a steady rate of those that hit something.
import { setTimeout as sleep } from "node:timers/promises";
import type { FaultKind, Faults } from "./faults.js";
import { trace } from "./trace.js";

/** Also after misses, two faults are never dealt closer than this. */
const GAP_MS = 40;

export class Storm {
  readonly counts: Record<FaultKind, number>;
  private readonly kinds: FaultKind[];
  private readonly pending = new Map<Promise<void>, FaultKind>();

  constructor(
    private readonly faults: Faults,
    private readonly random: () => number,
    private readonly fail: (error: unknown) => void,
  ) {
    this.kinds = Object.keys(faults) as FaultKind[];
    this.counts = Object.fromEntries(this.kinds.map((kind) => [kind, 0])) as typeof this.counts;
  }

  get total() {
    return Object.values(this.counts).reduce((sum, count) => sum + count);
  }

  inject(kind: FaultKind) {
    const began = Date.now();
    const injection: Promise<void> = this.faults[kind][1]()
      .then((hasHit) => {
        if (!hasHit) return;
        this.counts[kind]++;
        trace(`fault since ${began}: ${kind}`);
      }, this.fail)
      .finally(() => this.pending.delete(injection));
    this.pending.set(injection, kind);
    return injection;
  }

  /** Ends once there have been so many faults, and each kind has hit. `allowed` is how many there may be by now. */
  async run(wanted: number, perSecond: number, allowed: () => number, stop: AbortSignal) {
    const { kinds, faults, random, counts, pending } = this;
    const round = () => kinds.flatMap((kind) => Array<FaultKind>(Math.floor(faults[kind][0] + random())).fill(kind));
    const [began, before] = [Date.now(), this.total];
    for (let deck = this.shuffled(kinds); !stop.aborted; await sleep(GAP_MS)) {
      const missing = kinds.filter((kind) => counts[kind] === 0);
      if (this.total >= wanted && missing.length === 0) return;
      const dealt = this.total + pending.size;
      if (dealt >= allowed() || dealt - before > ((Date.now() - began) / 1000) * perSecond) continue;
      if (deck.length === 0) deck = this.shuffled(round());
      const [kind] =
        dealt < wanted ? [deck.pop()] : this.shuffled(missing.filter((each) => ![...pending.values()].includes(each)));
      if (kind) void this.inject(kind);
    }
  }

  /** Until the last fault is over. */
  passed() {
    return Promise.all(this.pending.keys());
  }

  private shuffled(kinds: FaultKind[]) {
    return kinds
      .map((kind) => [this.random(), kind] as const)
      .sort(([a], [b]) => a - b)
      .map(([, kind]) => kind);
  }
}
