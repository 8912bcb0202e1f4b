import { setTimeout as sleep } from "node:timers/promises";
import type { WebClient } from "@slack/web-api";
import type { RedisOptions } from "ioredis";
import type { ProbeRequest, Services } from "../services.js";
import { deliver } from "./deliver.js";
import { followersDue } from "./follow.js";
import { probeCluster } from "./probe.js";
import type { WorkQueue, WorkQueues } from "./queue.js";
import { reconcile } from "./reconcile.js";

const SWEEP_MS = 1000;
/** While more of an app's clusters are being probed, their results are planned from together. */
const GATHER_MS = 200;
const STOP_GRACE_MS = 3000;
/** A rollout stands still for the lock of each worker that dies with it, and a plan that runs twice costs little. */
const RECONCILES = { concurrency: 32, lockDuration: 1000 };
/** These call on Slack and on people's checks, so a worker that is merely busy keeps them longer. */
const DELIVERIES = { concurrency: 16, lockDuration: 2000 };
const PROBES = { concurrency: 64, lockDuration: 2000 };

/** Returns the way to stop them. */
export function startWorkers(
  services: Services & { queues: WorkQueues },
  slack: WebClient,
  connection: RedisOptions,
): () => Promise<void> {
  const { queues, rollouts, deliveries } = services;
  const probing = new Set<ProbeRequest>();
  const probe = (request: ProbeRequest): Promise<void> => {
    probing.add(request);
    return probeCluster(services, request).finally(() => probing.delete(request));
  };
  const workers = [
    queues.reconcile.work(connection, RECONCILES, (app) => reconcile(services, app)),
    queues.deliver.work(connection, DELIVERIES, (id) => deliver(services, slack, id)),
    // Not before its job has completed, or the plan's next request for this cluster would be dropped.
    queues.probe.work(connection, PROBES, probe).on("completed", ({ data }: { data: { item: ProbeRequest } }) => {
      const { app } = data.item;
      queues.reconcile.addAfter(app, [...probing].some((other) => other.app === app) ? GATHER_MS : 0);
    }),
  ];

  const sweep = async (queue: WorkQueue, store: { due(time: number): Promise<string[]> }): Promise<void> => {
    const overdue = await store.due(Date.now() - SWEEP_MS);
    for (const id of overdue) queue.add(id);
    if (overdue.length > 0) queue.nudge();
  };
  const sweepAll = async (): Promise<void> => {
    // An empty Redis has nothing due, but Karmada may still hold rollouts.
    if (await rollouts.isNewStore()) for (const app of services.apps.keys()) queues.reconcile.add(app);
    await Promise.all([sweep(queues.reconcile, rollouts), sweep(queues.deliver, deliveries)]);
    for (const app of await followersDue(services)) queues.reconcile.add(app);
  };
  const sweeper = setInterval(() => void sweepAll().catch(() => {}), SWEEP_MS);

  return async () => {
    clearInterval(sweeper);
    // Pausing waits for the running jobs, and for Redis for ever if that is away.
    const briefly = (steps: Promise<void>[]): Promise<unknown> =>
      Promise.race([Promise.allSettled(steps), sleep(STOP_GRACE_MS, undefined, { ref: false })]);
    await briefly(workers.map((worker) => worker.pause()));
    await briefly(workers.map((worker) => worker.close(true)));
  };
}
