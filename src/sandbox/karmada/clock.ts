import { keyText, type Key } from "./store.js";

/** A small seeded generator (Park and Miller), so that a seed names one sequence of lags. */
export function seededRandom(seed: number): () => number {
  let state = (Math.abs(Math.trunc(seed) * 7919) % 2147483646) + 1;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

/** Runs the deferred work of one cluster, and can hold all of it back as a frozen process would. */
export class Clock {
  private readonly timers = new Set<NodeJS.Timeout>();
  private held: (() => void)[] | undefined;
  private stopped = false;

  constructor(
    readonly lagMs: number,
    private readonly random: () => number,
  ) {}

  after(ms: number, task: () => void): void {
    if (this.stopped) return;
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      this.whenRunning(task);
    }, ms);
    this.timers.add(timer);
  }

  /**
   * A controller's work queue: a key is reconciled once, 0.5 to 1.5 lags after it was first added.
   * `scale` shortens or stretches this controller's lag.
   */
  queue(reconcile: (key: Key) => void, scale = 1): (key: Key) => void {
    const waiting = new Set<string>();
    return ({ namespace, name }) => {
      const text = keyText({ namespace, name });
      if (waiting.has(text)) return;
      waiting.add(text);
      this.after(Math.round(this.lagMs * scale * (0.5 + this.random())), () => {
        waiting.delete(text);
        reconcile({ namespace, name });
      });
    };
  }

  whenRunning(task: () => void): void {
    if (this.held) return void this.held.push(task);
    try {
      task();
    } catch (error) {
      // One malformed object must not end the process that hosts the sandbox.
      process.emitWarning(error instanceof Error ? error : String(error));
    }
  }

  freeze(): void {
    this.held ??= [];
  }

  thaw(): void {
    const tasks = this.held ?? [];
    this.held = undefined;
    for (const task of tasks) this.whenRunning(task);
  }

  stop(): void {
    this.stopped = true;
    this.held = undefined;
    for (const timer of this.timers) clearTimeout(timer);
    this.timers.clear();
  }
}
