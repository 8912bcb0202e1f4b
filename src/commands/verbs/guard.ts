import { Refusal } from "../../common/refusal.js";
import { liveFingerprint } from "../../karmada/observe/app.js";
import { guardOf, liveRevision } from "../../karmada/observe/guard.js";
import { whyUnproven } from "../../karmada/observe/proof.js";
import { rereadRevisions } from "../../karmada/observe/reread.js";
import { writeGuard } from "../../karmada/write/guard.js";
import { newGuard } from "../../planner/guard.js";
import { requireRole } from "../access.js";
import { requireDone } from "../change.js";
import { type AppContext, livePlane } from "../context.js";
import { recordFor } from "../record.js";
import type { Reply } from "../reply.js";

/** Sets the guard where the bot would not by itself, because the members differ from the revision in Karmada. */
export async function setGuard(context: AppContext): Promise<Reply> {
  const { app, request, rollouts } = context;
  await requireRole(context, "deployers");
  const plane = livePlane(context);
  await rereadRevisions(plane, app.workloads);
  const unproven = whyUnproven(plane, ...app.workloads);
  if (unproven) throw new Refusal("state", `The guard was not set. ${unproven}`);
  const unguarded = app.workloads.filter((workload) => !guardOf(plane, workload));
  if (unguarded.length === 0) throw new Refusal("idle", `${app.name} is guarded already.`);
  const guards = unguarded.flatMap((workload) => {
    const live = liveRevision(plane, workload);
    return live ? [newGuard({ app: app.name, workload }, live)] : [];
  });
  if (!app.guard || liveFingerprint(plane, app) !== request.offer?.revision || (await rollouts.open(app.name)))
    throw new Refusal("stale", "The app has changed since this was shown, so the guard was not set.");
  const text = `${request.act}, which approves the revision in Karmada.`;
  requireDone(await recordFor(context, app, { kind: "command", text, by: request.user }, { request: request.id }));
  await Promise.all(guards.map((guard) => writeGuard(plane, guard, undefined)));
  return { kind: "text", text: `${app.name} is guarded.` };
}
