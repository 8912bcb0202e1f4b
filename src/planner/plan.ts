// The planner: (record, fleet, rules, now) → the next record, its events, the writes and the next wake-up.
import { turnIntoRollback } from "./actions/rollback.js";
import { type Plan, type PlanContext, planContext } from "./context.js";
import type { Fleet } from "./model/fleet.js";
import type { Rollout } from "./model/rollout.js";
import type { Rules } from "./model/rules.js";
import { summarize } from "./output/summary.js";
import { planWrites } from "./output/writes.js";
import { advanceQueue } from "./steps/advance.js";
import { assessClusters, reconcileClusters } from "./steps/clusters.js";
import { endRollout } from "./steps/end.js";
import { followGuard } from "./steps/follow-guard.js";
import { followJobs } from "./steps/follow-jobs.js";
import { followObjects, followRejection } from "./steps/follow-objects.js";
import { followPlacement } from "./steps/follow-placement.js";
import { followTemplate } from "./steps/follow-template.js";
import { recordApprovals } from "./steps/gates/approval.js";
import { offerNextStep } from "./steps/next-step.js";
import { announceWait, bookWakeUps } from "./steps/wait.js";
import { followRoute } from "./traffic/follow-route.js";

/** In this order, so that whatever is decided is written in the same plan. One that returns "replan" is the last. */
const STEPS: ((context: PlanContext) => "replan" | void)[] = [
  followGuard,
  followTemplate,
  followObjects,
  followRejection,
  followRoute,
  followPlacement,
  turnIntoRollback,
  followJobs,
  assessClusters,
  recordApprovals,
  advanceQueue,
  reconcileClusters,
  endRollout,
  offerNextStep,
  summarize,
  announceWait,
  bookWakeUps,
];

export function plan(stored: Rollout, fleet: Fleet, rules: Rules, now: number): Plan {
  const context = planContext(stored, fleet, rules, now);
  const { spec, status } = context.rollout;
  if (status.recovered) {
    summarize(context);
    status.waiting = spec.paused && { kind: "person", ...spec.paused.reason };
    return context;
  }
  for (const step of status.phase === "closed" ? [] : STEPS) if (step(context) === "replan" || context.confirm) break;
  if (!context.confirm) planWrites(context);
  if (context.writes.length > 0) return context;
  if (!fleet.rejection) status.rejection = undefined;
  // A decision that changes no pod writes nothing, so no watch would wake the rollout to act on it.
  if (context.events.length > 0 && status.phase !== "closed") context.wakeAt = now;
  return context;
}
