// The job of one app: finds the rollouts that need it, and runs the loop for each with its record in the store.
import { rulesOf } from "../config/rules.js";
import type { App } from "../config/schema.js";
import { hasReached } from "../karmada/cache/resource-versions.js";
import { isOn, objectsAhead, rolloutIdsOn } from "../karmada/observe/leftovers.js";
import { leaseOf, removeLease } from "../karmada/write/lease.js";
import { planAfterFinalize, WATCH_FOR } from "../planner/after-finalize.js";
import type { Plan } from "../planner/context.js";
import { type Rollout, targetOf } from "../planner/model/rollout.js";
import { publishedKind } from "../planner/model/words.js";
import { workloadsIn } from "../planner/model/workloads.js";
import { plan } from "../planner/plan.js";
import type { Services } from "../services.js";
import { isSuperseded } from "../store/configuration.js";
import { freezesOf } from "../store/freezes.js";
import type { Stored } from "../store/rollouts.js";
import { type Input, runLoop } from "./loop.js";
import { RETRY_MS } from "./queue.js";
import { recorderOf } from "./recorder.js";
import { adopt } from "./recover.js";
import { watchApp } from "./watch-app.js";

/** The job that answers a watch may die with its worker, so a rollout on the step is due again after this long. */
const MOVING_MS = 2000;
const CATCH_UP_MS = 25;
const COUNTS_MS = 500;

export async function reconcile(services: Services, name: string): Promise<void> {
  const { apps, planes, rollouts, deliveries, queues } = services;
  // A replica whose file is older may see nothing to do, so the job goes round until one with the newer has it.
  const passOn = async (): Promise<void> => {
    if (await isSuperseded(services.redis, services.configDigest)) queues.reconcile.addAfter(name);
  };
  const app = apps.get(name);
  if (!app) return passOn();
  const plane = planes.of(app);
  // A plan from a broken watch would count Karmada's silence against the release. Another replica may see better.
  if (plane.problemFor(...app.workloads)) return queues.reconcile.addAfter(name);

  const open = await rollouts.open(name);
  // Besides the open rollout, a late worker may have created something after its own closed.
  for (const id of new Set([...(open ? [open.rollout.id] : []), ...rolloutIdsOn(plane, ...app.workloads)])) {
    const stored = id === open?.rollout.id ? open : await rollouts.get(id);
    if (stored && !isOn(stored.rollout, app.workload)) continue;
    const busyUntil = leaseOf(plane, { id, workload: app.workload });
    if (busyUntil !== undefined && busyUntil > Date.now()) {
      queues.reconcile.addAfter(name, busyUntil - Date.now());
    } else if (!stored || (busyUntil !== undefined && stored === open && !stored.rollout.status.abortedOffline)) {
      await adopt(services, app, id, stored);
    } else if (stored.rollout.spec.outcome || stored.rollout.spec.rollbackOf || (await deliveries.get(id)).drawnAt) {
      // Only a way back starts before its card is posted. A card that is lost later holds nothing up.
      await drive(services, app, stored, plan);
      if (stored.rollout.status.phase === "closed" && busyUntil !== undefined) await removeLease(plane, stored.rollout);
    }
  }
  // Last, so that nothing of it holds up an abort.
  await Promise.all([watchApp(services, app, open?.rollout), open ? undefined : passOn()]);
  const finalized = open ? undefined : await rollouts.lastFinalized(name, Date.now() - WATCH_FOR);
  if (
    finalized &&
    isOn(finalized.rollout, app.workload) &&
    workloadsIn(finalized.rollout).length === app.workloads.length
  )
    await drive(services, app, finalized, planAfterFinalize);
}

