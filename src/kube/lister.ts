import type { KarmadaClient } from "./client.js";
import type { Informer } from "./informer.js";
import type { Metadata } from "./types.js";

export type Lister<Value> = Pick<
  Informer<{ metadata: Metadata }, Value>,
  "get" | "entries" | "values" | "indexed" | "put" | "forget"
>;

/** Reads an object past the watch, and brings the lister up to date with it. */
export async function refresh<Value>(
  client: KarmadaClient,
  lister: Lister<Value>,
  { namespace, name, path }: { namespace: string; name: string; path: string },
): Promise<Metadata | undefined> {
  const known = lister.get(namespace, name);
  const live = await client.find<{ metadata: Metadata }>({ path });
  if (live) lister.put(live);
  else lister.forget(namespace, name, known);
  return live?.metadata;
}

/** Several informers as one. No two of them may keep the same group and key. */
export function joined<Value>(...parts: Lister<Value>[]): Lister<Value> {
  // It is asked several times for each cluster in every plan.
  if (parts.length === 1) return parts[0]!;
  return {
    get: (group, key) => parts.reduce<Value | undefined>((found, part) => found ?? part.get(group, key), undefined),
    entries: (group) => parts.flatMap((part) => part.entries(group)),
    values: (group) => parts.flatMap((part) => part.values(group)),
    indexed: (group, like) => parts.flatMap((part) => part.indexed(group, like)),
    put: (raw) => parts.forEach((part) => part.put(raw)),
    forget: (group, key, expected) => parts.forEach((part) => part.forget(group, key, expected)),
  };
}
