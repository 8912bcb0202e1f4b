// Keeps the ConfigMaps and Secrets that an app's pods read in its clusters, in a rollout and under a guard.
import type { App } from "../config/schema.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { choresFor } from "../karmada/write/dependencies.js";
import { withQueuedRelease } from "../planner/model/jobs.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { recordWrite } from "./notices.js";

const ASK_AGAIN_MS = 30_000;

export async function reconcileDependencies(
  services: Services,
  app: App,
  open: Rollout | undefined,
  confirmed = false,
): Promise<void> {
  const plane = services.planes.of(app);
  const chores = choresFor(plane, app.workloads, open && withQueuedRelease(open));
  // A watch that lags, or a record that was read a moment ago, would take away what a new pod needs.
  if (chores.some(({ removes }) => removes) && !confirmed) {
    await rereadRevisions(plane, app.workloads);
    return reconcileDependencies(services, app, (await services.rollouts.open(app.name))?.rollout, true);
  }
  const results = await Promise.all(chores.map((chore) => chore.run((text) => recordWrite(services, app, text))));
  // No watch tells when a member answers again.
  if (results.includes("later")) services.queues.reconcile.addAfter(app.name, ASK_AGAIN_MS);
}
