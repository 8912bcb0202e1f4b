import { randomUUID } from "node:crypto";
import { kindOf, type Kind, type Resource, type Shape } from "./kinds.js";
import { same, timestamp, withMetadata } from "./objects.js";

/** How many changes of each kind a watch can at least catch up on. */
const HISTORY = 1000;

export interface Key {
  namespace?: string;
  name: string;
}

export interface Change<T = Resource> {
  version: number;
  /** Absent after a deletion. */
  object?: T;
  /** Absent after a creation. */
  old?: T;
  /** The object, or what it last was. */
  latest: T;
}

interface Table {
  namespaces: Map<string, Map<string, Resource>>;
  listeners: Set<(change: Change) => void>;
  history: Change[];
  forgottenUpTo: number;
}

export const keyText = ({ namespace = "", name }: Key): string => `${namespace}/${name}`;

/**
 * The objects of one API server. They are never changed in place, so versions and clusters share their unchanged parts.
 * Listeners run during a write and must not write themselves.
 */
export class Store {
  version = 1;
  private readonly tables = new Map<Kind, Table>();

  get<K extends Kind>(kind: K, { namespace = "", name }: Key): Shape<K> | undefined {
    return this.table(kind).namespaces.get(namespace)?.get(name) as Shape<K> | undefined;
  }

  list<K extends Kind>(kind: K, namespace?: string): Shape<K>[] {
    const { namespaces } = this.table(kind);
    const groups = namespace ? [namespaces.get(namespace)] : [...namespaces.values()];
    return groups.flatMap((group) => [...(group?.values() ?? [])]) as Shape<K>[];
  }

  /** The object as `put` would store it, but for its resource version. */
  preview<T extends Resource>(object: T): T {
    const old: Resource | undefined = this.get(kindOf(object), object.metadata);
    const raised =
      !same(object.spec, old?.spec) ||
      (object.kind === "Deployment" && !same(object.metadata.annotations, old?.metadata.annotations));
    const counted = object.spec !== undefined && object.kind !== "Service" && object.kind !== "Namespace";
    return withMetadata(object, {
      uid: old?.metadata.uid ?? randomUUID(),
      creationTimestamp: old?.metadata.creationTimestamp ?? timestamp(),
      resourceVersion: old?.metadata.resourceVersion,
      generation: counted ? (old?.metadata.generation ?? 0) + Number(raised) : undefined,
    });
  }

  /** Creates or replaces. Writing what is already there is no change. */
  put<T extends Resource>(object: T): T {
    return this.putStatus(this.preview(object));
  }

  /** Replaces an object that was read from here, and leaves its generation alone. */
  putStatus<T extends Resource>(object: T): T {
    const old: Resource | undefined = this.get(kindOf(object), object.metadata);
    if (same(object, old)) return old as T;
    const stored = withMetadata(object, { resourceVersion: String(++this.version) });
    const { namespaces } = this.table(kindOf(object));
    const { namespace = "", name } = object.metadata;
    namespaces.set(namespace, (namespaces.get(namespace) ?? new Map<string, Resource>()).set(name, stored));
    this.publish({ version: this.version, object: stored, old, latest: stored });
    return stored;
  }

  /** Removes at once, whatever the finalizers say. */
  remove(kind: Kind, key: Key): void {
    const old: Resource | undefined = this.get(kind, key);
    if (!old) return;
    if (kind === "Namespace") {
      for (const inner of this.tables.keys()) {
        for (const { metadata } of this.list(inner, key.name)) this.remove(inner, metadata);
      }
    }
    this.table(kind)
      .namespaces.get(key.namespace ?? "")
      ?.delete(key.name);
    const version = ++this.version;
    this.publish({ version, old, latest: withMetadata(old, { resourceVersion: String(version) }) });
  }

  /** Asks for deletion. An object with finalizers stays until its controller removes it. */
  terminate(object: Resource): void {
    const { finalizers, deletionTimestamp = timestamp() } = object.metadata;
    if (finalizers?.length) this.putStatus(withMetadata(object, { deletionTimestamp }));
    else this.remove(kindOf(object), object.metadata);
  }

  /** Returns a function that stops listening. */
  on<K extends Kind>(kind: K, listener: (change: Change<Shape<K>>) => void): () => void {
    const { listeners } = this.table(kind);
    const untyped = listener as (change: Change) => void;
    listeners.add(untyped);
    return () => void listeners.delete(untyped);
  }

  /** Returns a look-up by the given terms. It knows only objects that are written after this call. */
  index<K extends Kind>(
    kind: K,
    termsOf: (object: Shape<K>) => (string | undefined)[],
  ): (term: string | undefined) => Shape<K>[] {
    const entries = new Map<string | undefined, Map<string, Shape<K>>>();
    this.on(kind, ({ object, old, latest }) => {
      const key = keyText(latest.metadata);
      const terms = object ? termsOf(object) : [];
      for (const term of old ? termsOf(old) : []) {
        if (terms.includes(term)) continue;
        entries.get(term)?.delete(key);
        if (entries.get(term)?.size === 0) entries.delete(term);
      }
      for (const term of terms) {
        if (term !== undefined) entries.set(term, (entries.get(term) ?? new Map<string, Shape<K>>()).set(key, latest));
      }
    });
    return (term) => [...(entries.get(term)?.values() ?? [])];
  }

  /** Undefined when the history no longer reaches back that far. */
  changesSince(kind: Kind, version: number): Change[] | undefined {
    const { history, forgottenUpTo } = this.table(kind);
    return version < forgottenUpTo ? undefined : history.filter((change) => change.version > version);
  }

  forgetHistory(): void {
    this.version++;
    for (const table of this.tables.values()) Object.assign(table, { history: [], forgottenUpTo: this.version });
  }

  private publish(change: Change): void {
    const table = this.table(kindOf(change.latest));
    if (table.history.push(change) >= 2 * HISTORY) {
      table.forgottenUpTo = table.history.splice(0, HISTORY).at(-1)?.version ?? 0;
    }
    for (const listener of table.listeners) listener(change);
  }

  private table(kind: Kind): Table {
    let table = this.tables.get(kind);
    if (!table) {
      table = { namespaces: new Map(), listeners: new Set(), history: [], forgottenUpTo: 0 };
      this.tables.set(kind, table);
    }
    return table;
  }
}
