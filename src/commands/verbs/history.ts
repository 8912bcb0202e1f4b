import { rollbackOf } from "../../planner/model/history.js";
import { latestRelease } from "../../planner/model/rollout.js";
import type { AppContext } from "../context.js";
import type { Command } from "../parse/command.js";
import type { HistoryRow, Reply } from "../reply.js";

const PAGE = 10;
/** How many later entries are searched for a release's rollback. */
const LOOK_AHEAD = 100;

export async function showHistory(
  { app, rollouts, deliveries }: AppContext,
  { options: { page = 1 } }: Command,
): Promise<Reply> {
  const later = Math.min(LOOK_AHEAD, (page - 1) * PAGE);
  const [history, open] = await Promise.all([
    rollouts.history(app.name, (page - 1) * PAGE - later, later + PAGE + 1),
    page === 1 ? rollouts.open(app.name) : undefined,
  ]);
  const listed: HistoryRow[] = history
    .slice(later, later + PAGE)
    .map((entry, index) => ({ ...entry, rolledBackIn: rollbackOf(entry, history.slice(0, later + index))?.id }));
  if (open) {
    const { id, createdAt } = open.rollout;
    const { rollbackOf: of } = open.rollout.spec;
    const { by, changes, reason } = latestRelease(open.rollout);
    listed.unshift({
      id,
      at: createdAt,
      by,
      changes,
      reason,
      outcome: "open",
      isRollback: of !== undefined,
      endedBy: null,
    });
  }
  const entries = await Promise.all(
    listed.map(async (entry) => ({
      ...entry,
      endedBy: entry.endedBy === undefined ? (await rollouts.get(entry.id))?.rollout.spec.outcome?.by : entry.endedBy,
      permalink: (await deliveries.get(entry.id)).permalink,
    })),
  );
  return { kind: "history", app: app.name, page, hasMore: history.length > later + PAGE, entries };
}
