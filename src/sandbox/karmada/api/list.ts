import { randomUUID } from "node:crypto";
import { isKarmadaKind, KINDS, type Resource } from "../kinds.js";
import { keyText, type Store } from "../store.js";
import { ApiError } from "./errors.js";
import { type Route, selectionOf } from "./route.js";

const MOST_UNFINISHED = 100;

interface Listing {
  items: Resource[];
  version: number;
}

/** By continue token. Every page shows the moment of the first. */
const unfinished = new Map<string, Listing>();

export function list(store: Store, route: Route): object {
  const { kind, query } = route;
  const { items, version } = listingFor(store, route);
  const page = items.slice(0, Number(query.get("limit")) || undefined);
  const next = page.length < items.length ? randomUUID() : undefined;
  if (next) unfinished.set(next, { items: items.slice(page.length), version });
  for (const token of [...unfinished.keys()].slice(0, -MOST_UNFINISHED)) unfinished.delete(token);
  // Only custom resources name their kind inside a list.
  const custom = isKarmadaKind(kind) && kind !== "Cluster";
  return {
    apiVersion: KINDS[kind].apiVersion,
    kind: `${kind}List`,
    metadata: { resourceVersion: String(version), continue: next },
    items: custom ? page : page.map((item) => ({ ...item, apiVersion: undefined, kind: undefined })),
  };
}

function listingFor(store: Store, route: Route): Listing {
  const token = route.query.get("continue");
  if (token) {
    const rest = unfinished.get(token);
    if (!rest) throw new ApiError(410, "the provided continue parameter is too old");
    return rest;
  }
  const items = store
    .list(route.kind, route.namespace)
    .filter(selectionOf(route))
    .sort((a, b) => (keyText(a.metadata) < keyText(b.metadata) ? -1 : 1));
  return { items, version: store.version };
}
