// Brings the store up to date with what only Karmada knows: a rollout that Redis lost, wholly or its latest part, or
// one aborted without it.
import type { App } from "../config/schema.js";
import { isOn } from "../karmada/leftovers.js";
import { KIND_OF, kindOf, ROLLOUT_LABEL } from "../karmada/names.js";
import { snapshotsIn } from "../karmada/snapshots.js";
import { takeoverOf } from "../karmada/takeover.js";
import type { BotObject, Rollout } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import { abortOffline, recover } from "../rollout/recovery.js";
import type { Services } from "../services.js";
import { commit, entriesOf } from "../store/commit.js";
import { cardMayExist, channelOutbox } from "../store/deliveries.js";
import type { Stored } from "../store/rollouts.js";

/** `before` is the store's record of it, if there is one. */
export async function adopt(services: Services, app: App, id: string, before: Stored | undefined): Promise<void> {
  const { planes, rollouts, wake, log } = services;
  const plane = planes.of(app);
  const { latest, unreadable } = await snapshotsIn(plane, app.workload.namespace);
  for (const cause of unreadable) log.warn({ cause }, "a record in Karmada cannot be read");
  const snapshot = latest.get(id);
  if (!before && !snapshot) return reportOrphans(services, app, id);
  if (snapshot && !isOn(snapshot, app.workload)) return;

  const found = snapshot ?? before?.rollout;
  // The list is newer than the watch, and may show a command line at work that the watch has yet to tell of.
  const busyUntil = takeoverOf(plane, { id, workload: app.workload });
  const isTakenOver = busyUntil !== undefined || (found?.abortedOffline && !before?.rollout.abortedOffline);
  if (!found || (before && isTakenOver && (busyUntil ?? Infinity) > Date.now()))
    return wake.retry("reconcile", app.name);

  const now = Date.now();
  const rollout = { ...structuredClone(found), app: app.name, channel: app.channel, workload: app.workload };
  const draft: Draft = { rollout, now, events: [] };
  if (before) keepAhead(rollout, before.rollout);
  if (rollout.abortedOffline) {
    const by = rollout.outcome?.by ?? "Someone";
    // The command line may have written more than its last snapshot knows.
    abortOffline(draft, by);
    const state =
      rollout.phase === "closed" ? "The old version is back." : "That was interrupted, so the bot finishes it.";
    decide(draft, "alert", `${by} aborted the rollout with \`rollout-bot abort\`. ${state}`);
  } else {
    recover(draft);
  }
  const also = before ? [] : [cardMayExist(id, rollout.createdAt)];
  if ((await rollouts.save(rollout, { before, events: draft.events, now, due: now, also })) !== "done") return;
  wake.now("deliver", id);
  wake.now("reconcile", app.name);
}

/** No button or write that was made for the stored record may count for the one that replaces it. */
function keepAhead(rollout: Rollout, stored: Rollout): void {
  rollout.turn = Math.max(rollout.turn, stored.turn);
  for (const object of Object.keys(stored.revisions) as BotObject[])
    rollout.revisions[object] = Math.max(rollout.revisions[object], stored.revisions[object]);
}

async function reportOrphans({ redis, wake }: Services, app: App, id: string): Promise<void> {
  const jobs = app.checks.flatMap(({ manifest }) => manifest?.kind ?? []);
  // What has pods goes before the policy that places it.
  const kinds = new Set([KIND_OF.copy, ...jobs, KIND_OF.placement, kindOf("baseOverride", app.workload)]);
  const removal = `kubectl delete ${[...kinds].join().toLowerCase()} -n ${app.workload.namespace} -l ${ROLLOUT_LABEL}=${id}`;
  const text = `Karmada holds objects of rollout ${id}, which Redis does not know, and no record of it that the bot can read. It leaves them alone, and starts no rollout until they are gone: \`${removal}\``;
  const outbox = channelOutbox(app.channel);
  const entries = entriesOf(
    [{ kind: "alert", text }],
    { app: app.name, context: app.context, rollout: id },
    Date.now(),
  );
  if ((await commit(redis, { entries, outbox, request: `orphans-${id}` })) === "done") wake.now("deliver", outbox);
}
