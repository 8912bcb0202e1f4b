// Without a guard, a change of the template has reached every cluster by the time the bot sees it. It is recorded as a
// rollout that has ended, which gives it a card, a place in the history and a way back.
import { blankRollout } from "../commands/open.js";
import type { App } from "../config/schema.js";
import { approvedOf, changesIn, writerOfChange } from "../karmada/observe/app.js";
import { reread } from "../karmada/observe/reread.js";
import { decide, draftOf } from "../planner/context.js";
import { OUTSIDE } from "../planner/model/release.js";
import type { Revision } from "../planner/model/revision.js";
import { currentRelease } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { setSighting, sightingOf } from "../store/sightings.js";
import { recordSighting } from "./notices.js";
import { QUIET_MS } from "./offer.js";

export async function recordOutsideChange(services: Services, app: App, confirmed = false): Promise<void> {
  const { planes, rollouts, redis, queues } = services;
  const plane = planes.of(app);
  const before = await sightingOf(redis, app.name);
  const live = approvedOf(plane, app);
  if (!live || (before?.revision && before.fingerprint === live.fingerprint && !before.changedAt)) return;
  const after = { fingerprint: live.fingerprint, revision: live, at: Date.now(), notice: before?.notice };
  const shapeOf = ({ workloads = {} }: Revision): string => Object.keys(workloads).toSorted().join();
  if (!before?.revision || shapeOf(before.revision) !== shapeOf(live))
    return recordSighting(services, app, before, after);
  if (live.workloads) {
    const isNews = before.fingerprint !== live.fingerprint;
    if (isNews)
      await recordSighting(services, app, before, { ...before, fingerprint: live.fingerprint, changedAt: after.at });
    const quiet = (isNews ? after.at : (before.changedAt ?? 0)) + QUIET_MS - after.at;
    if (quiet > 0) return queues.reconcile.addAfter(app.name, quiet);
  }
  if (!confirmed) {
    await Promise.all(app.workloads.map((workload) => reread(plane, workload, "template")));
    return (await rollouts.open(app.name)) ? undefined : recordOutsideChange(services, app, true);
  }
  const last = (await rollouts.history(app.name, 0, 20)).find(({ outcome }) => outcome === "finalized");
  const finalized = last && last.at > before.at ? (await rollouts.get(last.id))?.rollout : undefined;
  const { template, fingerprint, workloads } = finalized ? currentRelease(finalized) : before.revision;
  if (fingerprint === live.fingerprint) return recordSighting(services, app, before, after);

  const approved = { template, fingerprint, workloads };
  const by = writerOfChange(plane, app, approved, live);
  const changes = changesIn(plane, app, approved, live);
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
