// Runs the bot's Jobs in the members, and ends them as a test says.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { onTestFinished } from "vitest";
import { end, onPath } from "../support/programs.js";
import type { World } from "../support/world.js";
import { control, type Member } from "./controllers.js";

export type Outcome = "Complete" | "Failed";

const CONTROLLER_MANAGER = onPath("kube-controller-manager");
let isControllerRunning = false;

/** The members of a local fleet run no Job controller, so member1 gets Kubernetes' own until the test ends. */
async function startJobController(world: World) {
  // Two would each start a pod for every Job.
  if (isControllerRunning) return;
  isControllerRunning = true;
  onTestFinished(() => void (isControllerRunning = false));
  const config = new KubeConfig();
  config.loadFromFile(process.env.MEMBERS_KUBECONFIG!);
  config.setCurrentContext("member1");
  await world.write("member1.config", config.exportConfig());
  const args = ["--controllers=job", "--leader-elect=false", "--secure-port=0"];
  const kubeconfig = `--kubeconfig=${join(world.dir, "member1.config")}`;
  const child = spawn(CONTROLLER_MANAGER!, [...args, kubeconfig], { stdio: "ignore" });
  onTestFinished(() => end(child));
}

/** As a node would. The Job's status is then the real controller's. */
export async function endPods(member: Member, job: any, outcome: Outcome, most = Infinity) {
  const pods = (await member.list("Pod")).filter(
    ({ metadata }) => metadata.ownerReferences?.[0].uid === job.metadata.uid,
  );
  for (const pod of pods.slice(0, most)) {
    if (pod.status.phase !== "Running") continue;
    const terminated =
      outcome === "Complete" ? { exitCode: 0 } : { exitCode: 3, reason: "Error", message: "no such table" };
    const containerStatuses = pod.status.containerStatuses?.map((each: object) => ({
      ...each,
      ready: false,
      started: false,
      state: { terminated },
    }));
    await member.report("Pod", pod, {
      phase: outcome === "Complete" ? "Succeeded" : "Failed",
      conditions: [],
      containerStatuses,
    });
  }
}

const timestamp = () => new Date().toISOString().replace(/\.\d+/, "");

function reportEnd(member: Member, job: any, outcome: Outcome) {
  const now = timestamp();
  // Kubernetes wants the interim condition too.
  const complete = { completionTime: now, conditions: [{ type: "SuccessCriteriaMet" }, { type: "Complete" }] };
  const failed = { conditions: [{ type: "FailureTarget" }, { type: "Failed", reason: "BackoffLimitExceeded" }] };
  const entry = {
    Complete: { ...complete, succeeded: 1, failed: 0 },
    Failed: { ...failed, succeeded: 0, failed: 1 },
  }[outcome];
  const conditions = entry.conditions.map((condition) => ({ ...condition, status: "True" }));
  return member.report("Job", job, { ...entry, conditions, active: 0 });
}

export interface Run {
  member: string;
  uid: string;
  name: string;
  /** Of its first container. */
  container: string;
  image: string;
  args: string[];
  /** The others in its member, at that time. */
  pods: object;
}

/** Returns the Jobs that were let run. */
export async function runJobs(world: World, kind: "Job", outcome: (run: Run) => Outcome | undefined) {
  const hasController = !world.fleet.sandbox && CONTROLLER_MANAGER !== undefined;
  if (hasController) await startJobController(world);
  const runs: Run[] = [];
  control(world, kind, async (member, job) => {
    const { metadata, spec, status } = job;
    const isReal = hasController && member.name === "member1";
    if (spec.suspend || (!isReal && status?.conditions)) return;
    const { uid, name } = metadata;
    if (!runs.some((run) => run.uid === uid)) {
      const { name: container, image, args } = spec.template.spec.containers[0];
      // A real controller may have made the Job's own pod already.
      const pods = world.pods(member.name, undefined, (pod) => pod.labels["batch.kubernetes.io/job-name"] !== name);
      runs.push({ member: member.name, uid, name, container, image, args, pods });
    }
    if (!isReal && !status?.startTime) return member.report(kind, job, { startTime: timestamp() });
    const type = outcome(runs.find((run) => run.uid === uid)!);
    if (type) await (isReal ? endPods : reportEnd)(member, job, type);
  });
  return runs;
}
