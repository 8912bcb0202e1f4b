import { expect } from "vitest";
import type { TestNamespace } from "./fleet-namespace.js";
import { MEMBERS } from "./world.js";

type Witness = ReturnType<TestNamespace["witness"]>;

export function expectWithinLimits(witness: Witness, fewestReady: number, mostPods: number) {
  for (const member of MEMBERS) {
    const seen = witness.report()[member]!;
    expect(seen.fewestReady, `fewest ready in ${member}`).toBeGreaterThanOrEqual(fewestReady);
    expect(seen.mostPods, `most pods in ${member}`).toBeLessThanOrEqual(mostPods);
  }
}

/** How many pods each member has started. */
export const started = (witness: Witness) => MEMBERS.map((member) => witness.report()[member]!.started.length);
