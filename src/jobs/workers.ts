import { setTimeout as sleep } from "node:timers/promises";
import { type ConnectionOptions, Worker } from "bullmq";
import type { WebClient } from "@slack/web-api";
import type { RedisOptions } from "ioredis";
import type { Services } from "../services.js";
import { deliver } from "../slack/deliver.js";
import { inspectCluster } from "./inspect.js";
import { type Jobs, QUEUE_PREFIX } from "./queues.js";
import { reconcile } from "./reconcile.js";

const SWEEP_MS = 1000;
/** A killed worker's job runs again after the lock and two checks. Running one twice is safe, so both are short. */
const LOCK_MS = 2000;
const STALL_CHECK_MS = 500;
/** While more of an app's clusters are being inspected, their results are planned from together. */
const GATHER_MS = 200;
const STOP_GRACE_MS = 3000;
/** Longer than BullMQ ever blocks on Redis, so that only a dead connection is silent for so long. */
const SILENCE_MS = 15_000;

/** Returns the way to stop them. */
export function startWorkers(services: Services, slack: WebClient, connection: RedisOptions): () => Promise<void> {
  const { wake, log, rollouts, deliveries } = services;
  const running = new Set<Promise<void>>();
  const work = <Name extends keyof Jobs>(
    name: Name,
    concurrency: number,
    handle: (job: Jobs[Name]) => Promise<void>,
  ): Worker<Jobs[Name]> =>
    new Worker<Jobs[Name]>(
      name,
      async ({ data }) => {
        const job = handle(data).catch((error: Error) => {
          log.warn({ job: name, id: data.id, cause: error.message }, "job failed");
          wake.retry(name === "deliver" ? "deliver" : "reconcile", data.id);
        });
        running.add(job);
        await job;
        running.delete(job);
      },
      {
        connection: { ...connection, maxRetriesPerRequest: null, socketTimeout: SILENCE_MS } as ConnectionOptions,
        prefix: QUEUE_PREFIX,
        concurrency,
        lockDuration: LOCK_MS,
        stalledInterval: STALL_CHECK_MS,
        drainDelay: SWEEP_MS / 1000,
        maxStalledCount: 1000,
        skipVersionCheck: true,
      },
    ).on("error", (error) => log.debug({ job: name, cause: error.message }, "worker error"));

  // A timer only asks for the real job, so that two never run side by side for one id.
  const ring = async (queue: "reconcile" | "deliver", id: string): Promise<void> => {
    wake.forget(queue, id);
    wake.now(queue, id);
  };
  const inspecting = new Set<Jobs["inspect"]>();
  const inspect = (job: Jobs["inspect"]): Promise<void> => {
    inspecting.add(job);
    return inspectCluster(services, job).finally(() => inspecting.delete(job));
  };
  const workers = [
    work("reconcile", 32, (job) => (job.timer ? ring("reconcile", job.id) : reconcile(services, job))),
    work("deliver", 16, (job) => (job.timer ? ring("deliver", job.id) : deliver(services, slack, job.id))),
    work("inspect", 64, inspect).on("completed", ({ data: { id } }) =>
      [...inspecting].some((job) => job.id === id) ? wake.retry("reconcile", id, GATHER_MS) : wake.now("reconcile", id),
    ),
  ];

  const sweep = async (): Promise<void> => {
    // An empty Redis has nothing due, but Karmada may still hold rollouts.
    if (await rollouts.isNewStore()) for (const app of services.apps.keys()) wake.now("reconcile", app);
    const overdue = Date.now() - SWEEP_MS;
    for (const [queue, store] of [
      ["reconcile", rollouts],
      ["deliver", deliveries],
    ] as const) {
      const [first, ...others] = await store.due(overdue);
      if (first) wake.nudge(queue, first);
      for (const id of others) wake.now(queue, id);
    }
  };
  const sweeper = setInterval(() => void sweep().catch(() => {}), SWEEP_MS);

  return async () => {
    clearInterval(sweeper);
    // A graceful close waits for Redis for ever, if that is away.
    const briefly = (steps: Promise<void>[]): Promise<unknown> =>
      Promise.race([Promise.allSettled(steps), sleep(STOP_GRACE_MS, undefined, { ref: false })]);
    await briefly([...workers.map((worker) => worker.pause()), ...running]);
    await briefly(workers.map((worker) => worker.close(true)));
  };
}
