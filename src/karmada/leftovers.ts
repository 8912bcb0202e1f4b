import type { Rollout, Workload } from "../rollout/model.js";
import type { ControlPlane } from "./control-plane.js";
import { namesOf, ROLLOUT_LABEL, takeoverName } from "./names.js";
import { BOT_OBJECTS, mirrorOf } from "./observe.js";

/** The rollouts that have an object named after this workload. Names are shortened, so only the record says whose it is. */
export function rolloutIdsOn(plane: ControlPlane, workload: Workload): string[] {
  const ids = new Set<string>();
  for (const mirror of new Set(BOT_OBJECTS.map((object) => mirrorOf(plane, object)))) {
    for (const { metadata } of mirror.values(workload.namespace)) {
      const id = metadata.labels?.[ROLLOUT_LABEL];
      if (!id || !metadata.name.includes(workload.name.slice(0, 30))) continue;
      const isOfCheck = metadata.name.startsWith(`${namesOf({ id, workload }).copy}-`);
      if (
        isOfCheck ||
        [...Object.values(namesOf({ id, workload })), takeoverName({ id, workload })].includes(metadata.name)
      )
        ids.add(id);
    }
  }
  return [...ids];
}

export function isOn(rollout: Pick<Rollout, "workload">, workload: Workload): boolean {
  return (["namespace", "kind", "name"] as const).every((key) => rollout.workload[key] === workload[key]);
}
