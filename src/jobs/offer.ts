// Offers the revision that a guard holds, once, or starts it where the app asks for that.
import { changeList, openNote, startButton } from "../commands/offers.js";
import { upstreamProblem } from "../commands/upstream.js";
import type { App } from "../config/schema.js";
import { type AppGuard, appGuardOf, changesIn } from "../karmada/observe/app.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { draftOf } from "../planner/context.js";
import { type Guard, standingOf } from "../planner/model/guard.js";
import { latestRelease, type Rollout } from "../planner/model/rollout.js";
import { heldOrigin } from "../release/propose.js";
import type { Services } from "../services.js";
import { type Sighting, sightingOf } from "../store/sightings.js";
import { autoStart } from "./auto-start.js";
import { type Notice, recordSighting } from "./notices.js";

/** Helm writes its objects one by one. */
export const QUIET_MS = 500;

export async function offerHeld(services: Services, app: App, open: Rollout | undefined): Promise<void> {
  const plane = services.planes.of(app);
  let sighting = await sightingOf(services.redis, app.name);
  const isKnown = (known: AppGuard | undefined): boolean =>
    sighting?.approved === known?.record.approved.fingerprint && sighting?.fingerprint === known?.live.fingerprint;
  let guard = appGuardOf(plane, app);
  // Another replica may have seen further than this one's watch.
  if (guard && !isKnown(guard)) guard = await rereadRevisions(plane, app.workloads).then(() => appGuardOf(plane, app));
  if (!guard) return;
  const { record: current, live, standing } = guard;
  if (!isKnown(guard)) sighting = await noteWrite(services, app, sighting, current, live.fingerprint, open);
  if (!sighting || !(sighting.due || (sighting.mayStart && app.autoStart))) return;

  const done = { ...sighting, due: false, offered: live.fingerprint };
  const isTaken = open && !open.spec.outcome && latestRelease(open).fingerprint === live.fingerprint;
  if (isTaken) return recordSighting(services, app, sighting, { ...done, mayStart: false });
  const quiet = sighting.at + QUIET_MS - Date.now();
  if (quiet > 0) return services.queues.reconcile.addAfter(app.name, quiet);

  const mayStart = app.autoStart && sighting.mayStart && standing === "held";
  const source = heldOrigin(plane, app, standing)?.source;
  const attempt = mayStart
    ? await autoStart(services, app, open, { revision: live.fingerprint }, `${live.fingerprint}/${sighting.at}`)
    : undefined;
  const after = { ...done, mayStart: attempt?.later };
  if (attempt?.later && !sighting.due) return;
  if (attempt?.started || (!sighting.due && !attempt)) return recordSighting(services, app, sighting, after);

  const replaces = open?.status.phase === "open" && !open.spec.rollbackOf;
  const text = [
    `The guard of ${app.name} holds a new revision, from ${source}:`,
    ...changeList(changesIn(plane, app, current.approved, live)),
    standing === "rejected" && "It was rejected before, so it starts only when someone asks.",
    open && openNote(open, replaces),
    await upstreamProblem(services, app, { ...live, approved: current.approved }),
    attempt?.why,
  ];
  const offer = [startButton(app, replaces, { revision: live.fingerprint })];
  await recordSighting(services, app, sighting, after, {
    kind: "decision",
    text: text.filter(Boolean).join("\n"),
    offer,
  });
}

async function noteWrite(
  services: Services,
  app: App,
  before: Sighting | undefined,
  guard: Guard,
  fingerprint: string,
  open: Rollout | undefined,
): Promise<Sighting | undefined> {
  const standing = standingOf(guard, fingerprint);
  const isWrite = before !== undefined && before.fingerprint !== fingerprint;
  const due = standing === "held" || (standing === "rejected" && isWrite);
  const mayStart = standing === "held" && (isWrite || before?.mayStart);
  const after = {
    fingerprint,
    approved: guard.approved.fingerprint,
    at: Date.now(),
    due,
    mayStart,
    notice: before?.notice,
    offered: due ? before?.offered : undefined,
  };
  const isWithdrawn = isWrite && !due && !open && before.offered && standingOf(guard, before.offered) === "held";
  const notice: Notice = {
    kind: "decision",
    text: `The revision of ${app.name} that was offered is withdrawn: Karmada no longer has it.`,
  };
  await markCard(services, app, standing === "rejected" || standing === "outdated");
  await recordSighting(services, app, before, after, isWithdrawn ? notice : undefined);
  return sightingOf(services.redis, app.name);
}

/** The last rollout's card says that Karmada's template differs for as long as it does. */
async function markCard({ rollouts, queues }: Services, app: App, differs: boolean): Promise<void> {
  const [last] = await rollouts.history(app.name, 0, 1);
  const before = last && (await rollouts.get(last.id));
  if (!before || before.rollout.status.phase !== "closed" || Boolean(before.rollout.status.templateDiffers) === differs)
    return;
  const { rollout, now } = draftOf(before.rollout, Date.now());
  rollout.status.templateDiffers = differs || undefined;
  if ((await rollouts.save(rollout, { before, events: [], now })) !== "done")
    throw new Error("the last rollout has changed");
  queues.deliver.add(rollout.id);
}