async function drive(services: Services, app: App, first: Stored, planner: typeof plan): Promise<void> {
  const { planes, rollouts, redis, queues, metrics } = services;
  const { id } = first.rollout;
  const workloads = workloadsIn(first.rollout);
  const plane = planes.of(app);
  let stored = first;
  let isFresh = true;
  let seenAt: number | undefined;

  const read = async (): Promise<Input | void> => {
    const [latest, freezes, probes] = await Promise.all([
      isFresh ? first : rollouts.get(id),
      freezesOf(redis, app.name),
      rollouts.probes(id),
    ]);
    if (!latest) return undefined;
    [stored, isFresh] = [latest, false];
    const { rollout, resourceVersions } = stored;
    if (plane.problemFor(...workloads) || !hasReached(plane, workloads, resourceVersions))
      return queues.reconcile.addAfter(app.name, CATCH_UP_MS);
    const { phase, abortedOffline, recovered } = rollout.status;
    // The lease's own arrival wakes the next job.
    if (phase !== "closed" && !abortedOffline && leaseOf(plane, rollout) !== undefined) return undefined;
    // Records come before writes, so Redis has gone back in time, unless this copy of the record is stale.
    if (phase !== "closed" && !recovered && objectsAhead(plane, rollout).length > 0)
      return adopt(services, app, id, stored);
    const earliest = metrics.reactions.take(app.name, resourceVersions);
    seenAt ??= earliest;
    return { rollout, probes, rules: rulesOf(app, freezes, Date.now()), gitops: app.gitops };
  };
  const record = async (next: Plan, now: number, resourceVersions: number[]): Promise<boolean> => {
    const { rollout, events, writes, probes, wakeAt } = next;
    const result = await rollouts.save(rollout, {
      before: stored,
      events,
      now,
      due: dueAfter(next, now),
      resourceVersions,
    });
    if (result === "conflict") return false;
    if (writes.length > 0 && seenAt !== undefined) metrics.reactionSeconds.observe((Date.now() - seenAt) / 1000);
    seenAt = undefined;
    metrics.reactions.planned(app.name, resourceVersions);
    for (const [cluster, withChecks] of probes) queues.probe.add({ app: app.name, rollout: id, cluster, withChecks });
    if (wakeAt !== undefined) queues.reconcile.addAfter(app.name, wakeAt - Date.now());
    if (result === "done") report(services, stored.rollout, next);
    return true;
  };
  const isDone = await runLoop(plane, { planner, read, record, recordWrite: recorderOf(services, first.rollout) });
  if (!isDone) queues.reconcile.addAfter(app.name);
}

function dueAfter({ rollout: { spec, status }, writes, probes, wakeAt }: Plan, now: number): number | undefined {
  const latest = wakeAt ?? Infinity;
  if (writes.length > 0 || probes.size > 0) return Math.min(latest, now + RETRY_MS);
  const isMoving =
    status.waiting?.kind === "pods" || status.waiting?.kind === "cleanup" || (spec.outcome && !status.recovered);
  return isMoving ? Math.min(latest, now + MOVING_MS) : wakeAt;
}

function report({ metrics, log, queues }: Services, before: Rollout, { rollout, events, scaling }: Plan): void {
  const { app, id, spec, status } = rollout;
  // In a large fleet the counts change with every plan, and the card could not show them that often anyway.
  const isNews = status.waiting?.kind !== before.status.waiting?.kind || events.some(({ kind }) => kind !== "write");
  queues.deliver.addAfter(id, isNews ? 0 : COUNTS_MS);
  for (const { kind, text } of events) log.info({ app, rollout: id, kind }, text);
  for (const decision of scaling) log.debug({ app, rollout: id, ...decision }, "scaling");
  for (const [name, { since, healthyAt }] of Object.entries(status.clusters)) {
    if (healthyAt === undefined || before.status.clusters[name]?.healthyAt !== undefined) continue;
    metrics.stepSeconds.observe({ stage: publishedKind(targetOf(rollout, name)) }, (healthyAt - since) / 1000);
  }
  if (status.phase !== "closed" || before.status.phase === "closed") return;
  metrics.ended.inc({ app, outcome: spec.outcome?.kind });
  queues.reconcile.add(app);
}
