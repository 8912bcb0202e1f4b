import { Refusal } from "../../common/refusal.js";
import type { App } from "../../config/schema.js";
import { rollbackOf } from "../../planner/model/history.js";
import { latestRelease } from "../../planner/model/rollout.js";
import { listOf, namesIn } from "../../planner/model/words.js";
import { appsWithRole } from "../access.js";
import type { AppContext, Context } from "../context.js";
import type { Command } from "../parse/command.js";
import type { HistoryRow, Reply } from "../reply.js";

const PAGE = 10;
/** How many later entries are searched for a release's rollback. */
const LOOK_AHEAD = 100;
const DEFAULT_SINCE = 24 * 3_600_000;
/** Of `--since`. More would not fit in a message. */
const MOST_ROWS = 40;

/** One more than `count` where there is one, so that the caller can tell. */
async function rowsOf({ rollouts }: Context, app: App, start: number, count: number): Promise<HistoryRow[]> {
  const later = Math.min(LOOK_AHEAD, start);
  const [history, stored] = await Promise.all([
    rollouts.history(app.name, start - later, later + count + 1),
    start === 0 ? rollouts.open(app.name) : undefined,
  ]);
  const rows = history.slice(later).map((entry, index): HistoryRow => ({
    ...entry,
    app: app.name,
    rolledBackIn: rollbackOf(entry, history.slice(0, later + index))?.id,
  }));
  if (!stored) return rows;
  const { id, createdAt: at, spec } = stored.rollout;
  const { by, changes, reason } = latestRelease(stored.rollout);
  return [
    {
      app: app.name,
      id,
      at,
      by,
      changes,
      reason,
      outcome: "open",
      isRollback: spec.rollbackOf !== undefined,
      endedBy: null,
    },
    ...rows,
  ];
}

function completed({ rollouts, deliveries }: Context, rows: HistoryRow[]): Promise<HistoryRow[]> {
  const complete = async (row: HistoryRow): Promise<HistoryRow> => ({
    ...row,
    endedBy: row.endedBy === undefined ? (await rollouts.get(row.id))?.rollout.spec.outcome?.by : row.endedBy,
    permalink: (await deliveries.get(row.id)).permalink,
  });
  return Promise.all(rows.map(complete));
}

export async function showHistory(context: AppContext, command: Command): Promise<Reply> {
  const { page = 1, since } = command.options;
  if (since !== undefined) return showChanges(context, [context.app], command);
  const rows = await rowsOf(context, context.app, (page - 1) * PAGE, PAGE);
  const size = PAGE + Number(rows[0]?.outcome === "open");
  return {
    kind: "history",
    app: context.app.name,
    page,
    hasMore: rows.length > size,
    entries: await completed(context, rows.slice(0, size)),
  };
}

/** What changed lately, newest first. */
export async function showChanges(context: Context, apps: App[], { options }: Command): Promise<Reply> {
  const { since = DEFAULT_SINCE, page, all } = options;
  if (page)
    throw new Refusal("syntax", "`--page` does not go with `--all` or `--since`. Narrow `--since`, or name the app.");
  const mine = all ? await appsWithRole(context, apps) : apps;
  const rows = (await Promise.all(mine.map((app) => rowsOf(context, app, 0, MOST_ROWS))))
    .flat()
    .filter(({ at, outcome }) => outcome === "open" || at >= Date.now() - since)
    .sort((a, b) => b.at - a.at);
  const entries = await completed(context, rows.slice(0, MOST_ROWS));
  return {
    kind: "history",
    app: all ? "your apps" : listOf(namesIn(mine)),
    page: 1,
    since,
    hasMore: rows.length > MOST_ROWS,
    entries,
  };
}
