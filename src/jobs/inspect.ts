// Looking into a member can take seconds, so it is a job of its own and never holds up an abort.
import { runChecks } from "../checks/run.js";
import { inspect } from "../karmada/inspect.js";
import { isWatched } from "../rollout/aftermath.js";
import type { Services } from "../services.js";
import type { Jobs } from "./queues.js";
import { recorderOf } from "./recorder.js";

export async function inspectCluster(services: Services, job: Jobs["inspect"]): Promise<void> {
  const { apps, planes, rollouts, environment } = services;
  const at = Date.now();
  const app = apps.get(job.id);
  const rollout = await rollouts.peek(job.rollout);
  if (!app || !rollout || (rollout.phase === "closed" && !isWatched(rollout, at))) return;
  const plane = planes.of(rollout.workload);
  const record = recorderOf(services, rollout);
  const jobs = { plane, record, reread: () => rollouts.peek(job.rollout) };
  const { pods, oldPods, ...seen } = await inspect(plane, rollout, job.cluster, record);
  const labels = plane.clusters.get("", job.cluster)?.metadata.labels ?? {};
  const subject = { rollout, cluster: job.cluster, labels, pods, oldPods };
  const checks =
    job.withChecks && seen.reach !== "unreachable"
      ? await runChecks(app.checks, subject, environment, jobs)
      : undefined;
  await rollouts.saveInspection(rollout.id, job.cluster, { at, ...seen, checks });
}
