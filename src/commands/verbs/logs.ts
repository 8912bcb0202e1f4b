import { jobRedactor, unfinishedJobIn } from "../../checks/before.js";
import { Refusal } from "../../common/refusal.js";
import { jobPods } from "../../karmada/members/job-pods.js";
import { readLog } from "../../karmada/members/logs.js";
import { containersIn, isReady, probedIn, probePods } from "../../karmada/members/pods.js";
import { redactorOf } from "../../karmada/observe/secrets.js";
import { WATCH_FOR } from "../../planner/after-finalize.js";
import { requireRole } from "../access.js";
import { namedClusters } from "../app-state.js";
import { type AppContext, livePlane } from "../context.js";
import type { Command } from "../parse/command.js";
import type { Reply } from "../reply.js";

export async function logs(context: AppContext, command: Command): Promise<Reply> {
  await requireRole(context, "deployers");
  const { app, rollouts } = context;
  const [cluster = "", another] = namedClusters(context, command.clusters);
  if (another) throw new Refusal("syntax", "`logs` takes one cluster.");
  const rollout = ((await rollouts.open(app.name)) ?? (await rollouts.lastFinalized(app.name, Date.now() - WATCH_FOR)))
    ?.rollout;
  const plane = livePlane(context);
  const unavailable = (error: Error): never => {
    throw new Refusal(
      "unavailable",
      `The bot cannot read logs in ${cluster} through the cluster proxy: ${error.message}`,
    );
  };
  const job = rollout && unfinishedJobIn(rollout, cluster);
  const jobPod = job && (await jobPods(plane, rollout, cluster, job).catch(unavailable)).at(-1);
  if (jobPod) {
    const { title, text } = await readLog(plane, cluster, app.workload.namespace, jobPod).catch(unavailable);
    return { kind: "logs", title, text: jobRedactor(plane, app, rollout)(text) };
  }
  const workloads = rollout ? probedIn(plane, rollout, cluster) : [];
  const found = await Promise.all(workloads.map((own) => probePods(plane, own, cluster))).catch(unavailable);
  const pods = found.flatMap((each) => each.pods);
  const pod =
    pods.find((each) => !isReady(each)) ??
    pods.find((each) => containersIn(each).some(({ restartCount }) => restartCount)) ??
    pods[0];
  if (!pod || !rollout) throw new Refusal("state", `No pod of an open rollout is in ${cluster}.`);
  const { title, text } = await readLog(plane, cluster, app.workload.namespace, pod).catch(unavailable);
  const own = workloads[found.findIndex((each) => each.pods.includes(pod))] ?? rollout;
  return { kind: "logs", title, text: redactorOf(plane, own.workload, own.spec.releases)(text) };
}
