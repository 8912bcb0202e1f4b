// Changes and audit entries that belong to an app, and to none of its rollouts' threads.
import type { App } from "../config/schema.js";
import type { Services } from "../services.js";
import { type AuditEntry, type Commit, commit, type CommitResult, entriesOf, isPosted } from "../store/commit.js";
import { channelOutbox } from "../store/deliveries.js";

export type AppEntry = Pick<AuditEntry, "kind" | "text" | "by" | "offer" | "link" | "rollout">;

/** An entry that people are told of goes to the app's channel. */
export async function recordFor(
  { redis, queues }: Services,
  app: App,
  entry: AppEntry | undefined,
  change: Pick<Commit, "expect" | "operations" | "request"> = {},
): Promise<CommitResult> {
  const entries = entriesOf(entry ? [entry] : [], { app: app.name, context: app.context }, Date.now());
  const outbox = entries.some(isPosted) ? channelOutbox(app.channel) : undefined;
  const result = await commit(redis, { ...change, entries, outbox });
  if (outbox && result === "done") queues.deliver.add(outbox);
  return result;
}
