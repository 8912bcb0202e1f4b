// A rollback is a rollout of an earlier release that waits for nothing: no check, freeze, approval or other cluster.
import { activeClusters, decide, type Draft, type PlanContext } from "../context.js";
import { brokenIn } from "../health/running.js";
import type { Change, Release } from "../model/release.js";
import { currentRelease, isFinalizing, isQueued, type Rollout, targetOf } from "../model/rollout.js";
import type { RollbackRequest } from "../model/spec.js";
import { PROMOTED } from "../model/targets.js";
import { listOf, namesIn } from "../model/words.js";
import { summarize } from "../output/summary.js";
import { enqueue, setTarget, undo } from "./targets.js";

/** Returns the clusters that it adds. Once all of `placed` are in, it finalizes. */
export function extendRollback(draft: Draft, placed: string[], request: RollbackRequest): string[] {
  const { rollout } = draft;
  const { clusters = placed, by, wait } = request;
  rollout.spec.paused = rollout.status.recovered = undefined;
  const isIn = (name: string): boolean => targetOf(rollout, name).kind === "promoted";
  const added = clusters.filter((name) => !isIn(name) && (wait === undefined || !isQueued(rollout, name)));
  if (wait === undefined) for (const name of added) setTarget(draft, name, PROMOTED);
  const isWhole = placed.every((name) => isIn(name) || isQueued(rollout, name) || clusters.includes(name));
  const step = { to: PROMOTED, by, wait, together: wait === undefined };
  if (rollout.status.awaitsGit || isFinalizing(rollout)) return added;
  if (isWhole) enqueue(draft, { ...step, kind: "finalize", clusters: placed });
  else if (added.length > 0) enqueue(draft, { ...step, kind: "promote", clusters: added });
  return added;
}

/** What takes a release back, once the template has it. */
function reverseOf(rollout: Rollout, { by, reason }: RollbackRequest): Release {
  const { template, overrides, fingerprint, approved, changes, droppedDependencies = [] } = currentRelease(rollout);
  const about = { by, reason, source: `before rollout ${rollout.id}`, changes: reversed(changes), notes: [] };
  return {
    ...approved,
    ...about,
    approved: { template, overrides, fingerprint },
    newDependencies: droppedDependencies,
  };
}

export function reversed(changes: Change[]): Change[] {
  return changes.map(({ field, from, to }) => ({ field, from: to, to: from }));
}

/** Turns the open rollout itself into the rollback, because its end might wait for ever for pods that crash. */
export function turnIntoRollback(context: PlanContext): "replan" | undefined {
  const { rollout, fleet } = context;
  const { spec, status } = rollout;
  const asked = spec.rollbackAsked;
  // A write of the template may be on its way, and only its arrival rules out that it lands later.
  if (!asked || status.phase === "committing") return undefined;
  spec.rollbackAsked = undefined;
  if (!asked.release && spec.outcome?.kind !== "finalized") return undefined;

  spec.releases.push(asked.release ?? reverseOf(rollout, asked));
  Object.assign(spec, { rollbackOf: asked.of ?? rollout.id, queue: [], path: undefined, waveTargets: [] });
  spec.outcome = spec.finalizedBy = status.awaitsGit = status.templateGeneration = undefined;
  status.phase = "open";
  undo(context, Object.keys(spec.clusters));
  for (const { cluster, status: own } of activeClusters(context))
    Object.assign(own, { failure: undefined, checks: undefined, restarts: undefined, brokenBefore: brokenIn(cluster) });
  const added = extendRollback(context, namesIn(fleet.clusters), asked);
  decide(context, "decision", `This rollout is now a rollback, in ${listOf(added, 20)}.`);
  summarize(context);
  // The fleet was observed for another release.
  context.wakeAt = context.now;
  return "replan";
}
