// A rollback is a rollout of an earlier release that waits for nothing: no check, freeze, approval or other cluster.
import { enqueue, setStage, undo } from "./intents.js";
import { currentRelease, type Release, type RollbackRequest } from "./model.js";
import { decide, type Draft, type Pass, touched } from "./pass.js";
import { brokenIn } from "./running.js";
import { PROMOTED, stageOf } from "./stages.js";
import { summarize } from "./summary.js";
import { listOf } from "./words.js";

/** Returns the clusters that it adds. Once all of `placed` are in, it finalizes. */
export function extendRollback(
  draft: Draft,
  placed: string[],
  { clusters = placed, by, wait }: RollbackRequest,
): string[] {
  const { rollout } = draft;
  rollout.paused = rollout.recovered = undefined;
  const isIn = (name: string): boolean => stageOf(rollout, name).kind === "promoted";
  const isQueued = (name: string): boolean => rollout.queue.some((move) => move.clusters.includes(name));
  const added = clusters.filter((name) => !isIn(name) && (wait === undefined || !isQueued(name)));
  if (wait === undefined) for (const name of added) setStage(draft, name, PROMOTED);
  const isWhole = placed.every((name) => isIn(name) || isQueued(name) || clusters.includes(name));
  const move = { to: PROMOTED, by, wait, together: wait === undefined };
  if (rollout.awaitsGit || rollout.queue.some(({ kind }) => kind === "finalize")) return added;
  if (isWhole) enqueue(draft, { ...move, kind: "finalize", clusters: placed });
  else if (added.length > 0) enqueue(draft, { ...move, kind: "promote", clusters: added });
  return added;
}

/** What takes a release back, once the template has it. */
function reverseOf(
  { template, fingerprint, base, changes, drops = [] }: Release,
  id: string,
  asked: RollbackRequest,
): Release {
  return {
    ...base,
    base: { template, fingerprint },
    by: asked.by,
    reason: asked.reason,
    source: `before rollout ${id}`,
    changes: changes.map(({ field, from, to }) => ({ field, from: to, to: from })),
    carries: drops,
    notes: [],
  };
}

/**
 * Turns the open rollout itself into the rollback, because its ending might wait for ever for pods that crash.
 * True if it did: the fleet was then observed for another release, and the next pass goes on.
 */
export function turnIntoRollback(pass: Pass): boolean {
  const { rollout, fleet } = pass;
  const asked = rollout.rollbackAsked;
  // A write of the template may be on its way, and only its arrival rules out that it lands later.
  if (!asked || rollout.phase === "committing") return false;
  rollout.rollbackAsked = undefined;
  if (!asked.release && rollout.outcome?.kind !== "finalized") return false;

  rollout.releases.push(asked.release ?? reverseOf(currentRelease(rollout), rollout.id, asked));
  Object.assign(rollout, {
    rollbackOf: asked.of ?? rollout.id,
    phase: "open",
    queue: [],
    steps: [],
    outcome: undefined,
    awaitsGit: undefined,
    finalizedBy: undefined,
    generation: undefined,
  });
  undo(pass, Object.keys(rollout.clusters));
  for (const state of Object.values(rollout.clusters)) state.failure = state.checks = state.restarts = undefined;
  for (const { cluster, state } of touched(pass)) state.brokenBefore = brokenIn(cluster);
  const placed = fleet.clusters.map(({ name }) => name);
  decide(pass, "decision", `This rollout is now a rollback, in ${listOf(extendRollback(pass, placed, asked), 20)}.`);
  rollout.summary = summarize(pass);
  pass.wakeAt = pass.now;
  return true;
}
