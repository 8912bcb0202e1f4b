import type { Workload } from "../../planner/model/rollout.js";
import type { Adapter } from "./adapter.js";
import { cloneSet } from "./clone-set.js";
import { cronJob } from "./cron-job.js";
import { customAdapter } from "./custom.js";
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

/** One for each kind, in an order that does not depend on the workloads'. */
export function adaptersOf(workloads: Pick<Workload, "kind" | "custom">[]): Adapter[] {
  const byKind = new Map(workloads.map((workload) => [workload.kind, workload]));
  return [...byKind.values()].sort((a, b) => (a.kind < b.kind ? -1 : 1)).map(adapterOf);
}

export function adapterOf({ kind, custom }: Pick<Workload, "kind" | "custom">): Adapter {
  if (custom) return customAdapter(custom);
  const adapter = ADAPTERS.find((each) => each.kind === kind);
  if (!adapter) throw new Error(`this release cannot roll out a ${kind}`);
  return adapter;
}
