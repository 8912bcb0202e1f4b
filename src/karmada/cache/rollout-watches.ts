// Watches of the few objects that only an open rollout needs. Each starts when it is first asked for.
import type { Logger } from "pino";
import type { KarmadaClient } from "../../kube/client.js";
import { Informer, type Source } from "../../kube/informer.js";
import type { Metadata } from "../../kube/types.js";

const IDLE_MS = 30_000;

export interface Watched<Value> {
  informer: Informer<{ metadata: Metadata }, Value>;
  /** It has been live, so what it lacks did not exist then. */
  hasListed: boolean;
}

export interface Watcher {
  id: string;
  onChange(): void;
  /** A rollout at rest asks for nothing, and must still hear of changes. */
  isOpen(): boolean;
}

type Selection = Pick<Source<never, never>, "path" | "labelSelector" | "fieldSelector">;

export class RolloutWatches {
  private readonly watches = new Map<
    string,
    Watched<unknown> & { stop: AbortController; watcher: Watcher; askedAt: number }
  >();
  private readonly sweeper = setInterval(() => this.sweep(), IDLE_MS).unref();
  private isClosed = false;

  constructor(
    private readonly client: KarmadaClient,
    private readonly log: Logger,
  ) {}

  /** Objects are kept by namespace and name. */
  watch<Raw extends { metadata: Metadata }, Value>(
    watcher: Watcher,
    selection: Selection,
    transform: (raw: Raw) => Value,
  ): Watched<Value> {
    const key = JSON.stringify([watcher.id, selection]);
    const known = this.watches.get(key);
    if (known) return Object.assign(known, { askedAt: Date.now() }) as Watched<Value>;
    const source: Source<Raw, Value> = {
      ...selection,
      transform: (raw) => ({ group: raw.metadata.namespace ?? "", key: raw.metadata.name, value: transform(raw) }),
      onChange: () => watcher.onChange(),
    };
    // What cannot be watched is the card's to report.
    const informer = new Informer(this.client, source, this.log.child({}, { level: "silent" }));
    const watch = { informer, hasListed: false, stop: new AbortController(), watcher, askedAt: Date.now() };
    if (this.isClosed) return watch;
    this.watches.set(key, watch);
    let wasLive: boolean | undefined;
    void informer.run(watch.stop.signal, (live) => {
      watch.hasListed ||= live;
      if (live !== wasLive) watcher.onChange();
      wasLive = live;
    });
    return watch;
  }

  private sweep(): void {
    for (const [key, { stop, watcher, askedAt }] of this.watches) {
      if (!this.isClosed && (Date.now() - askedAt < IDLE_MS || watcher.isOpen())) continue;
      stop.abort();
      this.watches.delete(key);
    }
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.sweeper);
    this.sweep();
  }
}
