// Who last wrote each field. Unlike the API server, this takes a list for one field, and records only named managers.
import type { ManagedFields, Resource } from "../kinds.js";
import { isRecord, same, timestamp, withMetadata } from "../objects.js";

type Fields = Record<string, unknown>;

/** Gives the fields that a write changes to its manager. A write may also edit the entries themselves. */
export function withManagedFields(object: Resource, old: Resource | undefined, manager: string | null): Resource {
  const changed = changedFields(contentOf(object), old && contentOf(old));
  const entries = (object.metadata.managedFields ?? old?.metadata.managedFields ?? []).flatMap((entry) => {
    const fieldsV1 = without(entry.fieldsV1, changed ?? {});
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  if (!manager || !changed) return withMetadata(object, { managedFields: entries.length > 0 ? entries : undefined });
  const own: ManagedFields = {
    manager,
    operation: "Update",
    apiVersion: object.apiVersion,
    time: timestamp(),
    fieldsType: "FieldsV1",
    fieldsV1: union(entries.find((entry) => entry.manager === manager)?.fieldsV1, changed),
  };
  return withMetadata(object, { managedFields: [...entries.filter((entry) => entry.manager !== manager), own] });
}

function contentOf({ apiVersion: _version, kind: _kind, status: _status, metadata, ...rest }: Resource): Fields {
  return { ...rest, metadata: { labels: metadata.labels, annotations: metadata.annotations } };
}

const fieldsOf = (entries: [string, unknown][]): Fields | undefined =>
  entries.length > 0 ? Object.fromEntries(entries) : undefined;

function changedFields(value: Fields, old: unknown): Fields | undefined {
  return fieldsOf(
    Object.entries(value).flatMap(([key, part]) => {
      const before = isRecord(old) ? old[key] : undefined;
      if (part === undefined || same(part, before)) return [];
      const inner = isRecord(part) ? changedFields(part, before) : {};
      return inner ? [[`f:${key}`, inner]] : [];
    }),
  );
}

function without(fields: Fields, taken: Fields): Fields | undefined {
  return fieldsOf(
    Object.entries(fields).flatMap(([key, inner]) => {
      const rest = key in taken ? without(inner as Fields, taken[key] as Fields) : inner;
      return rest ? [[key, rest]] : [];
    }),
  );
}

function union(fields: Fields | undefined, added: Fields): Fields {
  const result = { ...fields };
  for (const [key, inner] of Object.entries(added)) result[key] = union(result[key] as Fields, inner as Fields);
  return result;
}
