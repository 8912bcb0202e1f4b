// An app's configured steps, as one rollout goes through them.
import type { Draft } from "../context.js";
import { isSkipped, type Rollout } from "../model/rollout.js";
import type { PathStep, RolloutSpec } from "../model/spec.js";
import { enqueue, type Signature } from "./targets.js";

/** The steps that have yet to be queued. The first of them waits for a click. */
export function restOfPath({ spec }: Rollout): PathStep[] {
  return spec.path?.filter(({ id }) => id === undefined) ?? [];
}

/** Queues the next step, and those that follow it unasked. It brings back no cluster that was skipped or has failed. */
export function continuePath(draft: Draft, signature: Signature): void {
  const { rollout } = draft;
  const isIn = (name: string): boolean => !isSkipped(rollout, name) && !rollout.status.clusters[name]?.failure;
  for (const [index, step] of restOfPath(rollout).entries()) {
    if (index > 0 && !step.unasked) return;
    enqueue(draft, { ...step, ...signature, clusters: step.clusters.filter(isIn) });
    step.id = rollout.spec.lastStep;
  }
}

/** As the rollout is once a person has taken over: the steps that have not started never will. */
export function withoutPath({ queue, path = [] }: RolloutSpec): Pick<RolloutSpec, "queue" | "path"> {
  return { queue: queue.filter(({ id }) => !path.some((step) => step.id === id)), path: undefined };
}

export function isOnPath(rollout: Rollout): boolean {
  return restOfPath(rollout).length > 0 || withoutPath(rollout.spec).queue.length < rollout.spec.queue.length;
}
