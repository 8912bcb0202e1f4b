import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { key } from "../store/redis.js";
import { Reactions } from "./reactions.js";

export const QUEUE_PREFIX = key("jobs");
export const RETRY_MS = 1000;

export interface Jobs {
  reconcile: { id: string; timer?: boolean };
  deliver: { id: string; timer?: boolean };
  inspect: { id: string; rollout: string; cluster: string; withChecks: boolean };
}

/**
 * Asks for jobs, and asks again while Redis is away. A request that is lost with this process costs only time: what
 * is due is in the store, and the workers sweep it.
 */
export class Waker {
  readonly queues: Record<keyof Jobs, Queue>;
  readonly reactions = new Reactions();
  /** Requests being sent, and whether another came in since. A burst of watch events becomes two requests. */
  private readonly sending = new Map<string, boolean>();
  private readonly timers = new Map<string, number>();
  private readonly retries = new Map<string, NodeJS.Timeout>();
  private closed = false;

  constructor(
    redis: Redis,
    private readonly log: Logger,
  ) {
    const queue = (name: keyof Jobs): Queue =>
      new Queue(name, {
        connection: redis,
        prefix: QUEUE_PREFIX,
        skipVersionCheck: true,
        defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
        streams: { events: { maxLen: 100 } },
      }).on("error", () => {});
    this.queues = { reconcile: queue("reconcile"), deliver: queue("deliver"), inspect: queue("inspect") };
  }

  /** At most one job runs and one waits for each id. `seenAt`: when the change in Karmada that it answers was seen. */
  now(queue: "reconcile" | "deliver", id: string, seenAt?: number): void {
    const slot = `${queue} ${id}`;
    if (seenAt !== undefined) this.reactions.saw(id, seenAt);
    if (this.sending.has(slot)) {
      this.sending.set(slot, true);
      return;
    }
    this.sending.set(slot, false);
    void this.add(queue, { id }, { deduplication: { id, keepLastIfActive: true } }).then((added) => {
      const again = this.sending.get(slot);
      this.sending.delete(slot);
      if (!added) this.retry(queue, id);
      else if (again) this.now(queue, id);
    });
  }

  /** Kept in this process, so that it needs no Redis and leaves the id's timer alone. */
  retry(queue: "reconcile" | "deliver", id: string, delay = RETRY_MS): void {
    const slot = `${queue} ${id}`;
    if (this.closed || this.retries.has(slot)) return;
    const ask = (): void => {
      this.retries.delete(slot);
      this.now(queue, id);
    };
    this.retries.set(slot, setTimeout(ask, delay));
  }

  /**
   * Redis tells one worker of a new job. If that one is frozen, the others sleep on, and asking again for the same id
   * adds nothing that would wake them. This always adds a job.
   */
  nudge(queue: "reconcile" | "deliver", id: string): void {
    void this.add(queue, { id, timer: true }, {});
  }

  /** Each id has one timer, which the latest request moves. */
  at(queue: "reconcile" | "deliver", id: string, time: number): void {
    const slot = `${queue} ${id}`;
    const delay = time - Date.now();
    if (delay <= 0) return this.now(queue, id);
    if (this.timers.get(slot) === time) return;
    // Only an app's timer is asked for again and again. Rollouts come and go, and would fill the map.
    if (queue === "reconcile") this.timers.set(slot, time);
    void this.add(
      queue,
      { id, timer: true },
      { delay, deduplication: { id: `${id}-timer`, replace: true, keepLastIfActive: true } },
    ).then((added) => {
      if (added) return;
      this.forget(queue, id);
      this.retry(queue, id);
    });
  }

  forget(queue: "reconcile" | "deliver", id: string): void {
    this.timers.delete(`${queue} ${id}`);
  }

  inspect(job: Jobs["inspect"]): void {
    void this.add("inspect", job, { deduplication: { id: `${job.rollout}-${job.cluster}` } });
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const retry of this.retries.values()) clearTimeout(retry);
    await Promise.allSettled(Object.values(this.queues).map((queue) => queue.close()));
  }

  private async add<Name extends keyof Jobs>(
    queue: Name,
    data: Jobs[Name],
    options: Parameters<Queue["add"]>[2],
  ): Promise<boolean> {
    try {
      await this.queues[queue].add(queue, data, options);
      return true;
    } catch (error) {
      this.log.debug({ queue, cause: (error as Error).message }, "cannot ask for a job");
      return false;
    }
  }
}
