import type { App } from "../config/schema.js";
import type { Services } from "../services.js";
import { type AuditEntry, commit, entriesOf, type Swap } from "../store/commit.js";
import { channelOutbox } from "../store/deliveries.js";
import { setSighting, type Sighting } from "../store/sightings.js";

export type Notice = Pick<AuditEntry, "kind" | "text" | "offer" | "link">;

/** Stores a change with what the channel is told of it. Throws if another worker came first. */
export async function recordWithNotice(
  { redis, queues }: Services,
  app: App,
  change: Swap,
  notice?: Notice,
): Promise<void> {
  const entries = entriesOf(notice ? [notice] : [], { app: app.name, context: app.context }, Date.now());
  const outbox = notice && channelOutbox(app.channel);
  if ((await commit(redis, { ...change, entries, outbox })) !== "done") throw new Error("another worker came first");
  if (outbox) queues.deliver.add(outbox);
}

/** For a write that belongs to no rollout. */
export async function recordWrite({ redis }: Services, app: App, text: string): Promise<void> {
  await commit(redis, {
    entries: entriesOf([{ kind: "write", text }], { app: app.name, context: app.context }, Date.now()),
  });
}

export function recordSighting(
  services: Services,
  app: App,
  before: Sighting | undefined,
  after: Omit<Sighting, "format">,
  notice?: Notice,
): Promise<void> {
  return recordWithNotice(services, app, setSighting(app.name, before, after), notice);
}
