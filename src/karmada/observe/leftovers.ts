// Finds the bot's own objects among all that are watched.
import type { Lister } from "../../kube/lister.js";
import type { Metadata } from "../../kube/types.js";
import { type Rollout, sequenceOf, type Workload } from "../../planner/model/rollout.js";
import type { BotObject } from "../../planner/model/status.js";
import { viewOf, workloadsIn } from "../../planner/model/workloads.js";
import { objectsOf } from "../../planner/traffic/objects.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { KIND_OF, namesOf, ROLLOUT_LABEL, SEQUENCE_ANNOTATION } from "../names.js";
import { watchCanaryService } from "../traffic/observe.js";

export function listerOf(
  plane: ControlPlane,
  rollout: Pick<Rollout, "id" | "workload">,
  object: BotObject,
): Lister<{ metadata: Metadata }> {
  if (object === "canaryService") return watchCanaryService(plane, rollout);
  return { Deployment: plane.workloads, PropagationPolicy: plane.placements, OverridePolicy: plane.overrides }[
    KIND_OF[object]
  ];
}

export function metadataOf(plane: ControlPlane, rollout: Rollout, object: BotObject): Metadata | undefined {
  return listerOf(plane, rollout, object).get(rollout.workload.namespace, namesOf(rollout)[object])?.metadata;
}

export function sequenceIn(metadata: Metadata | undefined): number | undefined {
  return metadata && Number(metadata.annotations?.[SEQUENCE_ANNOTATION] ?? 0);
}

/** Those that were written for a later record than this one. */
export function objectsAhead(plane: ControlPlane, rollout: Rollout): BotObject[] {
  return workloadsIn(rollout)
    .map((workload) => viewOf(rollout, workload, []))
    .flatMap((own) =>
      objectsOf(own).filter((key) => (sequenceIn(metadataOf(plane, own, key)) ?? 0) > sequenceOf(own, key)),
    );
}

function namedAfter(lister: Lister<{ metadata: Metadata }>, workload: Workload): { id: string; metadata: Metadata }[] {
  return lister.indexed(workload.namespace, namesOf({ id: "000000", workload }).canary).flatMap(({ metadata }) => {
    const id = metadata.labels?.[ROLLOUT_LABEL];
    return id && metadata.name.includes(namesOf({ id, workload }).canary) ? [{ id, metadata }] : [];
  });
}

/** The rollouts that have an object named after these workloads. Names are shortened, so only the record says whose it is. */
export function rolloutIdsOn(plane: ControlPlane, ...workloads: Workload[]): string[] {
  const objects = [plane.workloads, plane.placements, plane.overrides].flatMap((lister) =>
    workloads.flatMap((workload) => namedAfter(lister, workload)),
  );
  return [...new Set(objects.map(({ id }) => id))];
}

/** A check's PropagationPolicy is made before its Job and removed after it, so it stands for both. */
export function checkPolicies(plane: ControlPlane, rollout: Rollout): Metadata[] {
  const policies = namedAfter(plane.placements, rollout.workload).map(({ metadata }) => metadata);
  return policies.filter(({ name }) => name.startsWith(`${namesOf(rollout).canary}-`));
}

export function isOn(rollout: Pick<Rollout, "workload">, workload: Workload): boolean {
  return (["namespace", "kind", "name"] as const).every((key) => rollout.workload[key] === workload[key]);
}
