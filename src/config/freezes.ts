import { CronExpressionParser } from "cron-parser";
import { z } from "zod";

function succeeds(attempt: () => unknown): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}

const cron = z
  .string()
  .refine(
    (text) => text.trim().split(/\s+/).length === 5 && succeeds(() => CronExpressionParser.parse(text).next()),
    'expected five cron fields, such as "0 17 * * FRI"',
  );

export const freezeWindow = z
  .strictObject({
    from: cron,
    until: cron,
    timeZone: z
      .string()
      .refine(
        (timeZone) => succeeds(() => new Intl.DateTimeFormat("en", { timeZone })),
        "expected a time zone such as Europe/Berlin",
      ),
    reason: z.string().min(1).max(200),
  })
  .refine(({ from, until }) => from !== until, "`from` and `until` are the same, so it would never be open");

export type FreezeWindow = z.output<typeof freezeWindow>;

const states = new WeakMap<FreezeWindow, { askedAt: number; changesAt: number; closes?: number }>();

/** `closes` is set if the window is open now: it is open when no end has come since its latest start. */
export function changeOf(window: FreezeWindow, now: number): { changesAt: number; closes?: number } {
  let known = states.get(window);
  // Every plan asks, and cron arithmetic takes milliseconds.
  if (!known || now < known.askedAt || now >= known.changesAt) {
    const [from, until] = [around(window.from, window.timeZone, now), around(window.until, window.timeZone, now)];
    const closes = from.last > until.last ? until.next : undefined;
    known = { askedAt: now, changesAt: Math.min(from.next, until.next), closes };
    states.set(window, known);
  }
  return known;
}

/** Steps forwards from well before, because only that way does the library move a time that the clocks skip. */
function around(expression: string, tz: string, now: number): { last: number; next: number } {
  const times = CronExpressionParser.parse(expression, { currentDate: new Date(now), tz });
  times.prev();
  let [last, next] = [times.prev().getTime(), times.next().getTime()];
  while (next <= now) [last, next] = [next, times.next().getTime()];
  return { last, next };
}
