import { revise, type Side } from "./orders.js";
import type { Pass } from "./pass.js";

/** A canary's pods come on top of the base's, so no limit holds them back and a new release replaces them at once. */
export function runCanary(pass: Pass, copy: Side, release: number, replicas: number): void {
  const limits = { surge: 0, unavailable: "100%" };
  revise(pass, copy, { release, replicas, limits, pinned: true }, { surge: 0, unavailable: replicas });
  copy.order.extra = true;
}
