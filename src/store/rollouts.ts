import type { Redis } from "ioredis";
import type { Probe } from "../planner/model/cluster-status.js";
import { parseRecord, parseRollout } from "../planner/model/formats.js";
import { HISTORY_FORMAT, type HistoryEntry, historyEntryBetween } from "../planner/model/history.js";
import type { Rollout, RolloutEvent } from "../planner/model/rollout.js";
import { type Commit, commit, type CommitResult, entriesOf, type Operation } from "./commit.js";
import { key } from "./redis.js";

export interface Stored {
  rollout: Rollout;
  version: number;
  /** As read, to tell whether a plan changed anything. */
  json: string;
  /** How far the watches had come when it was last planned. */
  resourceVersions: number[];
}

export interface Saving {
  /** Undefined for a new rollout. */
  before: Stored | undefined;
  events: RolloutEvent[];
  now: number;
  /** When it needs a look even if its job was lost. */
  due?: number;
  resourceVersions?: number[];
  request?: string;
  also?: Operation[];
  expect?: Commit["expect"];
}

export class Rollouts {
  private peeked?: Pick<Stored, "json" | "rollout">;

  constructor(private readonly redis: Redis) {}

  async get(id: string): Promise<Stored | undefined> {
    const [version, json, resourceVersions] = await this.redis.hmget(
      key("rollout", id),
      "version",
      "record",
      "horizon",
    );
    if (!json) return undefined;
    const rollout = parseRollout(json);
    return {
      rollout,
      version: Number(version),
      json,
      resourceVersions: resourceVersions?.split(",").map(Number) ?? [],
    };
  }

  /** For readers that change nothing: a hundred clusters' probes then share one parsed record. */
  async peek(id: string): Promise<Rollout | undefined> {
    const json = await this.redis.hget(key("rollout", id), "record");
    if (!json) return undefined;
    if (json !== this.peeked?.json) this.peeked = { json, rollout: parseRollout(json) };
    return this.peeked.rollout;
  }

  async open(app: string): Promise<Stored | undefined> {
    const id = await this.redis.hget(key("open"), app);
    return id ? this.get(id) : undefined;
  }

  /** The id of each app's open rollout. */
  openIds(): Promise<Record<string, string>> {
    return this.redis.hgetall(key("open"));
  }

  /** Compare-and-set. With nothing changed it still proves that the record is current. */
  async save(
    rollout: Rollout,
    { before, events, now, due, resourceVersions, request, also = [], expect: others = [] }: Saving,
  ): Promise<CommitResult | "unchanged"> {
    const { id, app } = rollout;
    const json = JSON.stringify(rollout);
    const changed = json !== before?.json || events.length > 0;
    const entry = historyEntryBetween(before?.rollout, rollout, now);
    const isClosed = rollout.status.phase === "closed";
    const operations: Operation[] = [...also];
    if (changed) operations.push(["HSET", key("rollout", id), "version", (before?.version ?? 0) + 1, "record", json]);
    if (resourceVersions) operations.push(["HSET", key("rollout", id), "horizon", resourceVersions.join()]);
    if (entry) operations.push(["LPUSH", key("endings", app), JSON.stringify(entry)], ["DEL", key("probes", id)]);
    if (rollout.status.degraded && !before?.rollout.status.degraded)
      operations.push(["HSET", key("degraded"), app, id]);
    if (entry?.outcome === "finalized" || (before?.rollout.status.degraded && !rollout.status.degraded))
      operations.push(["HDEL", key("degraded"), app]);
    const expect: Commit["expect"] = [...others, [key("rollout", id), "version", String(before?.version ?? "")]];
    // One that is closed, or first recorded when it has ended, must leave the app's next rollout alone.
    if ((before?.rollout ?? rollout).status.phase !== "closed") {
      if (!before) expect.push([key("open"), app, ""]);
      if (!before) operations.push(["HSET", key("open"), app, id]);
      if (isClosed) operations.push(["HDEL", key("open"), app]);
      operations.push(due === undefined || isClosed ? ["ZREM", key("due"), app] : ["ZADD", key("due"), due, app]);
    }

    const result = await commit(this.redis, {
      expect,
      operations,
      entries: entriesOf(events, { app, context: rollout.workload.context, rollout: id }, now),
      outbox: changed ? id : undefined,
      request,
    });
    return result === "done" && !changed ? "unchanged" : result;
  }

  /** Newest first. */
  async history(app: string, start = 0, count = 1000): Promise<HistoryEntry[]> {
    const stored = await this.redis.lrange(key("endings", app), start, start + count - 1);
    return stored.map((json) => parseRecord<HistoryEntry>(json, HISTORY_FORMAT));
  }

  /** The rollout that was finalized last, if that was after `since` or its pods are failing. */
  async lastFinalized(app: string, since: number): Promise<Stored | undefined> {
    const [history, degraded] = await Promise.all([
      since < Infinity ? this.history(app, 0, 5) : [],
      this.redis.hget(key("degraded"), app),
    ]);
    const id = degraded ?? history.find(({ outcome, at }) => outcome === "finalized" && at > since)?.id;
    return id ? this.get(id) : undefined;
  }

  /** True once for each Redis that starts out empty. */
  async isNewStore(): Promise<boolean> {
    return (await this.redis.set(key("created"), Date.now(), "NX")) === "OK";
  }

  /** Apps that should have been looked at by this time. */
  due(time: number): Promise<string[]> {
    return this.redis.zrangebyscore(key("due"), "-inf", time);
  }

  async saveProbe(id: string, cluster: string, probe: Probe): Promise<void> {
    await this.redis
      .multi()
      .hset(key("probes", id), cluster, JSON.stringify(probe))
      .expire(key("probes", id), 3600)
      .exec();
  }

  async probes(id: string): Promise<Map<string, Probe>> {
    const stored = Object.entries(await this.redis.hgetall(key("probes", id)));
    return new Map(stored.map(([cluster, json]) => [cluster, JSON.parse(json) as Probe]));
  }
}
