import type { Rules } from "../rollout/rules.js";
import type { Freeze } from "../store/freezes.js";
import { openUntil } from "./freezes.js";
import type { App } from "./schema.js";

/** Of all freezes in force, the one that lasts longest. */
export function freezeOf(app: App, manual: Freeze[], now: number): Rules["freeze"] {
  const windows = app.freezes.flatMap((window) => {
    const until = openUntil(window, now);
    return until === undefined ? [] : [{ reason: window.reason, until }];
  });
  const end = ({ until }: { until?: number }): number => until ?? Number.MAX_SAFE_INTEGER;
  return [...manual, ...windows].filter((freeze) => end(freeze) > now).toSorted((a, b) => end(b) - end(a))[0];
}

export function rulesOf(app: App, manual: Freeze[], now: number): Rules {
  const { groups, strategy, approvals, approvalExpiry, onFailure } = app;
  const checkInterval = app.checks.length > 0 ? app.checkInterval : undefined;
  return { groups, strategy, approvals, approvalExpiry, onFailure, checkInterval, freeze: freezeOf(app, manual, now) };
}
