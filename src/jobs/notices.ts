import { type AppEntry, recordFor } from "../commands/record.js";
import type { App } from "../config/schema.js";
import type { Services } from "../services.js";
import type { Swap } from "../store/commit.js";
import { setSighting, type Sighting } from "../store/sightings.js";

export type Notice = Omit<AppEntry, "by" | "rollout">;

/** Stores a change with what the channel is told of it. Throws if another worker came first. */
export async function recordWithNotice(services: Services, app: App, change: Swap, notice?: Notice): Promise<void> {
  if ((await recordFor(services, app, notice, change)) !== "done") throw new Error("another worker came first");
}

/** For a write that belongs to no rollout. */
export async function recordWrite(services: Services, app: App, text: string): Promise<void> {
  await recordFor(services, app, { kind: "write", text });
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
