import { setTimeout as sleep } from "node:timers/promises";

export type Row = [work: string, target: string, measured: string];

export function percentile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(values.length * share) - 1)] ?? NaN;
}

export const median = (values: number[]) => percentile(values, 0.5);
export const ms = (value: number) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const seconds = (value: number) => `${(value / 1000).toFixed(1)} s`;
export const spread = (values: number[]) =>
  `p50 ${ms(median(values))}, p99 ${ms(percentile(values, 0.99))} (${values.length} samples)`;

export async function timed(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function until<T>(what: string, look: () => T | Promise<T>, { every = 5, patience = 600_000 } = {}) {
  for (const end = Date.now() + patience; Date.now() < end; await sleep(every)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export function printTable(head: string[], rows: string[][]) {
  console.log(["", ...[head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`)].join("\n"));
}
