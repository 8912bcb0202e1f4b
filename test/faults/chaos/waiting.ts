import { setTimeout as sleep } from "node:timers/promises";

/** No run of faults holds anything up for this long. */
export const STUCK_MS = 150_000;

/** Unlike `vi.waitFor`, it builds no error for each look, which a dozen actors would pay for. */
export async function within<T>(ms: number, look: () => T | Promise<T>) {
  for (const deadline = Date.now() + ms; ; await sleep(100)) {
    const found = await look();
    if (found || Date.now() >= deadline) return found || undefined;
  }
}

export async function until<T>(what: string, look: () => T | Promise<T>) {
  const found = await within(STUCK_MS, look);
  if (!found) throw new Error(`Stuck before ${what}`);
  return found;
}
