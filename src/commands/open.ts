import { randomInt } from "node:crypto";
import { Refusal } from "../common/refusal.js";
import { isOn, rolloutIdsOn } from "../karmada/observe/leftovers.js";
import { leaseOf } from "../karmada/write/lease.js";
import { recordsIn } from "../karmada/write/records.js";
import { newRollout } from "../planner/actions/targets.js";
import type { Release } from "../planner/model/release.js";
import type { Rollout } from "../planner/model/rollout.js";
import { answerTo } from "../store/deliveries.js";
import type { AppState } from "./app-state.js";
import type { change } from "./change.js";
import type { AppContext } from "./context.js";

/** Two rollouts of one workload would override each other. */
export async function requireNoLostRollout({ app, rollouts, queues }: AppContext, { plane }: AppState): Promise<void> {
  for (const id of rolloutIdsOn(plane, ...app.workloads)) {
    if ((await rollouts.get(id)) || leaseOf(plane, { id, workload: app.workload }) === 0) continue;
    const revision = (await recordsIn(plane, app.workload.namespace)).latest.get(id);
    if (revision && !isOn(revision, app.workload)) continue;
    queues.reconcile.add(app.name);
    throw new Refusal(
      "state",
      `Karmada still holds objects of rollout ${id}, which Redis does not know. Deal with its new card first.`,
    );
  }
}

export function blankRollout({ app }: Pick<AppContext, "app">, release: Release): Rollout {
  const id = randomInt(36 ** 5, 36 ** 6).toString(36);
  const workloads = app.workloads.length > 1 ? app.workloads : undefined;
  return newRollout(
    { id, app: app.name, channel: app.channel, workload: app.workload, workloads },
    release,
    Date.now(),
  );
}

export function opening(
  { request: { responseUrl } }: AppContext,
  rollout: Rollout,
): NonNullable<Parameters<typeof change>[2]> {
  return { rollout, also: responseUrl ? [answerTo(rollout.id, responseUrl)] : [] };
}
