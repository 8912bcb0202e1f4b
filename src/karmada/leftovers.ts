import type { Workload } from "../rollout/model.js";
import type { ControlPlane } from "./control-plane.js";
import { namesOf, ROLLOUT_LABEL } from "./names.js";
import { BOT_OBJECTS, mirrorOf } from "./observe.js";

/** The rollouts that have an object in Karmada for this workload. */
export function rolloutIdsOn(plane: ControlPlane, workload: Workload): string[] {
  const ids = new Set<string>();
  for (const object of BOT_OBJECTS) {
    for (const { metadata } of mirrorOf(plane, object).values(workload.namespace)) {
      const id = metadata.labels?.[ROLLOUT_LABEL];
      if (id && !ids.has(id) && namesOf({ id, workload })[object] === metadata.name) ids.add(id);
    }
  }
  return [...ids];
}
