// What a run says of itself.
import type { Ended } from "./actor.js";
import type { featuresIn } from "./features.js";
import type { Recovery } from "./recoveries.js";

import { lulls } from "./waiting.js";

const TARGET_MS = 5000;

const row = (count: number, text: string) => `${String(count).padStart(6)}  ${text}`;

function figures(times: number[]) {
  if (times.length === 0) return "none";
  const sorted = times.toSorted((a, b) => a - b);
  const late = times.filter((ms) => ms > TARGET_MS).length;
  return `median ${sorted[times.length >> 1]} ms, longest ${sorted.at(-1)} ms, ${late} of ${times.length} over ${TARGET_MS} ms`;
}

export function progress(faults: number, rollouts: number, began: number) {
  const seconds = Math.round((Date.now() - began) / 1000);
  const megabytes = Math.round(process.memoryUsage.rss() / 2 ** 20);
  return `${seconds} s: ${faults} faults, ${rollouts} rollouts, ${lulls.total} lulls, ${megabytes} MB in the test's process`;
}

export function summary(run: {
  counts: Record<string, number>;
  ended: Ended[];
  features: ReturnType<typeof featuresIn>;
  lone: Recovery[];
  among: Recovery[];
  untimed: number;
}) {
  const { counts, ended, features, lone, among, untimed } = run;
  const kinds = ended.map(({ release, outcome }) => `${release.command.split(" ")[0]}, ${outcome?.kind}`);
  return [
    "Faults that hit something:",
    ...Object.entries(counts).map(([kind, count]) => row(count, kind)),
    "Rollouts:",
    ...[...new Set(kinds)].sort().map((kind) => row(kinds.filter((each) => each === kind).length, kind)),
    "Of these:",
    ...features.map(({ name, count, least }) => row(count, `${name} (at least ${least})`)),
    "From the kill of a worker with a write in hand to the app's next write by another:",
    `  with no other fault:            ${figures(lone.map(({ ms }) => ms))}`,
    `  among all faults:               ${figures(among.map(({ ms }) => ms))}`,
    `  less the time Redis was down:   ${figures(among.map(({ ms, withoutRedis }) => ms - withoutRedis))}`,
    `  Further kills and freezes, and Karmada's errors, count against it. Not timed: ${untimed} with no rollout left to move.`,
  ].join("\n");
}
