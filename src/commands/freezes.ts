// What `freeze` and `unfreeze` share.
import type { App } from "../config/schema.js";
import { commit, entriesOf, type Operation } from "../store/commit.js";
import { channelOutbox } from "../store/deliveries.js";
import { requireDone } from "./change.js";
import type { Context } from "./context.js";

/** Each app's record goes with its own change, and is announced in its own channel. */
export async function recordFreeze(
  { redis, request, queues }: Context,
  app: App,
  text: string,
  operations: Operation[],
  isFirst: boolean,
): Promise<void> {
  const entries = entriesOf(
    [{ kind: "command", text, by: request.user }],
    { app: app.name, context: app.context },
    Date.now(),
  );
  const outbox = channelOutbox(app.channel);
  // The first goes under the id that a refusal would have, so that a redelivery is known either way.
  const id = isFirst ? request.id : `${request.id}/${app.name}`;
  requireDone(await commit(redis, { operations, entries, outbox, request: id }));
  queues.deliver.add(outbox);
  queues.reconcile.add(app.name);
}
