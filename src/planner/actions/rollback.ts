// A rollback is a rollout of an earlier release that waits for nothing: no check, freeze, approval or other cluster.
import { activeClusters, decide, type Draft, type PlanContext } from "../context.js";
import { brokenIn } from "../health/running.js";
import { type Change, type Dependencies, type Release, releaseIn } from "../model/release.js";
import { bareRevision, combined, type Revision } from "../model/revision.js";
import { currentRelease, isFinalizing, isPastAbort, isQueued, type Rollout, targetOf } from "../model/rollout.js";
import type { RollbackRequest } from "../model/spec.js";
import { PROMOTED } from "../model/targets.js";
import { listOf, namesIn } from "../model/words.js";
import { workloadsIn } from "../model/workloads.js";
import { summarize } from "../output/summary.js";
import { activeWorkloads, forEachWorkload } from "../workloads.js";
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

/** What takes a release back, once the templates have it. Those that a finalize did not get to stay as they are. */
function reverseOf(rollout: Rollout, { by, reason }: RollbackRequest): Release {
  const release = currentRelease(rollout);
  const { written } = rollout.status;
  const own = workloadsIn(rollout).map(({ name }) => ({ name, ...releaseIn(release, { name }) }));
  const back = own.map(({ name, approved, droppedDependencies = [] }): [string, Revision & Dependencies] => [
    name,
    { ...approved, newDependencies: droppedDependencies },
  ]);
  const approved = combined(
    own.map((each) => [each.name, !written || written.includes(each.name) ? bareRevision(each) : each.approved]),
  );
  const about = { by, reason, source: `before rollout ${rollout.id}`, changes: reversed(release.changes), notes: [] };
  return { newDependencies: [], ...combined(back), ...about, approved };
}

export function reversed(changes: Change[]): Change[] {
  return changes.map((change) => ({ ...change, from: change.to, to: change.from }));
}

/** Turns the open rollout itself into the rollback, because its end might wait for ever for pods that crash. */
export function turnIntoRollback(context: PlanContext): "replan" | undefined {
  const { rollout, fleet } = context;
  const { spec, status } = rollout;
  const asked = spec.rollbackAsked;
  // A write of the template may be on its way, and only its arrival rules out that it lands later.
  if (!asked || status.phase === "committing") return undefined;
  spec.rollbackAsked = undefined;
  if (!asked.release && !isPastAbort(rollout)) return undefined;

  spec.releases.push(asked.release ?? reverseOf(rollout, asked));
  Object.assign(spec, { rollbackOf: asked.of ?? rollout.id, queue: [], path: undefined, waveTargets: [] });
  spec.outcome = spec.finalizedBy = status.awaitsGit = status.written = undefined;
  forEachWorkload(context, (own) => (own.rollout.status.templateGeneration = undefined));
  status.phase = "open";
  undo(context, Object.keys(spec.clusters));
  for (const member of activeClusters(context)) {
    Object.assign(member.status, { failure: undefined, checks: undefined, restarts: undefined });
    for (const own of activeWorkloads(member)) own.status.brokenBefore = brokenIn(own.cluster);
  }
  const added = extendRollback(context, namesIn(fleet.clusters), asked);
  decide(context, "decision", `This rollout is now a rollback, in ${listOf(added, 20)}.`);
  summarize(context);
  // The fleet was observed for another release.
  context.wakeAt = context.now;
  return "replan";
}
