import { dump } from "js-yaml";
import { redactObject } from "../common/redact.js";
import { redactorOf } from "../karmada/observe/secrets.js";
import { localSources, type Sources } from "../karmada/traffic/sources.js";
import { build } from "../karmada/write/policies.js";
import type { Rollout } from "../planner/model/rollout.js";
import type { BotObject } from "../planner/model/status.js";
import { viewOf, workloadIn } from "../planner/model/workloads.js";
import { desiredWorkloads, placementOf } from "../planner/output/objects.js";
import { previewSteps, recordAfter } from "../planner/output/preview.js";
import { routeOf } from "../planner/traffic/goal.js";
import { objectsOf, overridesIn } from "../planner/traffic/objects.js";
import { placedWorkloads } from "../release/preflight/placed.js";
import type { AppState } from "./app-state.js";
import type { Path } from "./path.js";
import type { Preview } from "./reply.js";

/** The policies are those in force once the first step is done. */
export function previewOf(
  seen: AppState,
  rollout: Rollout,
  { steps, queued }: Path,
  withPolicies = false,
  sources?: Sources,
): Preview {
  const { plane, fleet, rules } = seen;
  const preview = { steps: previewSteps(rollout, steps, queued, fleet, rules) };
  if (steps[0]?.kind === "replace") return preview;
  if (!withPolicies) return { ...preview, policies: true };
  const policies = placedWorkloads(seen).flatMap(({ app, workload, targetClusters }) => {
    const own = viewOf(rollout, app.workload);
    const clusters = fleet.flatMap((cluster) => workloadIn(cluster, app.workload.name) ?? []);
    const after = steps[0] ? recordAfter(own, steps[0], clusters) : own;
    const route = routeOf(after);
    const sourcesIn = route && sources && localSources(plane, after, route, sources);
    const isPlaced = placementOf(after).clusters.length > 0;
    const isUsed: Partial<Record<BotObject, unknown>> = {
      placement: isPlaced,
      canaryOverride: isPlaced,
      stableOverride: desiredWorkloads(after, "stable").length,
      serviceOverride: sourcesIn && overridesIn(after, "service").length,
      routeOverride: sourcesIn && overridesIn(after, "route").length,
    };
    const hide = redactorOf(plane, app.workload, own.spec.releases);
    return (clusters.length > 0 ? objectsOf(after) : [])
      .filter((object) => isUsed[object])
      .map((object) => redactObject(build(object, after, workload, targetClusters, sourcesIn), hide));
  });
  return { ...preview, policies: policies.map((policy) => dump(policy, { lineWidth: -1 })).join("---\n") };
}
