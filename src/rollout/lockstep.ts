// Clusters of one step get ready moments apart. Their next orders wait for each other, so that one write carries all.
import type { ClusterState } from "./model.js";
import { isDue, type Pass } from "./pass.js";

const LONGEST_HOLD = 1000;

function hasNews({ base, copy }: ClusterState): boolean {
  return base?.unwritten === true || copy?.unwritten === true;
}

function isInFlight(state: ClusterState): boolean {
  const { base, copy, reachedAt, awaySince, skipped, failure } = state;
  return (
    (base ?? copy) !== undefined && !hasNews(state) && (reachedAt ?? awaySince ?? skipped ?? failure) === undefined
  );
}

/** An undo, a new decision and old pods that come back never wait. */
export function waitsForOthers(pass: Pass): boolean {
  const { rollout } = pass;
  if (pass.urgent || rollout.lastDecision.at > (rollout.writtenAt ?? 0)) return false;
  const states = Object.values(rollout.clusters);
  const ahead = states.filter(hasNews);
  if (ahead.some(({ stage }) => stage.kind === "stable")) return false;
  const moves = new Set(ahead.map(({ move }) => move));
  if (!states.some((state) => moves.has(state.move) && isInFlight(state))) return false;
  rollout.heldSince ??= pass.now;
  return !isDue(pass, rollout.heldSince + LONGEST_HOLD);
}

export function markWritten({ rollout, now }: Pass): void {
  rollout.writtenAt = now;
  for (const { base, copy } of Object.values(rollout.clusters)) {
    for (const order of [base, copy]) if (order?.unwritten) order.unwritten = undefined;
  }
}
