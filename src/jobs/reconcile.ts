// One job for one app: observe, plan, record, write.
import { rulesOf } from "../config/rules.js";
import type { App } from "../config/schema.js";
import { apply, rereadAll } from "../karmada/apply.js";
import { sweepJobs } from "../karmada/check-jobs.js";
import { isOn, rolloutIdsOn } from "../karmada/leftovers.js";
import { BOT_OBJECTS, observe } from "../karmada/observe.js";
import { removeTakeover, takeoverOf } from "../karmada/takeover.js";
import { planAftermath, WATCH_FOR } from "../rollout/aftermath.js";
import type { Rollout } from "../rollout/model.js";
import { type Plan, plan } from "../rollout/plan.js";
import type { Services } from "../services.js";
import { freezesOf } from "../store/freezes.js";
import type { Stored } from "../store/rollouts.js";
import { hasReached, horizonOf } from "./horizon.js";
import { type Jobs, RETRY_MS } from "./queues.js";
import { recorderOf } from "./recorder.js";
import { adopt } from "./recover.js";

/** Creating an object and then filling it in takes several rounds; more than this means that someone is in the way. */
const MOST_ROUNDS = 8;
/** The job that answers a watch may die with its worker, so a rollout on the move is due again after this long. */
const MOVING_MS = 2000;
const CATCH_UP_MS = 25;
const COUNTS_MS = 500;

export async function reconcile(services: Services, { id: name }: Jobs["reconcile"]): Promise<void> {
  const { apps, planes, rollouts, deliveries, wake } = services;
  const app = apps.get(name);
  if (!app) return;
  const plane = planes.of(app);
  // A plan from a broken watch would count Karmada's silence against the release. Another replica may see better.
  if (plane.problemFor(app.workload)) return wake.retry("reconcile", name);

  const open = await rollouts.open(name);
  // Besides the open rollout, a late worker may have created something after its own closed.
  for (const id of new Set([...(open ? [open.rollout.id] : []), ...rolloutIdsOn(plane, app.workload)])) {
    const stored = id === open?.rollout.id ? open : await rollouts.get(id);
    if (stored && !isOn(stored.rollout, app.workload)) continue;
    const busyUntil = takeoverOf(plane, { id, workload: app.workload });
    if (busyUntil !== undefined && busyUntil > Date.now()) {
      wake.at("reconcile", name, busyUntil);
    } else if (!stored || (busyUntil !== undefined && stored === open && !stored.rollout.abortedOffline)) {
      await adopt(services, app, id, stored);
    } else if (stored.rollout.phase === "closed") {
      await drive(services, app, stored);
      if (busyUntil !== undefined) await removeTakeover(plane, stored.rollout);
    } else if (stored.rollout.outcome || stored.rollout.rollbackOf || (await deliveries.get(id)).drawnAt) {
      // Only a way back starts before its card is posted. A card that is lost later holds nothing up.
      await drive(services, app, stored);
    }
  }
  if (!open) await watchAftermath(services, app);
}

async function watchAftermath(services: Services, app: App): Promise<void> {
  const { planes, rollouts, wake } = services;
  const stored = await rollouts.lastFinalized(app.name, Date.now() - WATCH_FOR);
  if (!stored || !isOn(stored.rollout, app.workload)) return;
  const { id } = stored.rollout;
  const inspections = await rollouts.inspections(id);
  const now = Date.now();
  const { fleet } = observe(planes.of(app), stored.rollout, app.gitops);
  for (const cluster of fleet.clusters) cluster.inspection = inspections.get(cluster.name);
  const next = planAftermath(stored.rollout, fleet, rulesOf(app, [], now), now);
  const result = await rollouts.save(next.rollout, { before: stored, events: next.events, now });
  if (result === "conflict") return wake.now("reconcile", app.name);
  if (result === "done") {
    wake.now("deliver", id);
    report(services, stored.rollout, next);
  }
  for (const cluster of next.inspect.keys()) wake.inspect({ id: app.name, rollout: id, cluster, withChecks: false });
  if (next.wakeAt !== undefined) wake.at("reconcile", app.name, next.wakeAt);
}

