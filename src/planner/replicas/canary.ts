import type { PlanContext } from "../context.js";
import { noteScaling, update, type WorkloadState } from "./desired.js";

/** A canary's pods come on top of the stable ones, so no limit holds them back and a hotfix replaces them at once. */
export function runCanary(context: PlanContext, canary: WorkloadState, replicas: number): void {
  const fields = { revision: context.rollout.spec.releases.length, replicas, pinned: true };
  noteScaling(context, canary, { to: replicas, reason: "Target", numbers: {} });
  update(
    context,
    canary,
    { ...fields, limits: { surge: 0, unavailable: "100%" } },
    { surge: 0, unavailable: replicas },
  );
  canary.desired.extra = true;
}
