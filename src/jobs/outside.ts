// Without a guard, a change of the template has reached every cluster by the time the bot sees it. It is recorded as a
// rollout that has ended, which gives it a card, a place in the history and a way back.
import { blankRollout } from "../commands/open.js";
import type { App } from "../config/schema.js";
import { changesOf } from "../karmada/observe/guard.js";
import { reread } from "../karmada/observe/reread.js";
import { writerOf } from "../kube/owners.js";
import { decide, draftOf } from "../planner/context.js";
import { OUTSIDE } from "../planner/model/release.js";
import { currentRelease } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { setSighting, sightingOf } from "../store/sightings.js";
import { recordSighting } from "./notices.js";

export async function recordOutsideChange(services: Services, app: App, confirmed = false): Promise<void> {
  const { planes, rollouts, redis, queues } = services;
  const plane = planes.of(app);
  const before = await sightingOf(redis, app.name);
  const object = plane.workloads.get(app.workload.namespace, app.workload.name);
  if (!object || (before?.template && before.fingerprint === object.fingerprint)) return;
  const live = { template: object.spec.template, fingerprint: object.fingerprint };
  const after = { ...live, at: Date.now(), notice: before?.notice };
  if (!before?.template) return recordSighting(services, app, before, after);
  if (!confirmed) {
    await reread(plane, app.workload, "template");
    return (await rollouts.open(app.name)) ? undefined : recordOutsideChange(services, app, true);
  }

  const last = (await rollouts.history(app.name, 0, 20)).find(({ outcome }) => outcome === "finalized");
  const finalized = last && last.at > before.at ? (await rollouts.get(last.id))?.rollout : undefined;
  const { template, fingerprint } = finalized ? currentRelease(finalized) : { ...before, template: before.template };
  if (fingerprint === live.fingerprint) return recordSighting(services, app, before, after);

  const approved = { template, fingerprint };
  const by = writerOf(object);
  const changes = changesOf(plane, app.workload, approved, live);
  const rollout = blankRollout(
    { app },
    { ...live, approved, by, source: OUTSIDE, changes, newDependencies: [], notes: [] },
  );
  const draft = draftOf(rollout, after.at);
  const isRevert = last?.from === live.fingerprint && last.to === fingerprint && !last.isRollback;
  Object.assign(draft.rollout.spec, { outcome: { kind: "finalized" }, rollbackOf: isRevert ? last.id : undefined });
  Object.assign(draft.rollout.status, { phase: "closed", closedAt: draft.now });
  decide(draft, "decision", `${by} changed the pod template in Karmada, which sends it to every cluster at once.`);
  const { expect, operations: also } = setSighting(app.name, before, after);
  const result = await rollouts.save(draft.rollout, {
    before: undefined,
    events: draft.events,
    now: draft.now,
    also,
    expect,
  });
  if (result === "done") queues.deliver.add(rollout.id);
}
