import type { Workload } from "../../planner/model/rollout.js";
import type { Adapter } from "./adapter.js";
import { cloneSet } from "./clone-set.js";
import { cronJob } from "./cron-job.js";
import { advancedDaemonSet, daemonSet } from "./daemon-set.js";
import { deployment } from "./deployment.js";
import { sidecarSet } from "./sidecar-set.js";
import { advancedStatefulSet, statefulSet } from "./stateful-set.js";

export const ADAPTERS = [
  deployment,
  statefulSet,
  daemonSet,
  cronJob,
  cloneSet,
  advancedStatefulSet,
  advancedDaemonSet,
  sidecarSet,
];

export function adapterOf({ kind }: Pick<Workload, "kind">): Adapter {
  const adapter = ADAPTERS.find((each) => each.kind === kind);
  if (!adapter) throw new Error(`this release cannot roll out a ${kind}`);
  return adapter;
}
