import { type Ending, rollbackOf } from "../rollout/lineage.js";
import { latestRelease } from "../rollout/model.js";
import type { AppContext, Reply } from "./context.js";
import type { Command } from "./parse.js";

const PAGE = 10;
/** How many later endings are searched for a release's rollback. */
const LOOK_AHEAD = 100;

export interface HistoryEntry extends Pick<
  Ending,
  "id" | "at" | "by" | "changes" | "isRollback" | "reason" | "cause" | "endedBy"
> {
  outcome: Ending["outcome"] | "open";
  /** The rollout that took it back. */
  rolledBackIn?: string;
  permalink?: string;
}

export interface HistoryPage {
  app: string;
  page: number;
  hasMore: boolean;
  entries: HistoryEntry[];
}

export async function history(
  { app, rollouts, deliveries }: AppContext,
  { options: { page = 1 } }: Command,
): Promise<Reply> {
  const later = Math.min(LOOK_AHEAD, (page - 1) * PAGE);
  const [endings, open] = await Promise.all([
    rollouts.endings(app.name, (page - 1) * PAGE - later, later + PAGE + 1),
    page === 1 ? rollouts.open(app.name) : undefined,
  ]);
  const listed: HistoryEntry[] = endings
    .slice(later, later + PAGE)
    .map((ending, index) => ({ ...ending, rolledBackIn: rollbackOf(ending, endings.slice(0, later + index))?.id }));
  if (open) {
    const { id, createdAt, rollbackOf: of } = open.rollout;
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
      endedBy: entry.endedBy === undefined ? (await rollouts.get(entry.id))?.rollout.outcome?.by : entry.endedBy,
      permalink: (await deliveries.get(entry.id)).permalink,
    })),
  );
  return { kind: "history", app: app.name, page, hasMore: endings.length > later + PAGE, entries };
}
