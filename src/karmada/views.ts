import type { Mirror } from "./mirror.js";
import type { Metadata } from "./objects.js";

export type View<Value> = Pick<Mirror<{ metadata: Metadata }, Value>, "get" | "entries" | "values" | "put" | "forget">;

/** Several mirrors as one. No two of them may keep the same group and key. */
export function joined<Value>(...parts: View<Value>[]): View<Value> {
  return {
    get: (group, key) => parts.reduce<Value | undefined>((found, part) => found ?? part.get(group, key), undefined),
    entries: (group) => parts.flatMap((part) => part.entries(group)),
    values: (group) => parts.flatMap((part) => part.values(group)),
    put: (raw) => parts.forEach((part) => part.put(raw)),
    forget: (group, key, expected) => parts.forEach((part) => part.forget(group, key, expected)),
  };
}
