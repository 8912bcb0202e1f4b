// What earlier rollouts say about a release. Lists of entries are newest first.
import { explain } from "./reasons.js";
import { type Change, isRestart, OUTSIDE } from "./release.js";
import { currentRelease, type Rollout, withSpec } from "./rollout.js";
import type { RolloutSpec } from "./spec.js";

export const HISTORY_FORMAT = 1;

export interface HistoryEntry {
  format: typeof HISTORY_FORMAT;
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
  /** It reached the clusters with no rollout. */
  isOutside?: boolean;
  /** False if it ended before anything was written, which says nothing against the release. */
  started: boolean;
  /** Fingerprints: the template before, the last release, and those that it replaced in mid-rollout. */
  from: string;
  to: string;
  replaced: string[];
}

/** What enters the history between two states of a record. A rollout that becomes a rollback enters it twice. */
export function historyEntryBetween(
  before: Rollout | undefined,
  after: Rollout,
  now: number,
): HistoryEntry | undefined {
  if (before?.status.phase === "closed") return undefined;
  if (!before || before.spec.rollbackOf || !after.spec.rollbackOf) return historyEntryOf(after);
  const rollback = currentRelease(after);
  const outcome: RolloutSpec["outcome"] =
    rollback.approved.fingerprint === currentRelease(before).fingerprint
      ? { kind: "finalized", by: before.spec.finalizedBy }
      : (before.spec.outcome ?? { kind: "aborted", by: rollback.by });
  return historyEntryOf(withSpec(before, { outcome }), now);
}

function historyEntryOf(rollout: Rollout, closedAt = rollout.status.closedAt): HistoryEntry | undefined {
  const { outcome, releases, rollbackOf } = rollout.spec;
  if (closedAt === undefined || !outcome) return undefined;
  const { by, changes, approved, fingerprint, reason, source } = currentRelease(rollout);
  return {
    format: HISTORY_FORMAT,
    id: rollout.id,
    at: closedAt,
    by,
    outcome: outcome.kind,
    reason: explain(outcome.reason) || (rollout.spec.reason ?? reason),
    endedBy: outcome.by ?? null,
    cause: (outcome.kind === "aborted" && outcome.by && explain(rollout.status.cause)) || undefined,
    changes: changes.slice(0, 5),
    isRollback: rollbackOf !== undefined,
    isOutside: source === OUTSIDE || undefined,
    started: rollout.status.lastGeneration > 0 || rollout.status.jobs !== undefined,
    from: approved.fingerprint,
    to: fingerprint,
    replaced: releases.slice(0, -1).map((release) => release.fingerprint),
  };
}

export type Fate = "undone" | "replaced" | "rolled back";

/** The last word on a release, unless that was to finalize it. */
export function fateOf(history: HistoryEntry[], fingerprint: string): { fate: Fate; id: string } | undefined {
  for (const { id, outcome, from, to, replaced, isRollback, started } of history) {
    const finalized = outcome === "finalized";
    if (to === fingerprint && finalized) return undefined;
    if (to === fingerprint && started && !isRollback) return { fate: "undone", id };
    if (finalized && from === fingerprint) return { fate: isRollback ? "rolled back" : "replaced", id };
    if (replaced.includes(fingerprint)) return { fate: "replaced", id };
  }
  return undefined;
}

/** The finalized rollout whose starting point a rollback from `current` returns to. */
export function rollbackTarget(history: HistoryEntry[], current: string): HistoryEntry | undefined {
  let cursor = current;
  for (const entry of history) {
    if (entry.outcome !== "finalized" || entry.to !== cursor) continue;
    if (entry.isRollback) {
      // Without a guard, old content comes back in a copy of its ConfigMap, and so under a fingerprint of its own.
      const isNew = !history.some((other) => !other.isRollback && (other.to === cursor || other.from === cursor));
      if (isNew)
        cursor = history.find((other) => other.outcome === "finalized" && other.to === entry.from)?.from ?? cursor;
      continue;
    }
    if (!isRestart(entry) && entry.from !== current && !wasRolledBack(history, entry.from)) return entry;
    cursor = entry.from;
  }
  return undefined;
}

/** The rollback that took this finalized release back, among the entries after it. */
export function rollbackOf(
  { outcome, to }: Pick<HistoryEntry, "outcome" | "to">,
  later: HistoryEntry[],
): HistoryEntry | undefined {
  const next = later.findLast(
    (entry) => entry.outcome === "finalized" && (entry.isRollback ? entry.from : entry.to) === to,
  );
  return outcome === "finalized" && next?.isRollback ? next : undefined;
}

/** Only finalizing it again clears a release, not its return to the template by other ways. */
function wasRolledBack(history: HistoryEntry[], fingerprint: string): boolean {
  const last = history.find(
    ({ outcome, from, to, isRollback }) =>
      outcome === "finalized" && (to === fingerprint || (isRollback && from === fingerprint)),
  );
  return last !== undefined && last.to !== fingerprint;
}
