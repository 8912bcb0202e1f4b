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

export const freezeWindow = z.strictObject({
  from: cron,
  until: cron,
  timeZone: z
    .string()
    .refine(
      (timeZone) => succeeds(() => new Intl.DateTimeFormat("en", { timeZone })),
      "expected a time zone such as Europe/Berlin",
    ),
  reason: z.string().min(1).max(200),
});

export type FreezeWindow = z.output<typeof freezeWindow>;

const edges = new WeakMap<FreezeWindow, { askedAt: number; opens: number; closes: number }>();

/** When the window closes, if it is open now: it is open while its next end comes before its next start. */
export function openUntil(window: FreezeWindow, now: number): number | undefined {
  let known = edges.get(window);
  // Every plan asks, and cron arithmetic takes milliseconds.
  if (!known || now < known.askedAt || now >= Math.min(known.opens, known.closes)) {
    const next = (expression: string): number =>
      CronExpressionParser.parse(expression, { currentDate: new Date(now), tz: window.timeZone })
        .next()
        .getTime();
    known = { askedAt: now, opens: next(window.from), closes: next(window.until) };
    edges.set(window, known);
  }
  return known.closes < known.opens ? known.closes : undefined;
}
