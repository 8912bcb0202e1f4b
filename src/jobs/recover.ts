// Brings the store up to date with what only Karmada knows: a rollout that Redis lost, wholly or its latest part, or
// one aborted without it.
import { recordFor } from "../commands/record.js";
import { type App, kindsOf } from "../config/schema.js";
import { KIND_OF, kindOf, ROLLOUT_LABEL } from "../karmada/names.js";
import { isOn } from "../karmada/observe/leftovers.js";
import { leaseOf } from "../karmada/write/lease.js";
import { recordsIn } from "../karmada/write/records.js";
import { abortOffline, keepAhead, recover } from "../planner/actions/recovery.js";
import { decide, type Draft } from "../planner/context.js";
import type { Services } from "../services.js";
import { cardMayExist } from "../store/deliveries.js";
import type { Stored } from "../store/rollouts.js";

/** `before` is the store's record of it, if there is one. */
export async function adopt(services: Services, app: App, id: string, before: Stored | undefined): Promise<void> {
  const { planes, rollouts, queues, log } = services;
  const plane = planes.of(app);
  const { latest, unreadable } = await recordsIn(plane, app.workload.namespace);
  for (const cause of unreadable) log.warn({ cause }, "a record in Karmada cannot be read");
  const record = latest.get(id);
  if (!before && !record) return reportOrphans(services, app, id);
  if (record && !isOn(record, app.workload)) return;

  const found = record ?? before?.rollout;
  // The list is newer than the watch, and may show a command line at work that the watch has yet to tell of.
  const busyUntil = leaseOf(plane, { id, workload: app.workload });
  const isTakenOver =
    busyUntil !== undefined || (found?.status.abortedOffline && !before?.rollout.status.abortedOffline);
  if (!found || (before && isTakenOver && (busyUntil ?? Infinity) > Date.now()))
    return queues.reconcile.addAfter(app.name);

  const now = Date.now();
  const rollout = { ...structuredClone(found), app: app.name, channel: app.channel, workload: app.workload };
  const draft: Draft = { rollout, now, events: [] };
  if (before) keepAhead(rollout, before.rollout);
  if (rollout.status.abortedOffline) {
    const by = rollout.spec.outcome?.by ?? "Someone";
    // The command line may have written more than its last record knows.
    abortOffline(draft, by);
    const state =
      rollout.status.phase === "closed" ? "The old version is back." : "That was interrupted, so the bot finishes it.";
    decide(draft, "alert", `${by} aborted the rollout with \`rollout-bot abort\`. ${state}`);
  } else {
    recover(draft);
  }
  const also = before ? [] : [cardMayExist(id, rollout.createdAt)];
  if ((await rollouts.save(rollout, { before, events: draft.events, now, due: now, also })) !== "done") return;
  queues.deliver.add(id);
  queues.reconcile.add(app.name);
}

async function reportOrphans(services: Services, app: App, id: string): Promise<void> {
  const jobs = kindsOf(app).filter((kind) => kind === "Job" || kind === "BroadcastJob");
  // What has pods goes before the policy that places it.
  const kinds = new Set([
    KIND_OF.canary,
    ...jobs,
    ...(app.route ? [KIND_OF.canaryService] : []),
    KIND_OF.placement,
    kindOf("stableOverride", app.workload),
  ]);
  const removal = `kubectl delete ${[...kinds].join().toLowerCase()} -n ${app.workload.namespace} -l ${ROLLOUT_LABEL}=${id}`;
  const text = `Karmada holds objects of rollout ${id}, which Redis does not know, and no record of it that the bot can read. It leaves them alone, and starts no rollout until they are gone: \`${removal}\``;
  await recordFor(services, app, { kind: "alert", text, rollout: id }, { request: `orphans-${id}` });
}
