// What earlier rollouts say about a release. Lists of endings are newest first.
import { type Change, currentRelease, type Rollout, ROLLOUT_FORMAT } from "./model.js";

export interface Ending {
  format: typeof ROLLOUT_FORMAT;
  id: string;
  at: number;
  by: string;
  outcome: "finalized" | "aborted";
  reason?: string;
  /** Who finalized or aborted it; null for the bot or an outside write. Earlier releases left it to the record. */
  endedBy?: string | null;
  /** The last failure, where a person ended it. */
  cause?: string;
  changes: Change[];
  isRollback: boolean;
  /** False if it ended before anything was ordered, which says nothing against the release. */
  started: boolean;
  /** Fingerprints: the template before, the last release, and those that it replaced in mid-rollout. */
  from: string;
  to: string;
  replaced: string[];
}

/** What enters the history between two states of a record. A rollout that becomes a rollback enters it twice. */
export function endingBetween(before: Rollout | undefined, after: Rollout, now: number): Ending | undefined {
  if (before?.phase === "closed") return undefined;
  if (!before || before.rollbackOf || !after.rollbackOf) return endingOf(after);
  const rollback = currentRelease(after);
  const outcome: Rollout["outcome"] =
    rollback.base.fingerprint === currentRelease(before).fingerprint
      ? { kind: "finalized", by: before.finalizedBy }
      : (before.outcome ?? { kind: "aborted", by: rollback.by });
  return endingOf({ ...before, outcome, closedAt: now });
}

function endingOf(rollout: Rollout): Ending | undefined {
  const { id, closedAt, outcome, releases, rollbackOf, cause } = rollout;
  if (closedAt === undefined || !outcome) return undefined;
  const { by, changes, base, fingerprint, reason } = currentRelease(rollout);
  return {
    format: ROLLOUT_FORMAT,
    id,
    at: closedAt,
    by,
    outcome: outcome.kind,
    reason: outcome.reason ?? rollout.reason ?? reason,
    endedBy: outcome.by ?? null,
    cause: outcome.kind === "aborted" && outcome.by ? cause : undefined,
    changes: changes.slice(0, 5),
    isRollback: rollbackOf !== undefined,
    started: rollout.lastToken > 0,
    from: base.fingerprint,
    to: fingerprint,
    replaced: releases.slice(0, -1).map((release) => release.fingerprint),
  };
}

export type Fate = "undone" | "replaced" | "rolled back";

/** The last word on a release, unless that was to finalize it. */
export function fateOf(endings: Ending[], fingerprint: string): { fate: Fate; id: string } | undefined {
  for (const { id, outcome, from, to, replaced, isRollback, started } of endings) {
    const finalized = outcome === "finalized";
    if (to === fingerprint && finalized) return undefined;
    if (to === fingerprint && started && !isRollback) return { fate: "undone", id };
    if (finalized && from === fingerprint) return { fate: isRollback ? "rolled back" : "replaced", id };
    if (replaced.includes(fingerprint)) return { fate: "replaced", id };
  }
  return undefined;
}

/** The finalized rollout whose starting point a rollback from `current` returns to. */
export function rollbackTarget(endings: Ending[], current: string): Ending | undefined {
  let cursor = current;
  for (const ending of endings) {
    if (ending.outcome !== "finalized" || ending.isRollback || ending.to !== cursor) continue;
    if (ending.from !== current && !wasRolledBack(endings, ending.from)) return ending;
    cursor = ending.from;
  }
  return undefined;
}

/** The rollback that took this finalized release back, among the endings after it. */
export function rollbackOf({ outcome, to }: Pick<Ending, "outcome" | "to">, later: Ending[]): Ending | undefined {
  const next = later.findLast(
    (ending) => ending.outcome === "finalized" && (ending.isRollback ? ending.from : ending.to) === to,
  );
  return outcome === "finalized" && next?.isRollback ? next : undefined;
}

/** Only finalizing it again clears a release, not its return to the template by other ways. */
function wasRolledBack(endings: Ending[], fingerprint: string): boolean {
  const last = endings.find(
    ({ outcome, from, to, isRollback }) =>
      outcome === "finalized" && (to === fingerprint || (isRollback && from === fingerprint)),
  );
  return last !== undefined && last.to !== fingerprint;
}
