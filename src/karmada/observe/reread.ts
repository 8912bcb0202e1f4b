// Reads single objects past the watches.
import { type AnyKind, pathOf } from "../../kube/kinds.js";
import { type Lister, refresh } from "../../kube/lister.js";
import type { Metadata } from "../../kube/types.js";
import type { Write } from "../../planner/context.js";
import { currentRelease, isGuarded, type Rollout, type Workload } from "../../planner/model/rollout.js";
import type { BotObject } from "../../planner/model/status.js";
import { isInvolved, workloadsOf } from "../../planner/model/workloads.js";
import { objectsOf } from "../../planner/traffic/objects.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { guardName, kindOf, namesOf } from "../names.js";
import { adapterOf } from "../workloads/index.js";
import { configMapsNamedBy } from "./config-maps.js";
import { listerOf } from "./leftovers.js";

type Owner = Workload & { id?: string };

export function locate(plane: ControlPlane, workload: Owner, object: Write["object"]): Location {
  const { namespace, id = "" } = workload;
  const at = (lister: Location["lister"], kind: AnyKind, name: string): Location => ({
    lister,
    kind,
    name,
    path: pathOf(kind, namespace, name),
  });
  if (object === "template") return at(plane.workloads, adapterOf(workload).kind, workload.name);
  if (object === "guard") return at(plane.overrides, kindOf("stableOverride", workload), guardName(workload));
  return at(listerOf(plane, { id, workload }, object), kindOf(object, workload), namesOf({ id, workload })[object]);
}

interface Location {
  lister: Lister<{ metadata: Metadata }>;
  kind: AnyKind;
  name: string;
  path: string;
}

/** Brings the informer up to date with it too. A rollout's own objects need its `id`. */
export function reread(plane: ControlPlane, workload: Owner, object: Write["object"]): Promise<Metadata | undefined> {
  const { lister, name, path } = locate(plane, workload, object);
  return refresh(plane.client, lister, { namespace: workload.namespace, name, path });
}

/** The templates, their guards, and the ConfigMaps that they name. */
export async function rereadRevisions(plane: ControlPlane, workloads: Workload[]): Promise<void> {
  await Promise.all(
    workloads.flatMap((workload) => [reread(plane, workload, "template"), reread(plane, workload, "guard")]),
  );
  const names = workloads.flatMap((workload) => {
    const object = plane.workloads.get(workload.namespace, workload.name);
    return object ? configMapsNamedBy(workload, object.spec.template) : [];
  });
  await Promise.all([...new Set(names)].map((name) => plane.configMapFilter.reread(workloads[0]!.namespace, name)));
}

export async function rereadAll(plane: ControlPlane, rollout: Rollout): Promise<void> {
  const rereadOwn = (own: Rollout): Promise<unknown>[] => {
    const { workload, id } = own;
    const objects: readonly BotObject[] = adapterOf(workload).hasCanaryWorkload ? objectsOf(own) : ["stableOverride"];
    const owned = isInvolved(rollout, workload)
      ? objects.map((object) => reread(plane, { ...workload, id }, object))
      : [];
    if (isGuarded(own)) return [...owned, rereadRevisions(plane, [workload])];
    const configMaps = Object.keys(currentRelease(own).configMaps ?? {});
    return [
      ...owned,
      reread(plane, workload, "template"),
      ...configMaps.map((name) => plane.configMapFilter.reread(workload.namespace, name)),
    ];
  };
  await Promise.all(workloadsOf(rollout).flatMap(rereadOwn));
}
