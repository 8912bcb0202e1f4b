import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { hasStatus, type KarmadaClient, KarmadaError } from "./client.js";
import type { List, Metadata } from "./types.js";

/** The server ends each watch after this long, so one that outlasts it has gone silent. */
const WATCH_SECONDS = 20;
const SILENCE_GRACE_MS = 5000;
/** A watch that another replica's is ahead of, and that brings nothing for this long, has gone silent too. */
const BEHIND_MS = 1000;
/** After this many failures in a row, what was missed is listed rather than replayed to a informer that counts as live. */
const RESUMES = 4;
const SHORTEST_WATCH_MS = 200;
/** A Work holds whatever Karmada propagates, up to a megabyte of it, so pages are kept to a size and not to a count. */
const PAGE_BYTES = 2 * 1024 * 1024;
const PAGE_ITEMS = 200;

export interface Source<Raw, Value> {
  path: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Files an object under a group and a key, keeping only what the bot reads. Undefined drops it. */
  transform(raw: Raw): { group: string; key: string; value: Value } | undefined;
  onChange(group: string, key: string): void;
  /** Keys of a group that share this are found together. */
  indexOf?(key: string): string;
}

interface WatchEvent<Raw> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: Raw & { code?: number; message?: string };
}

/** A local copy of one kind of object. client-node's informer stops for good after a connection reset. */
export class Informer<Raw extends { metadata: Metadata }, Value> {
  /** Listed, and the watch is not known to be broken. */
  live = false;
  lastError?: string;
  /** The resource version of the latest change that was listed or watched. */
  latest = 0;
  /** No change up to this version is missing. */
  private through = 0;
  /** A version that another replica has seen, and that the watch has failed to bring. */
  private missed = 0;
  private behind?: NodeJS.Timeout;
  private attempt?: AbortController;
  private groups = new Map<string, Map<string, { value: Value; version: number }>>();
  private readonly index = new Map<string, Set<string>>();

  constructor(
    private readonly client: KarmadaClient,
    private readonly source: Source<Raw, Value>,
    private readonly log: Logger,
  ) {}

  get(group: string, key: string): Value | undefined {
    return this.groups.get(group)?.get(key)?.value;
  }

  entries(group: string): [string, Value][] {
    return [...(this.groups.get(group) ?? [])].map(([key, { value }]) => [key, value]);
  }

  values(group: string): Value[] {
    return [...(this.groups.get(group)?.values() ?? [])].map(({ value }) => value);
  }

  indexed(group: string, like: string): Value[] {
    return [...(this.index.get(this.indexKey(group, like)) ?? [])].flatMap((key) => this.get(group, key) ?? []);
  }

  private indexKey(group: string, key: string): string {
    return `${group}/${this.source.indexOf?.(key)}`;
  }

  /** Also takes the answer to a write, so that the next plan does not wait for the watch. */
  put(raw: Raw, deleted = false): void {
    const kept = this.source.transform(raw);
    if (!kept) return;
    const { group, key, value } = kept;
    const version = Number(raw.metadata.resourceVersion);
    const known = this.groups.get(group)?.get(key);
    if (known && known.version > version) return;
    if (deleted) return this.forget(group, key, known?.value);
    if (known && isDeepStrictEqual(known.value, value)) {
      known.version = version;
      return;
    }
    const members = this.groups.get(group) ?? new Map<string, { value: Value; version: number }>();
    // A workload's Works mostly say the same of every cluster, so they can share one value.
    const first = members.values().next().value?.value;
    this.groups.set(group, members.set(key, { value: isDeepStrictEqual(first, value) ? first! : value, version }));
    const indexKey = this.source.indexOf && this.indexKey(group, key);
    if (indexKey) this.index.set(indexKey, (this.index.get(indexKey) ?? new Set<string>()).add(key));
    this.source.onChange(group, key);
  }

  /** Does nothing if the watch has brought something other than `expected` in the meantime. */
  forget(group: string, key: string, expected: Value | undefined): void {
    const members = this.groups.get(group);
    if (expected === undefined || members?.get(key)?.value !== expected) return;
    members.delete(key);
    this.index.get(this.indexKey(group, key))?.delete(key);
    if (members.size === 0) this.groups.delete(group);
    this.source.onChange(group, key);
  }

  /** Whether it has every change up to another replica's `latest`. If not, it sees to that. */
  reaches(version: number): boolean {
    const { through } = this;
    if (through >= version) return true;
    if (this.behind) return false;
    this.behind = setTimeout(() => {
      this.behind = undefined;
      if (this.through > through) return;
      this.missed = version;
      this.attempt?.abort();
    }, BEHIND_MS).unref();
    return false;
  }

