import { hash } from "node:crypto";
import type { Freeze, Rules } from "../planner/model/rules.js";
import { changeOf } from "./freezes.js";
import type { App } from "./schema.js";

type Manual = Omit<Freeze, "id">;

/** The one that lasts longest comes first. Each turn of a recurring window is a freeze of its own. */
export function freezesInForce(app: App, manual: Manual[], now: number): Rules["freezes"] {
  const windows = app.freezes.flatMap((window) => {
    const { closes: until } = changeOf(window, now);
    return until === undefined ? [] : [{ reason: window.reason, until }];
  });
  const end = ({ until }: { until?: number }): number => until ?? Number.MAX_SAFE_INTEGER;
  return [...manual, ...windows]
    .filter((freeze) => end(freeze) > now)
    .toSorted((a, b) => end(b) - end(a))
    .map((freeze) => ({
      id: hash("sha1", JSON.stringify(freeze)).slice(0, 12),
      reason: freeze.reason,
      until: freeze.until,
    }));
}

export function rulesOf(app: App, manual: Manual[], now: number): Rules {
  const { groups, strategy, approvals, approvalExpiry, onFailure } = app;
  const changes = app.freezes.map((window) => changeOf(window, now).changesAt);
  return {
    groups,
    strategy,
    approvals,
    approvalExpiry,
    onFailure,
    checkInterval: app.checks.length > 0 ? app.checkInterval : undefined,
    failureLimits: Object.fromEntries(app.checks.map(({ name, failureLimit }) => [name, failureLimit])),
    before: app.before.map(({ name, clusters, manifest: { spec } }) => ({
      name,
      inEach: clusters === "each",
      activeDeadline: spec.activeDeadlineSeconds && spec.activeDeadlineSeconds * 1000,
    })),
    freezes: freezesInForce(app, manual, now),
    nextFreeze: changes.length > 0 ? Math.min(...changes) : undefined,
  };
}
