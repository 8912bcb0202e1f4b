import type { App } from "../config/schema.js";
import { liveFingerprint } from "../karmada/observe/app.js";
import { guardedClusters, guardIn, guardPolicyOf, liveRevision } from "../karmada/observe/guard.js";
import { whyUnproven } from "../karmada/observe/proof.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { pack } from "../karmada/packing.js";
import { removeGuard, writeGuard } from "../karmada/write/guard.js";
import { type GuardInput, planGuards } from "../planner/guard.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { isSuperseded } from "../store/configuration.js";
import { sightingOf } from "../store/sightings.js";
import { reconcileDependencies } from "./dependencies.js";
import { recordSighting, recordWrite } from "./notices.js";

/** Of the 256 KiB that an object's annotations share. */
const LARGEST_GUARD = 240 * 1024;

export async function reconcileGuard(
  services: Services,
  app: App,
  open: Rollout | undefined,
  confirmed = false,
): Promise<void> {
  const { planes, redis, queues } = services;
  const { name } = app;
  const plane = planes.of(app);
  const sighting = await sightingOf(redis, name);
  const policies = app.workloads.map((workload) => guardPolicyOf(plane, workload));
  const inputs = app.workloads.map((workload, index): GuardInput => {
    const [policy, live] = [policies[index], liveRevision(plane, workload)];
    const guard = policy && guardIn(policy);
    const isSettled = !live || guard?.approved.fingerprint === live.fingerprint;
    const clusters = isSettled ? [] : guardedClusters(plane, workload, live);
    const age = Date.now() - (sighting?.at ?? Date.now());
    const isTooLarge = !guard && live && pack(live).length > LARGEST_GUARD;
    return {
      app: name,
      workload,
      wanted: app.guard,
      hasOpenRollout: open !== undefined,
      guard,
      live,
      clusters,
      age,
      isTooLarge,
      unproven: app.guard ? whyUnproven(plane, workload) : undefined,
    };
  });
  const { next, notice, wakeAfter } = planGuards(inputs);
  const changes = inputs.flatMap((input, index) =>
    next[index] === undefined ? [] : [{ ...input, next: next[index], policy: policies[index] }],
  );
  if (wakeAfter !== undefined) queues.reconcile.addAfter(name, wakeAfter);
  // From a watch that lags, setting it would move pods and lifting it would let a write through.
  if (changes.length > 0 && !confirmed) {
    await rereadRevisions(plane, app.workloads);
    return reconcileGuard(services, app, (await services.rollouts.open(name))?.rollout, true);
  }
  const [sets, lifts] = [changes.some(({ guard }) => !guard), changes.some((change) => !change.next)];
  // Or replicas whose files differ would set and lift it in turn.
  if ((sets || lifts) && (await isSuperseded(redis, services.configDigest))) return queues.reconcile.addAfter(name);

  await Promise.all(
    changes.map(async ({ workload, guard, next: wanted, policy }) => {
      const what = wanted
        ? `${guard ? "update" : "create"} the guard, at generation ${wanted.generation}`
        : "delete the guard";
      await recordWrite(services, app, app.workloads.length > 1 ? `${what} (${workload.name})` : what);
      await (wanted
        ? writeGuard(plane, wanted, policy?.metadata)
        : policy && removeGuard(plane, workload, policy.metadata));
    }),
  );
  // The app is guarded only once its ConfigMaps are held too.
  if (sets) await reconcileDependencies(services, app, open);

  const fingerprint = notice ? liveFingerprint(plane, app) : "";
  const id = `${fingerprint} ${notice?.text}`;
  if (!notice || (!sets && sighting?.notice === id)) return;
  const confirm = "Clusters that run another revision will get this one, with no rollout.";
  const button = { action: "guard", label: "Guard it now", value: { app: name, revision: fingerprint }, confirm };
  const isFirst = sets && !policies.some(Boolean);
  const after = {
    fingerprint,
    at: Date.now(),
    ...sighting,
    notice: id,
    ...(isFirst && { fingerprint, approved: fingerprint, revision: undefined }),
  };
  await recordSighting(services, app, sighting, after, {
    kind: notice.asks ? "alert" : "decision",
    text: notice.text,
    offer: notice.asks ? [button] : undefined,
  });
}
