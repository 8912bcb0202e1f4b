// A probe can take seconds, so it is a job of its own and never holds up an abort.
import { advanceJobs } from "../checks/before.js";
import { runChecks } from "../checks/run.js";
import { probe } from "../karmada/members/probe.js";
import { isWatched } from "../planner/after-finalize.js";
import type { ProbeRequest, Services } from "../services.js";
import { recorderOf } from "./recorder.js";

export async function probeCluster(services: Services, request: ProbeRequest): Promise<void> {
  const { apps, planes, rollouts, environment } = services;
  const { cluster, withChecks } = request;
  const at = Date.now();
  const app = apps.get(request.app);
  const rollout = await rollouts.peek(request.rollout);
  if (!app || !rollout || (rollout.status.phase === "closed" && !isWatched(rollout, at))) return;
  const plane = planes.of(rollout.workload);
  const record = recorderOf(services, rollout);
  const { pods, oldPods, ...seen } = await probe(plane, rollout, cluster, record);
  const labels = plane.clusters.get("", cluster)?.metadata.labels ?? {};
  const jobs = { plane, record, reread: () => rollouts.peek(rollout.id) };
  const context = { rollout, cluster, labels, pods, oldPods, environment, jobs };
  const [checks, reports] = await Promise.all([
    withChecks && seen.reach !== "unreachable" ? runChecks(app.checks, context) : undefined,
    rollout.status.jobs && advanceJobs(app, context),
  ]);
  await rollouts.saveProbe(rollout.id, cluster, { at, ...seen, checks, jobs: reports });
}
