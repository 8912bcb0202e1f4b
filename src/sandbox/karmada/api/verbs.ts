import { randomUUID } from "node:crypto";
import jsonPatch, { type Operation } from "fast-json-patch";
import { isKarmadaKind, isNamespaced, KINDS, type Metadata, type Resource } from "../kinds.js";
import { header, isRecord, withMetadata } from "../objects.js";
import type { Store } from "../store.js";
import { admit } from "./admission.js";
import { ApiError, invalid } from "./errors.js";
import { list } from "./list.js";
import { withManagedFields } from "./managed-fields.js";
import type { Route } from "./route.js";

export interface Call {
  method: string;
  contentType: string;
  body: unknown;
}

export interface Reply {
  code: number;
  body: unknown;
}

/** Answers any request but a watch. Throws an ApiError. */
export function answer(store: Store, route: Route, call: Call): Reply {
  const { kind, namespace, name } = route;
  if (name === undefined) {
    if (call.method === "GET") return { code: 200, body: list(store, route) };
    if (call.method === "POST" && (namespace || !isNamespaced(kind))) {
      return { code: 201, body: create(store, route, call.body) };
    }
  } else {
    const old: Resource | undefined = store.get(kind, { namespace, name });
    if (!old) throw new ApiError(404, `${KINDS[kind].plural} "${name}" not found`);
    if (call.method === "GET") return { code: 200, body: old };
    if (call.method === "PUT") return { code: 200, body: update(store, route, old, call.body) };
    if (call.method === "PATCH") return { code: 200, body: update(store, route, old, patched(old, call)) };
    if (call.method === "DELETE") return { code: 200, body: remove(store, route, old, call.body) };
  }
  throw new ApiError(405, "the server does not allow this method on the requested resource");
}

function decode({ kind, namespace, name }: Route, body: unknown): Resource {
  if (!isRecord(body) || !isRecord(body.metadata)) throw new ApiError(400, "the body is not an object with metadata");
  const expected = header(kind);
  const given = isKarmadaKind(kind) ? body : { ...expected, ...body };
  if (given.kind !== expected.kind || given.apiVersion !== expected.apiVersion) {
    throw new ApiError(400, `the body is not a ${kind} of ${expected.apiVersion}`);
  }
  const metadata = body.metadata as Partial<Metadata> & { generateName?: string };
  if ((namespace && (metadata.namespace || namespace) !== namespace) || (name && metadata.name !== name)) {
    throw new ApiError(400, "the name or namespace of the object does not match the one in the URL");
  }
  const generated = metadata.generateName ? metadata.generateName + randomUUID().slice(0, 5) : "";
  return { ...body, ...expected, metadata: { ...metadata, namespace, name: metadata.name ?? generated } };
}

function write(store: Store, route: Route, object: Resource): Resource {
  const old: Resource | undefined = store.get(route.kind, object.metadata);
  const managed = withManagedFields(object, old, route.query.get("fieldManager"));
  return route.query.get("dryRun") === "All" ? store.preview(managed) : store.put(managed);
}

function create(store: Store, route: Route, body: unknown): Resource {
  const { kind, namespace } = route;
  const given = decode(route, body);
  if (namespace && !store.get("Namespace", { name: namespace })) {
    throw new ApiError(404, `namespaces "${namespace}" not found`);
  }
  const object = admit({ ...withMetadata(given, { deletionTimestamp: undefined }), status: undefined }, undefined);
  if (given.metadata.resourceVersion)
    throw new ApiError(500, "resourceVersion should not be set on objects to be created");
  if (store.get(kind, object.metadata)) {
    throw new ApiError(409, `${KINDS[kind].plural} "${object.metadata.name}" already exists`, "AlreadyExists");
  }
  return write(store, route, object);
}

function checkPreconditions({ kind, metadata }: Resource, { uid, resourceVersion }: Partial<Metadata>): void {
  const conflict = (cause: string): ApiError =>
    new ApiError(409, `Operation cannot be fulfilled on ${KINDS[kind].plural} "${metadata.name}": ${cause}`);
  if (uid && uid !== metadata.uid) {
    throw conflict(`Precondition failed: UID in precondition: ${uid}, UID in object meta: ${metadata.uid}`);
  }
  if (resourceVersion && resourceVersion !== metadata.resourceVersion) {
    throw conflict("the object has been modified; please apply your changes to the latest version and try again");
  }
}

function update(store: Store, route: Route, old: Resource, body: unknown): Resource {
  const given = decode(route, body);
  checkPreconditions(old, given.metadata);
  if (isKarmadaKind(old.kind) && !given.metadata.resourceVersion) {
    throw invalid(given, "metadata.resourceVersion: Invalid value: 0: must be specified for an update");
  }
  if (route.status) return write(store, route, { ...old, status: given.status });
  const { deletionTimestamp } = old.metadata;
  const stored = write(store, route, admit({ ...withMetadata(given, { deletionTimestamp }), status: old.status }, old));
  if (deletionTimestamp && !route.query.has("dryRun")) store.terminate(stored);
  return stored;
}

function patched(old: Resource, { contentType, body }: Call): unknown {
  if (contentType === "application/merge-patch+json") return merged(old, body);
  if (contentType !== "application/json-patch+json") {
    throw new ApiError(415, "the sandbox accepts only application/json-patch+json and application/merge-patch+json");
  }
  if (!Array.isArray(body)) throw new ApiError(400, "a JSON Patch must be an array of operations");
  try {
    return jsonPatch.applyPatch(JSON.parse(JSON.stringify(old)) as unknown, body as Operation[], true).newDocument;
  } catch {
    throw new ApiError(422, "the server rejected our request due to an error in our request");
  }
}

function merged(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const result = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else result.set(key, merged(result.get(key), value));
  }
  return Object.fromEntries(result);
}

function remove(store: Store, route: Route, old: Resource, body: unknown): object {
  const options = isRecord(body) ? body : {};
  if (isRecord(options.preconditions)) checkPreconditions(old, options.preconditions);
  if (!route.query.has("dryRun") && !options.dryRun) store.terminate(old);
  const { name, uid } = old.metadata;
  const details = { name, uid, kind: KINDS[old.kind].plural };
  return (
    store.get(route.kind, old.metadata) ?? {
      kind: "Status",
      apiVersion: "v1",
      metadata: {},
      status: "Success",
      details,
    }
  );
}
