// The bot's writes to what the user owns: the pod template and the ConfigMaps of a finalized release.
import { hasStatus } from "../../kube/client.js";
import { writtenTemplate } from "../../kube/config-map.js";
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { ConfigMap, Metadata } from "../../kube/types.js";
import { currentRelease, isGuarded, type Rollout } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { FIELD_MANAGER } from "../names.js";
import { unsavedConfigMaps } from "../observe/config-maps.js";
import { adapterOf } from "../workloads/index.js";
import { annotate, testUid } from "./patch.js";

export function commitOperations(rollout: Rollout, planned: Metadata | undefined): object[] {
  const release = currentRelease(rollout);
  const { template } = adapterOf(rollout.workload);
  const what = release.changes.map(({ field, to }) => `${field} ${to ?? "removed"}`).join(", ");
  const cause = `rollout-bot ${rollout.id}, finalized by ${rollout.spec.finalizedBy}: ${what}`.slice(0, 500);
  // Without a guard the template has to name the copies, or every pod would start a second time.
  const value = template.write(isGuarded(rollout) ? writtenTemplate(release) : release.template);
  return [
    { op: "test", path: "/metadata/generation", value: planned?.generation },
    { op: "replace", path: template.path, value },
    // Karmada stamps every template that it propagates, so the map is there.
    annotate("kubernetes.io/change-cause", cause),
  ];
}

/** Removes the bot's entry from `managedFields`. Undefined if it has none, or another write has reordered them. */
export async function disown<T>(
  { client }: ControlPlane,
  path: string,
  metadata: Metadata | undefined,
): Promise<T | undefined> {
  const index = metadata?.managedFields?.findIndex(({ manager }) => manager === FIELD_MANAGER) ?? -1;
  if (index < 0) return undefined;
  const entry = `/metadata/managedFields/${index}`;
  const body = [
    testUid(metadata),
    { op: "test", path: `${entry}/manager`, value: FIELD_MANAGER },
    { op: "remove", path: entry },
  ];
  return client
    .request<T>({ method: "PATCH", path: `${path}?fieldManager=${FIELD_MANAGER}`, body })
    .catch((error: unknown) => (hasStatus(error, 422) ? undefined : Promise.reject(error)));
}

export async function saveConfigMaps(plane: ControlPlane, rollout: Rollout): Promise<void> {
  const { client, configMaps } = plane;
  const { workload } = rollout;
  const { namespace } = workload;
  const release = currentRelease(rollout);
  const save = async (name: string): Promise<void> => {
    const path = pathOf("ConfigMap", namespace, name);
    const live = await plane.configMapFilter.reread(namespace, name);
    if (!unsavedConfigMaps(plane, workload, release).includes(name)) return;
    const { data = {}, binaryData = {} } = release.configMaps?.[name] ?? {};
    const operations = [
      { op: "test", path: "/metadata/resourceVersion", value: live?.resourceVersion },
      { op: "add", path: "/data", value: data },
      { op: "add", path: "/binaryData", value: binaryData },
    ];
    const [target, query] = [live ? path : pathOf("ConfigMap", namespace), `?fieldManager=${FIELD_MANAGER}`];
    const body = live ? operations : { ...typeOf("ConfigMap"), metadata: { name, namespace }, data, binaryData };
    const saved = await client
      .request<ConfigMap>({ method: live ? "PATCH" : "POST", path: target + query, body })
      .catch(async (error: unknown) => {
        // Another workload of the app reads it too, and came first.
        const isRaced =
          hasStatus(error, 409, 422) &&
          (await plane.configMapFilter.reread(namespace, name))?.resourceVersion !== live?.resourceVersion;
        if (!isRaced) throw error;
      });
    if (saved) configMaps.put((await disown<ConfigMap>(plane, path, saved.metadata)) ?? saved);
  };
  await Promise.all(unsavedConfigMaps(plane, workload, release).map(save));
}
