import { setTimeout as sleep } from "node:timers/promises";

/** Faults can come faster than a slow machine gets over them. After so long a wait, no more are dealt until it ends. */
const PATIENCE_MS = 60_000;
/** What has not happened after so long without a new fault is stuck. */
const CALM_MS = 60_000;
export const STUCK_MS = PATIENCE_MS + CALM_MS;

/** Waits that hold the faults back now, and all that have. */
export const lulls = { open: 0, total: 0 };

/** Unlike `vi.waitFor`, it builds no error for each look, which a dozen actors would pay for. */
export async function within<T>(ms: number, look: () => T | Promise<T>) {
  for (const deadline = Date.now() + ms; ; await sleep(100)) {
    const found = await look();
    if (found || Date.now() >= deadline) return found || undefined;
  }
}

export async function until<T>(what: string, look: () => T | Promise<T>) {
  let found = await within(PATIENCE_MS, look);
  if (!found) {
    lulls.open++;
    lulls.total++;
    found = await within(CALM_MS, look).finally(() => lulls.open--);
  }
  if (!found) throw new Error(`Stuck before ${what}`);
  return found;
}
