// Clusters of one step get ready moments apart. Their next orders wait for each other, so that one write carries all.
import type { Deployed } from "./fleet.js";
import type { ClusterState, Order } from "./model.js";
import { isDue, type Pass, touched, type Touched } from "./pass.js";

const LONGEST_HOLD = 1000;

function hasNews({ base, copy }: ClusterState): boolean {
  return base?.unwritten === true || copy?.unwritten === true;
}

/** It has no next order yet, or one that would change again as the rest of its pods get ready. */
function isInFlight({ fleet }: Pass, { cluster, state }: Touched): boolean {
  const { base, copy, reachedAt, awaySince, skipped, failure } = state;
  if (!(base ?? copy) || (reachedAt ?? awaySince ?? skipped ?? failure) !== undefined) return false;
  const isStarting = (order: Order | undefined, deployed: Deployed | undefined): boolean =>
    order !== undefined && !order.unwritten && (deployed?.available ?? 0) < order.replicas;
  return !hasNews(state) || isStarting(base, cluster.base) || isStarting(copy, fleet.copies[cluster.name]);
}

/** An undo, a new decision and old pods that come back never wait. */
export function waitsForOthers(pass: Pass): boolean {
  const { rollout } = pass;
  if (pass.urgent || rollout.lastDecision.at > (rollout.writtenAt ?? 0)) return false;
  const ahead = Object.values(rollout.clusters).filter(hasNews);
  if (ahead.some(({ stage }) => stage.kind === "stable")) return false;
  const moves = new Set(ahead.map(({ move }) => move));
  if (!touched(pass).some((member) => moves.has(member.state.move) && isInFlight(pass, member))) return false;
  rollout.heldSince ??= pass.now;
  return !isDue(pass, rollout.heldSince + LONGEST_HOLD);
}

export function markWritten({ rollout, now }: Pass): void {
  rollout.writtenAt = now;
  for (const { base, copy } of Object.values(rollout.clusters)) {
    for (const order of [base, copy]) if (order?.unwritten) order.unwritten = undefined;
  }
}