  async run(stop: AbortSignal, onState: (live: boolean) => void): Promise<void> {
    let version: string | undefined;
    for (let failures = 0; !stop.aborted;) {
      const began = Date.now();
      try {
        if (version === undefined || this.missed > this.through) version = await this.list();
        for await (const seen of this.watch(version, stop, onState)) [version, failures] = [seen, 0];
        if (Date.now() - began < SHORTEST_WATCH_MS) throw new Error("the watch ended at once");
        failures = 0;
      } catch (error) {
        if (stop.aborted) return;
        if (this.live && Date.now() - began > SHORTEST_WATCH_MS) failures = 0;
        if (hasStatus(error, 410) || failures >= RESUMES) version = undefined;
        this.live = false;
        this.lastError = `${this.source.path}: ${(error as Error).message}`;
        onState(false);
        this.log[failures > 0 ? "warn" : "debug"]({ cause: this.lastError }, "watch interrupted");
        await sleep(Math.min(3000, 50 * 2 ** failures++), undefined, { signal: stop }).catch(() => {});
      }
    }
  }

  private pathWith(query: Record<string, string | number | undefined>): string {
    const { labelSelector, fieldSelector } = this.source;
    const parameters = Object.entries({ labelSelector, fieldSelector, ...query });
    const given = parameters
      .filter(([, value]) => value)
      .map(([name, value]): [string, string] => [name, String(value)]);
    return `${this.source.path}?${new URLSearchParams(given).toString()}`;
  }

  private async list(): Promise<string> {
    const unseen = new Map([...this.groups].map(([group, members]) => [group, new Map(members)]));
    const { missed } = this;
    let latest = 0;
    let page: (List<Raw> & { nextLimit: number }) | undefined;
    do {
      page = await this.page(page?.nextLimit ?? PAGE_ITEMS, page?.metadata.continue);
      for (const item of page.items) {
        this.put(item);
        latest = Math.max(latest, Number(item.metadata.resourceVersion));
        const kept = unseen.size > 0 ? this.source.transform(item) : undefined;
        if (kept) unseen.get(kept.group)?.delete(kept.key);
      }
    } while (page.metadata.continue);
    for (const [group, members] of unseen) for (const [key, { value }] of members) this.forget(group, key, value);
    this.latest = latest;
    // A list is as new as anything seen before it, even where a restored etcd counts from a lower number.
    this.through = Math.max(this.through, missed, Number(page.metadata.resourceVersion));
    return page.metadata.resourceVersion;
  }

  private async page(limit: number, from: string | undefined): Promise<List<Raw> & { nextLimit: number }> {
    const path = this.pathWith({ limit, continue: from });
    const response = await this.client.open({ path }, AbortSignal.timeout(60_000));
    let text = "";
    for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
      text += chunk;
      if (text.length > PAGE_BYTES && limit > 1) break;
    }
    if (text.length > PAGE_BYTES && limit > 1) return this.page(Math.ceil(limit / 4), from);
    const fitting = Math.floor((limit * PAGE_BYTES) / 2 / text.length);
    return { ...(JSON.parse(text) as List<Raw>), nextLimit: Math.max(1, Math.min(PAGE_ITEMS, 2 * limit, fitting)) };
  }

  /** Yields the version to resume from after each event. */
  private async *watch(
    resourceVersion: string,
    stop: AbortSignal,
    onState: (live: boolean) => void,
  ): AsyncGenerator<string> {
    const path = this.pathWith({
      watch: "true",
      allowWatchBookmarks: "true",
      timeoutSeconds: WATCH_SECONDS,
      resourceVersion,
    });
    const attempt = (this.attempt = new AbortController());
    const abort = (): void => attempt.abort();
    const silence = setTimeout(abort, WATCH_SECONDS * 1000 + SILENCE_GRACE_MS);
    stop.addEventListener("abort", abort);
    try {
      stop.throwIfAborted();
      const input = await this.client.open({ path }, attempt.signal);
      if (!this.live) {
        this.live = true;
        onState(true);
      }
      for await (const line of createInterface({ input })) {
        const { type, object } = JSON.parse(line) as WatchEvent<Raw>;
        if (type === "ERROR") throw new KarmadaError(object.code ?? 500, object.message ?? "watch failed");
        const version = Number(object.metadata.resourceVersion ?? 0);
        this.through = Math.max(this.through, version);
        if (type !== "BOOKMARK") {
          this.latest = version;
          this.put(object, type === "DELETED");
        }
        yield object.metadata.resourceVersion ?? resourceVersion;
      }
    } finally {
      clearTimeout(silence);
      stop.removeEventListener("abort", abort);
      abort();
    }
  }
}
