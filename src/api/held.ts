// What became of a revision that was written to Karmada under a guard.
import type { App } from "../config/schema.js";
import { appGuardOf, hasGuard } from "../karmada/observe/app.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { type Guard, type Standing, standingOf } from "../planner/model/guard.js";
import type { Services } from "../services.js";
import { ApiError, type Status } from "./protocol.js";

export const HELD_PREFIX = "revision.";

/** Read past the watch, because a pipeline asks the moment after it has written. */
export async function liveStanding(
  { planes }: Services,
  app: App,
): Promise<{ guard: Guard; live: string } | undefined> {
  const plane = planes.of(app);
  if (!app.guard && !hasGuard(plane, app)) return undefined;
  await rereadRevisions(plane, app.workloads).catch((error: Error) => {
    throw new ApiError(503, "unavailable", `The bot cannot read Karmada: ${error.message}`);
  });
  const guard = appGuardOf(plane, app);
  return guard && { guard: guard.record, live: guard.live.fingerprint };
}

/** For a revision that no open rollout has. */
export function statusOfRevision(app: App, guard: Guard, live: string, fingerprint: string): Status {
  const standing = standingOf(guard, fingerprint);
  const [state, text] = (
    {
      approved: ["finalized", "It is the approved revision."],
      rejected: ["aborted", "The revision was rejected, and the clusters keep the approved one."],
      outdated: ["superseded", "A later release from Slack or CI is in force until Git carries it."],
      held:
        fingerprint === live
          ? ["staged", "The guard holds the revision until it is started."]
          : ["superseded", "Another revision was written since."],
    } as const satisfies Record<Standing, readonly [Status["state"], string]>
  )[standing];
  return { app: app.name, id: HELD_PREFIX + fingerprint, state, text, clusters: [] };
}
