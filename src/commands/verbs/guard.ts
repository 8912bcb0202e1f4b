import { Refusal } from "../../common/refusal.js";
import { guardOf, liveRevision } from "../../karmada/observe/guard.js";
import { reread } from "../../karmada/observe/reread.js";
import { writeGuard } from "../../karmada/write/guard.js";
import { newGuard } from "../../planner/guard.js";
import { commit, entriesOf } from "../../store/commit.js";
import { channelOutbox } from "../../store/deliveries.js";
import { requireRole } from "../access.js";
import { requireDone } from "../change.js";
import { type AppContext, livePlane } from "../context.js";
import type { Reply } from "../reply.js";

/** Sets the guard where the bot would not by itself, because the members differ from the revision in Karmada. */
export async function setGuard(context: AppContext): Promise<Reply> {
  const { app, request, redis, rollouts } = context;
  await requireRole(context, "deployers");
  const plane = livePlane(context);
  await Promise.all([reread(plane, app.workload, "template"), reread(plane, app.workload, "guard")]);
  if (guardOf(plane, app.workload)) throw new Refusal("idle", `${app.name} is guarded already.`);
  const live = liveRevision(plane, app.workload);
  if (!app.guard || !live || live.fingerprint !== request.offer?.revision || (await rollouts.open(app.name)))
    throw new Refusal("stale", "The app has changed since this was shown, so the guard was not set.");
  const text = `${request.act}, which approves the revision in Karmada.`;
  const entries = entriesOf(
    [{ kind: "command", text, by: request.user }],
    { app: app.name, context: app.context },
    Date.now(),
  );
  const outbox = channelOutbox(app.channel);
  requireDone(await commit(redis, { entries, outbox, request: request.id }));
  await writeGuard(plane, newGuard({ app: app.name, workload: app.workload }, live), undefined);
  context.queues.deliver.add(outbox);
  return { kind: "text", text: `${app.name} is guarded.` };
}
