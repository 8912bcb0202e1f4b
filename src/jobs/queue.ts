import { type ConnectionOptions, type JobsOptions, Queue as BullQueue, Worker } from "bullmq";
import type { Redis, RedisOptions } from "ioredis";
import type { Logger } from "pino";
import type { ProbeRequest, Queue } from "../services.js";
import { key } from "../store/redis.js";

export const RETRY_MS = 1000;
/** A killed worker's job runs again at the first check after its lock has run out. */
const CHECK_MS = 250;
const STALLS = { lockRenewTime: CHECK_MS, stalledInterval: CHECK_MS, maxStalledCount: 1000 };
/** Longer than BullMQ ever blocks on Redis, so that only a dead connection is silent for so long. */
const SILENCE_MS = 15_000;
const LONGEST_TIMER = 2 ** 31 - 1;
const COMMON = { prefix: key("queue"), skipVersionCheck: true };

/** After an error from Redis, BullMQ would look for no killed worker's job for 5 s. */
class PromptWorker<Data> extends Worker<Data> {
  protected override checkConnectionError<T>(task: () => Promise<T>): Promise<T | undefined> {
    return super.checkConnectionError(task, CHECK_MS);
  }
}

/**
 * Shared by all replicas. For each key, at most one job runs and one waits. A timer that is lost with its process
 * costs only time: what is due is in the store, and the workers sweep it.
 */
export class WorkQueue<Item = string> implements Queue<Item> {
  readonly jobs: BullQueue;
  /** Keys being sent, and whether they were added again since. A burst of watch events becomes two requests. */
  private readonly sending = new Map<string, boolean>();
  private readonly timers = new Map<string, { item: Item; at: number; timer: NodeJS.Timeout }>();
  private closed = false;

  /** With `keyOf`, an item is dropped while another with its key is running. */
  constructor(
    name: string,
    redis: Redis,
    private readonly log: Logger,
    private readonly keyOf?: (item: Item) => string,
  ) {
    const options = { defaultJobOptions: { removeOnComplete: true, removeOnFail: true }, connection: redis };
    this.jobs = new BullQueue(name, { ...COMMON, ...options, streams: { events: { maxLen: 100 } } }).on(
      "error",
      () => {},
    );
  }

  add(item: Item): void {
    const id = this.keyOf?.(item) ?? String(item);
    const isSending = this.sending.has(id);
    this.sending.set(id, isSending);
    if (isSending) return;
    void this.send(item, { deduplication: { id, keepLastIfActive: !this.keyOf } }).then((sent) => {
      const again = this.sending.get(id);
      this.sending.delete(id);
      if (!sent) this.addAfter(item);
      else if (again) this.add(item);
    });
  }

  /** Each key has one timer, and the earliest request wins. */
  addAfter(item: Item, delay = RETRY_MS): void {
    if (delay <= 0) return this.add(item);
    const [id, at] = [this.keyOf?.(item) ?? String(item), Date.now() + delay];
    const known = this.timers.get(id);
    if (this.closed || (known && known.at <= at)) return;
    clearTimeout(known?.timer);
    const timer = setTimeout(() => this.timers.delete(id) && this.add(item), Math.min(delay, LONGEST_TIMER));
    this.timers.set(id, { item, at, timer });
  }

  /** Redis tells one worker of a new job. If that one is frozen, the others sleep on until a job is really added. */
  nudge(): void {
    void this.send(undefined, {});
  }

  /** A job that fails is tried again. */
  work(
    options: RedisOptions,
    limits: { concurrency: number; lockDuration: number },
    handle: (item: Item) => Promise<void>,
  ): Worker {
    const { name } = this.jobs;
    const run = (item: Item): Promise<void> =>
      handle(item).catch((error: Error) => {
        this.log.warn({ job: name, id: item, cause: error.message }, "job failed");
        this.addAfter(item);
      });
    const connection = { ...options, maxRetriesPerRequest: null, socketTimeout: SILENCE_MS } as ConnectionOptions;
    const settings = { ...COMMON, ...STALLS, ...limits, connection, drainDelay: 1, runRetryDelay: CHECK_MS };
    const worker = new PromptWorker<{ item?: Item }>(name, async ({ data }) => data.item && run(data.item), settings);
    worker.on("stalled", () => this.nudge());
    return worker.on("error", (error) => this.log.debug({ job: name, cause: error.message }, "worker error"));
  }

  /** Another replica takes over the timers, by running their jobs early. */
  async close(): Promise<void> {
    this.closed = true;
    for (const { timer } of this.timers.values()) clearTimeout(timer);
    await Promise.all([...this.timers].map(([id, { item }]) => this.send(item, { deduplication: { id } })));
    await this.jobs.close().catch(() => {});
  }

  private send(item: Item | undefined, options: JobsOptions): Promise<unknown> {
    const { name } = this.jobs;
    const failed = (error: Error): void =>
      this.log.debug({ queue: name, cause: error.message }, "cannot ask for a job");
    return this.jobs.add(name, { item }, options).catch(failed);
  }
}

/** A queue each, so that slow probes and Slack's limits hold up no abort. */
export function workQueues(redis: Redis, log: Logger): WorkQueues {
  const probe = new WorkQueue<ProbeRequest>("probe", redis, log, ({ rollout, cluster }) => `${rollout}-${cluster}`);
  return { reconcile: new WorkQueue("reconcile", redis, log), deliver: new WorkQueue("deliver", redis, log), probe };
}

export type WorkQueues = { reconcile: WorkQueue; deliver: WorkQueue; probe: WorkQueue<ProbeRequest> };
