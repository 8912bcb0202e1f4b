import type { ServerResponse } from "node:http";
import { header, withMetadata } from "../objects.js";
import type { Change, Store } from "../store.js";
import { ApiError } from "./errors.js";
import { selectionOf, type Route } from "./route.js";

/** As rare as a real API server's, so that a client cannot mistake them for a heartbeat. */
const BOOKMARK_EVERY_MS = 60_000;

/** Streams changes until the client leaves. Returns a function that stops the stream and leaves the connection open. */
export function serveWatch(store: Store, route: Route, response: ServerResponse): () => void {
  const { kind, namespace, query } = route;
  const selected = selectionOf(route);
  const send = (type: string, object: object): void => void response.write(`${JSON.stringify({ type, object })}\n`);
  const deliver = ({ object, old, version }: Change): void => {
    const known = old !== undefined && selected(old);
    if (object && selected(object)) send(known ? "MODIFIED" : "ADDED", object);
    else if (known) send("DELETED", withMetadata(old, { resourceVersion: String(version) }));
  };
  const bookmark = (): void => {
    if (query.get("allowWatchBookmarks") !== "true") return;
    send("BOOKMARK", { ...header(kind), metadata: { resourceVersion: String(store.version) } });
  };

  response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
  const since = Number(query.get("resourceVersion"));
  const backlog = since
    ? store.changesSince(kind, since)
    : store.list(kind, namespace).map((object) => ({ object, latest: object, version: store.version }));
  if (!backlog) {
    // The real server also says 200 first and reports this inside the stream.
    send("ERROR", new ApiError(410, `too old resource version: ${since} (${store.version})`).toStatus());
    response.end();
    return () => {};
  }
  backlog.forEach(deliver);

  const unsubscribe = store.on(kind, deliver);
  const bookmarks = setInterval(bookmark, BOOKMARK_EVERY_MS);
  const timeout = setTimeout(
    () => {
      bookmark();
      stop();
      response.end();
    },
    (Number(query.get("timeoutSeconds")) || 1800) * 1000,
  );
  function stop(): void {
    unsubscribe();
    clearInterval(bookmarks);
    clearTimeout(timeout);
  }
  response.on("close", stop);
  return stop;
}
