// Brings the store up to date with what only Karmada knows: a rollout that Redis lost, or one aborted without it.
import type { App } from "../config/schema.js";
import { snapshotsIn } from "../karmada/snapshots.js";
import { decide, type Draft } from "../rollout/pass.js";
import { recover } from "../rollout/recovery.js";
import type { Services } from "../services.js";
import type { Stored } from "../store/rollouts.js";

/** `before` is the store's record of it, if there is one. */
export async function adopt(
  { planes, rollouts, wake }: Services,
  app: App,
  id: string,
  before: Stored | undefined,
): Promise<void> {
  const snapshot = (await snapshotsIn(planes.of(app), app.workload.namespace)).get(id);
  if (snapshot?.workload.name !== app.workload.name) return;
  const now = Date.now();
  const rollout = { ...snapshot, app: app.name, channel: app.channel, workload: app.workload };
  const draft: Draft = { rollout, now, events: [] };
  if (rollout.abortedOffline) {
    rollout.turn += before?.rollout.turn ?? 0;
    rollout.summary = [];
    const state =
      rollout.phase === "closed" ? "The stable version is back." : "That was interrupted, so the bot finishes it.";
    decide(
      draft,
      "alert",
      `${rollout.outcome?.by ?? "Someone"} aborted the rollout with \`rollout-bot abort\`. ${state}`,
    );
  } else {
    recover(draft);
  }
  if ((await rollouts.save(rollout, { before, events: draft.events, now, due: now })) !== "done") return;
  wake.now("deliver", id);
  wake.now("reconcile", app.name);
}
