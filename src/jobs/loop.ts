// The reconcile loop of one rollout: observe, plan, record, write. The workers and `rollout-bot abort` both run it.
import { sweepJobs } from "../checks/job.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { resourceVersionsOf } from "../karmada/cache/resource-versions.js";
import type { Recorder } from "../karmada/members/stuck-pods.js";
import { observe } from "../karmada/observe/fleet.js";
import { rereadAll } from "../karmada/observe/reread.js";
import { apply } from "../karmada/write/apply.js";
import type { Plan } from "../planner/context.js";
import type { Probe } from "../planner/model/cluster-status.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { Rules } from "../planner/model/rules.js";
import { workloadsIn } from "../planner/model/workloads.js";
import type { plan } from "../planner/plan.js";

/** Creating an object and then filling it in takes several rounds; more than this means that someone is in the way. */
const MOST_ROUNDS = 8;

export interface Input {
  rollout: Rollout;
  rules: Rules;
  gitops?: boolean;
  probes?: Map<string, Probe>;
}

/** Where the record is kept. */
export interface Driver {
  planner: typeof plan;
  /** Nothing ends the loop. */
  read(): Promise<Input | void>;
  /** Returns false if the record has changed since it was read. */
  record(next: Plan, now: number, resourceVersions: number[]): Promise<boolean>;
  recordWrite: Recorder;
}

/** Returns false if there is more to do. */
export async function runLoop(plane: ControlPlane, driver: Driver): Promise<boolean> {
  let confirmed = false;
  let rejection: string | undefined;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const input = await driver.read();
    if (!input) return true;
    const { rollout, rules, gitops, probes } = input;
    const now = Date.now();
    const resourceVersions = resourceVersionsOf(plane, workloadsIn(rollout));
    const observation = observe(plane, rollout, gitops);
    const { fleet } = observation;
    for (const cluster of fleet.clusters) cluster.probe = probes?.get(cluster.name);

    const next = driver.planner(rollout, { ...fleet, confirmed, rejection }, rules, now);
    confirmed = next.confirm;
    if (next.confirm) await rereadAll(plane, rollout);
    // Recording after observing proves that the writes answer the latest decision.
    if (next.confirm || !(await driver.record(next, now, resourceVersions))) continue;
    if (rejection || next.writes.length === 0) {
      await sweepJobs(plane, next.rollout, driver.recordWrite);
      return true;
    }
    rejection = (await Promise.all(next.writes.map((write) => apply(plane, next.rollout, observation, write)))).find(
      Boolean,
    );
  }
  return false;
}
