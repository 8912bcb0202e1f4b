// Keeps the ConfigMaps and Secrets that an app's pods read in its clusters, in a rollout and under a guard.
import type { App } from "../config/schema.js";
import { keptBy, needsOf, runsOnlyApproved } from "../karmada/observe/dependencies.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { keepDependencies, type Keeping, unsettled } from "../karmada/write/dependencies.js";
import { withQueuedRelease } from "../planner/model/jobs.js";
import type { Rollout } from "../planner/model/rollout.js";
import { viewOf } from "../planner/model/workloads.js";
import type { Services } from "../services.js";
import { recordWrite } from "./notices.js";

export async function reconcileDependencies(
  services: Services,
  app: App,
  open: Rollout | undefined,
  confirmed = false,
): Promise<void> {
  const plane = services.planes.of(app);
  const record = (text: string): Promise<void> => recordWrite(services, app, text);
  const due = app.workloads
    .map((workload): Keeping => {
      const needs = needsOf(plane, workload, app.workloads, open && viewOf(withQueuedRelease(open), workload));
      const isKeeping = keptBy(plane, workload, "copies").length + keptBy(plane, workload, "originals").length > 0;
      return { plane, workload, needs, record, prunes: isKeeping && !open && runsOnlyApproved(plane, workload) };
    })
    .filter((keeping) => unsettled(keeping).length > 0);
  // A watch that lags, or a record that was read a moment ago, would take away what a new pod needs.
  if (due.some(({ prunes }) => prunes) && !confirmed) {
    await rereadRevisions(
      plane,
      due.map(({ workload }) => workload),
    );
    return reconcileDependencies(services, app, (await services.rollouts.open(app.name))?.rollout, true);
  }
  await Promise.all(due.map(keepDependencies));
}
