// Reads single objects past the watches.
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { Lister } from "../../kube/lister.js";
import type { Metadata, WorkloadObject } from "../../kube/types.js";
import type { Write } from "../../planner/context.js";
import { isGuarded, type Rollout, type Workload } from "../../planner/model/rollout.js";
import { BOT_OBJECTS, type BotObject } from "../../planner/model/status.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { guardName, kindOf, namesOf } from "../names.js";
import { adapterOf } from "../workloads/index.js";
import { listerOf } from "./leftovers.js";

type Owner = Workload & { id?: string };

export function locate(plane: ControlPlane, workload: Owner, object: Write["object"]): Location {
  const { namespace, id = "" } = workload;
  const at = (lister: Location["lister"], kind: Kind, name: string): Location => ({
    lister,
    kind,
    name,
    path: pathOf(kind, namespace, name),
  });
  if (object === "template") return at(plane.workloads, adapterOf(workload).kind, workload.name);
  if (object === "guard") return at(plane.overrides, kindOf("stableOverride", workload), guardName(workload));
  return at(listerOf(plane, object), kindOf(object, workload), namesOf({ id, workload })[object]);
}

interface Location {
  lister: Lister<{ metadata: Metadata }>;
  kind: Kind;
  name: string;
  path: string;
}

/** Brings the informer up to date with it too. A rollout's own objects need its `id`. */
export async function reread(
  plane: ControlPlane,
  workload: Owner,
  object: Write["object"],
): Promise<Metadata | undefined> {
  const { lister, name, path } = locate(plane, workload, object);
  const known = lister.get(workload.namespace, name);
  const live = await plane.client.find<WorkloadObject>({ path });
  if (live) lister.put(live);
  else lister.forget(workload.namespace, name, known);
  return live?.metadata;
}

export async function rereadAll(plane: ControlPlane, rollout: Rollout): Promise<void> {
  const objects: readonly BotObject[] = adapterOf(rollout.workload).hasCanaryWorkload
    ? BOT_OBJECTS
    : ["stableOverride"];
  const all: Write["object"][] = [...objects, "template", ...(isGuarded(rollout) ? (["guard"] as const) : [])];
  await Promise.all(all.map((object) => reread(plane, { ...rollout.workload, id: rollout.id }, object)));
}
