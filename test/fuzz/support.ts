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

/**
 * Reads each input, and hands what comes of it to `result` or `refusal`. Returns which of the two it met. It stops after
 * so many runs or seconds, whichever comes first.
 */
export function fuzz<Input, Result>(
  inputs: fc.Arbitrary<Input>,
  read: (input: Input) => Result,
  judge: { result(result: Result, input: Input): void; refusal(error: Error, input: Input): void },
) {
  const met = new Set<string>();
  const check = (input: Input) => {
    let result: Result;
    try {
      result = read(input);
    } catch (error) {
      met.add("refusal");
      return judge.refusal(error as Error, input);
    }
    met.add("result");
    judge.result(result, input);
  };
  fc.assert(
    fc.property(inputs, (input) => capped(() => check(input))),
    { numRuns: RUNS, seed: SEED, interruptAfterTimeLimit: SECONDS * 1000, includeErrorInReport: true },
  );
  return [...met].sort();
}
