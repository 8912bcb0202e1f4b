import type { App } from "../config/schema.js";
import type { Services } from "../services.js";
import { type AuditEntry, commit, entriesOf } from "../store/commit.js";
import { channelOutbox } from "../store/deliveries.js";
import { setSighting, type Sighting } from "../store/sightings.js";

export type Notice = Pick<AuditEntry, "kind" | "text" | "offer">;

/** Stores a sighting with what the channel is told of it. Throws if another worker came first. */
export async function recordSighting(
  { redis, queues }: Services,
  app: App,
  before: Sighting | undefined,
  after: Omit<Sighting, "format">,
  notice?: Notice,
): Promise<void> {
  const entries = entriesOf(notice ? [notice] : [], { app: app.name, context: app.context }, Date.now());
  const outbox = notice && channelOutbox(app.channel);
  if ((await commit(redis, { ...setSighting(app.name, before, after), entries, outbox })) !== "done")
    throw new Error("another worker has seen the template since");
  if (outbox) queues.deliver.add(outbox);
}