async function drive(services: Services, app: App, first: Stored): Promise<void> {
  const { planes, rollouts, redis, wake, metrics } = services;
  const { id, workload } = first.rollout;
  const plane = planes.of(workload);
  let stored: Stored | undefined = first;
  let confirmed = false;
  let rejection: string | undefined;
  let seenAt: number | undefined;

  for (let round = 0; stored && round < MOST_ROUNDS; round++) {
    const [freezes, inspections] = await Promise.all([freezesOf(redis, app.name), rollouts.inspections(id)]);
    if (plane.problemFor(workload) || !hasReached(plane, workload, stored.horizon))
      return wake.retry("reconcile", app.name, CATCH_UP_MS);
    const { phase, revisions, abortedOffline, recovered } = stored.rollout;
    // The mark's own arrival wakes the next job.
    if (phase !== "closed" && !abortedOffline && takeoverOf(plane, stored.rollout) !== undefined) return;
    const now = Date.now();
    const horizon = horizonOf(plane, workload);
    const earliest = wake.reactions.take(app.name, stored.horizon);
    seenAt ??= earliest;
    const observation = observe(plane, stored.rollout, app.gitops);
    const { objects } = observation.fleet;
    for (const object of BOT_OBJECTS.filter((each) => (objects[each] ?? 0) > revisions[each])) {
      // Records come before writes, so Redis has gone back in time, unless this copy of the record is stale.
      if (phase !== "closed" && !recovered) return adopt(services, app, id, stored);
      // After the end, whatever is left goes, whoever wrote it.
      objects[object] = revisions[object];
    }
    Object.assign(observation.fleet, { confirmed, rejection });
    for (const cluster of observation.fleet.clusters) cluster.inspection = inspections.get(cluster.name);
    const next = plan(stored.rollout, observation.fleet, rulesOf(app, freezes, now), now);
    confirmed = next.confirm;
    if (next.confirm) {
      await rereadAll(plane, stored.rollout);
      continue;
    }

    // Saving after observing proves that the writes below answer the latest decision.
    const due = dueAfter(next, now);
    const result = await rollouts.save(next.rollout, { before: stored, events: next.events, now, due, horizon });
    if (result === "conflict") {
      stored = await rollouts.get(id);
      continue;
    }
    const writing = rejection ? [] : next.writes.map((write) => apply(plane, next.rollout, observation, write));
    if (writing.length > 0 && seenAt !== undefined) metrics.reactionSeconds.observe((Date.now() - seenAt) / 1000);
    seenAt = undefined;
    wake.reactions.planned(app.name, horizon);
    for (const [cluster, withChecks] of next.inspect) wake.inspect({ id: app.name, rollout: id, cluster, withChecks });
    if (result === "done") {
      // In a large fleet the counts change with every plan, and the card could not show them that often anyway.
      if (isNews(stored.rollout, next)) wake.now("deliver", id);
      else wake.retry("deliver", id, COUNTS_MS);
      report(services, stored.rollout, next);
      if (next.rollout.phase === "closed") wake.now("reconcile", app.name);
    }
    if (writing.length === 0) {
      if (next.wakeAt !== undefined) wake.at("reconcile", app.name, next.wakeAt);
      return sweepJobs(plane, next.rollout, recorderOf(services, next.rollout));
    }
    rejection = (await Promise.all(writing)).find(Boolean);
    stored = await rollouts.get(id);
  }
  wake.retry("reconcile", app.name);
}

function isNews(before: Rollout, { rollout, events }: Plan): boolean {
  return rollout.waiting?.kind !== before.waiting?.kind || events.some(({ kind }) => kind !== "write");
}

function dueAfter(
  { rollout: { waiting, outcome, recovered }, writes, inspect, wakeAt }: Plan,
  now: number,
): number | undefined {
  const latest = wakeAt ?? Infinity;
  if (writes.length > 0 || inspect.size > 0) return Math.min(latest, now + RETRY_MS);
  const isMoving = waiting?.kind === "pods" || waiting?.kind === "cleanup" || (outcome !== undefined && !recovered);
  return isMoving ? Math.min(latest, now + MOVING_MS) : wakeAt;
}

function report({ metrics, log }: Services, before: Rollout, { rollout, events }: Plan): void {
  for (const { kind, text } of events) log.info({ app: rollout.app, rollout: rollout.id, kind }, text);
  for (const [name, { stage, since, healthyAt }] of Object.entries(rollout.clusters)) {
    if (healthyAt === undefined || before.clusters[name]?.healthyAt !== undefined) continue;
    metrics.stepSeconds.observe({ stage: stage.kind }, (healthyAt - since) / 1000);
  }
  if (rollout.phase === "closed" && before.phase !== "closed")
    metrics.ended.inc({ app: rollout.app, outcome: rollout.outcome?.kind });
}
