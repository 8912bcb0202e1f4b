import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Logger } from "pino";
import { key } from "../store/redis.js";

export const QUEUE_PREFIX = key("jobs");

export interface Jobs {
  /** `seenAt`: when the change in Karmada that it answers was seen. */
  reconcile: { id: string; seenAt?: number; timer?: boolean };
  deliver: { id: string; timer?: boolean };
  inspect: { id: string; rollout: string; cluster: string; withChecks: boolean };
}

/**
 * Asks for jobs. A request that is lost with Redis or with this process costs only time: what is due is in the store,
 * and the workers sweep it.
 */
export class Waker {
  readonly queues: Record<keyof Jobs, Queue>;
  /** Requests being sent, and whether another came in since. A burst of watch events becomes two requests. */
  private readonly sending = new Map<string, Jobs["reconcile"] | undefined>();
  private readonly timers = new Map<string, number>();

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

  /** At most one job runs and one waits for each id. */
  now(queue: "reconcile" | "deliver", id: string, seenAt?: number): void {
    const slot = `${queue} ${id}`;
    if (this.sending.has(slot)) {
      this.sending.set(slot, this.sending.get(slot) ?? { id, seenAt });
      return;
    }
    this.sending.set(slot, undefined);
    void this.add(queue, { id, seenAt }, { deduplication: { id, keepLastIfActive: true } }).then(() => {
      const again = this.sending.get(slot);
      this.sending.delete(slot);
      if (again) this.now(queue, id, again.seenAt);
    });
  }

  /** Each id has one timer, which the latest request moves. */
  at(queue: "reconcile" | "deliver", id: string, time: number): void {
    const slot = `${queue} ${id}`;
    const delay = time - Date.now();
    if (delay <= 0) return this.now(queue, id);
    if (this.timers.get(slot) === time) return;
    this.timers.set(slot, time);
    void this.add(
      queue,
      { id, timer: true },
      { delay, deduplication: { id: `${id}-timer`, replace: true, keepLastIfActive: true } },
    );
  }

  forget(queue: "reconcile" | "deliver", id: string): void {
    this.timers.delete(`${queue} ${id}`);
  }

  inspect(job: Jobs["inspect"]): void {
    void this.add("inspect", job, { deduplication: { id: `${job.rollout}-${job.cluster}` } });
  }

  async close(): Promise<void> {
    await Promise.allSettled(Object.values(this.queues).map((queue) => queue.close()));
  }

  private async add<Name extends keyof Jobs>(
    queue: Name,
    data: Jobs[Name],
    options: Parameters<Queue["add"]>[2],
  ): Promise<void> {
    await this.queues[queue]
      .add(queue, data, options)
      .catch((error: Error) => this.log.debug({ queue, cause: error.message }, "wake-up lost"));
  }
}
