// What `freeze` and `unfreeze` share.
import type { App } from "../config/schema.js";
import type { Operation } from "../store/commit.js";
import { requireDone } from "./change.js";
import type { Context } from "./context.js";
import { recordFor } from "./record.js";

/** Each app's record goes with its own change, and is announced in its own channel. */
export async function recordFreeze(
  context: Context,
  app: App,
  text: string,
  operations: Operation[],
  isFirst: boolean,
): Promise<void> {
  const { request, queues } = context;
  // The first goes under the id that a refusal would have, so that a redelivery is known either way.
  const id = isFirst ? request.id : `${request.id}/${app.name}`;
  requireDone(await recordFor(context, app, { kind: "command", text, by: request.user }, { operations, request: id }));
  queues.reconcile.add(app.name);
}
