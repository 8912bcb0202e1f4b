// What an app needs apart from its rollouts' steps: its dependencies, its guard, offers, and news of other changes.
import type { App } from "../config/schema.js";
import { hasGuard } from "../karmada/observe/app.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { withQueuedRelease } from "../planner/model/jobs.js";
import { revisionsIn } from "../planner/model/revision.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { startStaged } from "./auto-start.js";
import { reconcileDependencies } from "./dependencies.js";
import { follow } from "./follow.js";
import { reconcileGuard } from "./guard.js";
import { offerHeld } from "./offer.js";
import { recordOutsideChange } from "./outside.js";

/** `before` is the open rollout as the job first read it. */
export async function watchApp(services: Services, app: App, before: Rollout | undefined): Promise<void> {
  const plane = services.planes.of(app);
  const isGuarded = app.guard || hasGuard(plane, app);
  const releases = before ? withQueuedRelease(before).spec.releases : [];
  const hasCopies = releases.flatMap(revisionsIn).some(({ configMaps }) => configMaps);
  if (before && !isGuarded && !app.autoStart && !app.follows && !hasCopies) return;
  // Without the key, its ConfigMaps may not be watched.
  if (isGuarded && !app.guard) await rereadRevisions(plane, app.workloads);
  const open = (await services.rollouts.open(app.name))?.rollout;
  // First, because the rollout waits for them.
  if (open) await reconcileDependencies(services, app, open);
  if (isGuarded) await reconcileGuard(services, app, open);
  if (!open) await reconcileDependencies(services, app, open);
  await follow(services, app);
  if (hasGuard(plane, app)) await offerHeld(services, app, open);
  else if (!open) await recordOutsideChange(services, app);
  if (app.autoStart) await startStaged(services, app, open);
}
