import type { App } from "../config/schema.js";
import { guardedClusters, guardIn, guardPolicyOf, liveRevision } from "../karmada/observe/guard.js";
import { reread } from "../karmada/observe/reread.js";
import { removeGuard, writeGuard } from "../karmada/write/guard.js";
import { planGuard } from "../planner/guard.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { commit, entriesOf } from "../store/commit.js";
import { isSuperseded } from "../store/configuration.js";
import { sightingOf } from "../store/sightings.js";
import { recordSighting } from "./notices.js";

export async function reconcileGuard(
  services: Services,
  app: App,
  open: Rollout | undefined,
  confirmed = false,
): Promise<void> {
  const { planes, redis, queues } = services;
  const { name, workload } = app;
  const plane = planes.of(app);
  const sighting = await sightingOf(redis, name);
  const [policy, live] = [guardPolicyOf(plane, workload), liveRevision(plane, workload)];
  const guard = policy && guardIn(policy);
  const fingerprint = live?.fingerprint ?? "";
  const isSettled = !live || guard?.approved.fingerprint === fingerprint;
  const { next, notice, wakeAfter } = planGuard({
    app: name,
    workload,
    wanted: app.guard,
    hasOpenRollout: open !== undefined,
    guard,
    live,
    clusters: isSettled ? [] : guardedClusters(plane, workload, live),
    age: Date.now() - (sighting?.at ?? Date.now()),
  });
  if (wakeAfter !== undefined) queues.reconcile.addAfter(name, wakeAfter);
  // From a watch that lags, setting it would move pods and lifting it would let a write through.
  if (next !== undefined && !confirmed) {
    await Promise.all([reread(plane, workload, "template"), reread(plane, workload, "guard")]);
    return reconcileGuard(services, app, (await services.rollouts.open(name))?.rollout, true);
  }

  // Or replicas whose files differ would set and lift it in turn.
  if (next !== undefined && !(next && guard) && (await isSuperseded(redis, services.configDigest)))
    return queues.reconcile.addAfter(name);

  const id = notice && `${fingerprint} ${notice.text}`;
  const announce = async (): Promise<void> => {
    if (!notice || (!next && sighting?.notice === id)) return;
    const confirm = "Clusters that run another revision will get this one, with no rollout.";
    const button = { action: "guard", label: "Guard it now", value: { app: name, revision: fingerprint }, confirm };
    const after = {
      fingerprint,
      at: Date.now(),
      ...sighting,
      notice: id,
      ...(next && !guard && { fingerprint, approved: fingerprint, template: undefined }),
    };
    await recordSighting(services, app, sighting, after, {
      kind: notice.asks ? "alert" : "decision",
      text: notice.text,
      offer: notice.asks ? [button] : undefined,
    });
  };
  if (next === undefined) return announce();
  const what = next ? `${guard ? "update" : "create"} the guard, at generation ${next.generation}` : "delete the guard";
  await commit(redis, {
    entries: entriesOf([{ kind: "write", text: what }], { app: name, context: app.context }, Date.now()),
  });
  await (next ? writeGuard(plane, next, policy?.metadata) : policy && removeGuard(plane, workload, policy.metadata));
  // Only now is it true.
  await announce();
}
