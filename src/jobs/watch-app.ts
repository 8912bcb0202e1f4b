// What an app needs apart from its rollouts: its guard, the offer of what that holds, and news of other changes.
import type { App } from "../config/schema.js";
import { guardOf } from "../karmada/observe/guard.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { startStaged } from "./auto-start.js";
import { reconcileGuard } from "./guard.js";
import { offerHeld } from "./offer.js";
import { recordOutsideChange } from "./outside.js";

export async function watchApp(services: Services, app: App, open: Rollout | undefined): Promise<void> {
  const plane = services.planes.of(app);
  if (app.guard || guardOf(plane, app.workload)) await reconcileGuard(services, app, open);
  const guard = guardOf(plane, app.workload);
  if (guard) await offerHeld(services, app, guard, open);
  else if (!open) await recordOutsideChange(services, app);
  if (app.autoStart) await startStaged(services, app, open);
}
