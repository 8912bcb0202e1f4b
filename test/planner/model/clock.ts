// A virtual clock. Each controller acts some lag after its cause, so that a seed decides the order of them all.
const STAGES = ["plan", "write", "render", "apply", "sync", "report", "watch", "probe"] as const;
export type Target = (typeof STAGES)[number];

export const START = 1_800_000_000_000;
const STEADY_LAG = 10;
const SLOWEST_LAGS = [2, 20, 20, 200, 1500];

export class Clock {
  now = START;
  steps = 0;
  /** Controllers that have yet to act on something. */
  inFlight = 0;
  private readonly tasks: { at: number; run: () => void }[] = [];
  private readonly slowest = new Map<Target, number>();

  constructor(private seed?: number) {
    if (seed !== undefined) for (const stage of STAGES) this.slowest.set(stage, SLOWEST_LAGS[this.below(5)]);
  }

  /** Always 0 without a seed. */
  below(limit: number) {
    if (this.seed === undefined) return 0;
    this.seed = (Math.imul(this.seed, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.seed / 2 ** 32) * limit);
  }

  at(at: number, run: () => void) {
    let index = this.tasks.length;
    while (index > 0 && this.tasks[index - 1].at <= at) index--;
    this.tasks.splice(index, 0, { at, run });
  }

  soon(stage: Target, run: () => void) {
    const slowest = this.slowest.get(stage);
    this.inFlight++;
    this.at(this.now + (slowest ? 1 + this.below(slowest) : STEADY_LAG), () => {
      this.inFlight--;
      run();
    });
  }

  /** As in a work queue, several causes before its turn make one run. */
  controller(stage: Target, run: () => void) {
    let queued = false;
    return () => {
      if (queued) return;
      queued = true;
      this.soon(stage, () => {
        queued = false;
        run();
      });
    };
  }

  /** False when nothing is due by `limit`. */
  step(limit: number) {
    const task = this.tasks.at(-1);
    if (!task || task.at > limit) return false;
    this.tasks.pop();
    this.now = Math.max(this.now, task.at);
    this.steps++;
    task.run();
    return true;
  }
}
