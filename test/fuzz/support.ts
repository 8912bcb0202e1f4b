import fc from "fast-check";

const RUNS = Number(process.env.FUZZ_RUNS ?? 1000);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SECONDS = Number(process.env.FUZZ_SECONDS ?? 60);
/** For one input. Processor time, which a busy machine does not stretch. */
const MOST_CPU_MS = 2000;
const MOST_MEMORY_MB = 1024;

export const TIMEOUT = (SECONDS + 60) * 1000;

export function capped(run: () => void) {
  const before = process.cpuUsage();
  run();
  const cpu = process.cpuUsage(before).user / 1000;
  if (cpu > MOST_CPU_MS) throw new Error(`one input took ${cpu} ms`);
  const memory = process.resourceUsage().maxRSS / 1024;
  if (memory > MOST_MEMORY_MB) throw new Error(`the process grew to ${memory} MB`);
}

/** Stops after so many runs or seconds, whichever comes first. */
export function fuzz<T>(inputs: fc.Arbitrary<T>, check: (input: T) => void) {
  fc.assert(
    fc.property(inputs, (input) => capped(() => check(input))),
    { numRuns: RUNS, seed: SEED, interruptAfterTimeLimit: SECONDS * 1000, includeErrorInReport: true },
  );
}
