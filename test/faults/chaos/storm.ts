// Deals the faults from shuffled rounds, at a steady rate of those that hit something.
import { setTimeout as sleep } from "node:timers/promises";
import type { FaultKind, Faults } from "./faults.js";
import { trace } from "./trace.js";
import { lulls } from "./waiting.js";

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

  /** Deals each kind once, and then by their weights. `allowed` is how many there may be by now. */
  async deal(wanted: number, perSecond: number, allowed: () => number, stop: AbortSignal) {
    const { kinds, faults, random, pending } = this;
    const round = () => kinds.flatMap((kind) => Array<FaultKind>(Math.floor(faults[kind][0] + random())).fill(kind));
    let [began, before] = [Date.now(), this.total];
    for (let deck = this.shuffled(kinds); this.total < wanted && !stop.aborted; await sleep(GAP_MS)) {
      const dealt = this.total + pending.size;
      // What a lull has held back is not made up for.
      if (lulls.open > 0) [began, before] = [Date.now(), dealt];
      if (lulls.open > 0 || dealt >= allowed() || dealt - before > ((Date.now() - began) / 1000) * perSecond) continue;
      if (deck.length === 0) deck = this.shuffled(round());
      void this.inject(deck.pop()!);
    }
  }

  /** Tries the kinds that have hit nothing yet, until each has. */
  async complete(stop: AbortSignal) {
    for (; !stop.aborted; await sleep(GAP_MS)) {
      const missing = this.kinds.filter((kind) => this.counts[kind] === 0);
      if (missing.length === 0) return;
      const [kind] = this.shuffled(missing.filter((each) => ![...this.pending.values()].includes(each)));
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
