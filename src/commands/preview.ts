import { dump } from "js-yaml";
import { redactObject } from "../common/redact.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import { build } from "../karmada/write/policies.js";
import type { Rollout } from "../planner/model/rollout.js";
import { BOT_OBJECTS } from "../planner/model/status.js";
import { viewOf } from "../planner/model/workloads.js";
import { desiredWorkloads, placementOf } from "../planner/output/objects.js";
import { previewSteps, recordAfter } from "../planner/output/preview.js";
import { placedWorkloads } from "../release/preflight/placed.js";
import type { AppState } from "./app-state.js";
import type { Path } from "./path.js";
import type { Preview } from "./reply.js";

/** The policies are those in force once the first step is done. */
export function previewOf(seen: AppState, rollout: Rollout, { steps, queued }: Path, withPolicies = false): Preview {
  const { plane, fleet, rules } = seen;
  const preview = { steps: previewSteps(rollout, steps, queued, fleet, rules) };
  if (steps[0]?.kind === "replace") return preview;
  if (!withPolicies) return { ...preview, policies: true };
  const policies = placedWorkloads(seen).flatMap(({ app, workload, targetClusters }) => {
    const own = viewOf(rollout, app.workload);
    const clusters = fleet.flatMap((cluster) =>
      cluster.workloads ? (cluster.workloads[app.workload.name] ?? []) : cluster,
    );
    const after = steps[0] ? recordAfter(own, steps[0], clusters) : own;
    const isUsed = (object: string): boolean =>
      object !== "canary" &&
      (object === "stableOverride" ? desiredWorkloads(after, "stable") : placementOf(after).clusters).length > 0;
    const hide = redactorOf(plane, app.workload, own.spec.releases);
    return (clusters.length > 0 ? BOT_OBJECTS : [])
      .filter(isUsed)
      .map((object) => redactObject(build(object, after, workload, targetClusters), hide));
  });
  return { ...preview, policies: policies.map((policy) => dump(policy, { lineWidth: -1 })).join("---\n") };
}
