// The copies of ConfigMaps that a workload's pods read.
import { alreadyExists, type KarmadaRequest } from "../../kube/client.js";
import { dataOf } from "../../kube/config-map.js";
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { ConfigMap, List } from "../../kube/types.js";
import type { ConfigMapContent, Dependency } from "../../planner/model/revision.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { guardName, KEPT_LABELS, READER_LABEL } from "../names.js";
import { idOf, keeperName } from "../observe/dependencies.js";

export function copyRequest(workload: Workload, name: string, content: ConfigMapContent): KarmadaRequest {
  const { namespace } = workload;
  const metadata = { name, namespace, labels: { ...KEPT_LABELS, [READER_LABEL]: guardName(workload) } };
  const body = { ...typeOf("ConfigMap"), metadata, ...dataOf(content) };
  return { method: "POST", path: pathOf("ConfigMap", namespace), body };
}

export async function createCopy(
  { client }: ControlPlane,
  workload: Workload,
  name: string,
  content: ConfigMapContent,
): Promise<void> {
  await client.request(copyRequest(workload, name, content)).catch((error: unknown) => {
    if (!alreadyExists(error)) throw error;
  });
}

/**
 * Deletes those that a late worker made after their PropagationPolicy had gone. Karmada's garbage collector could, but
 * then deleting that policy by hand would take a copy from running pods.
 */
export async function sweepCopies(
  { client }: ControlPlane,
  workload: Workload,
  isRead: (copy: Dependency) => boolean,
  record: (text: string) => Promise<void>,
): Promise<void> {
  const { namespace } = workload;
  const query = new URLSearchParams({ labelSelector: `${READER_LABEL}=${guardName(workload)}` }).toString();
  const { items } = await client.request<List<ConfigMap>>({ path: `${pathOf("ConfigMap", namespace)}?${query}` });
  for (const { name, uid } of items.map(({ metadata }) => metadata)) {
    const copy = { kind: "ConfigMap", name };
    // The policy is made first, so one that is missing after the list was read is not on its way.
    const keeper = pathOf("PropagationPolicy", namespace, keeperName(workload, copy));
    if (isRead(copy) || (await client.find({ path: keeper }))) continue;
    await record(`delete ${idOf(copy)}, which no policy keeps, for ${workload.name}`);
    await client.find({
      method: "DELETE",
      path: pathOf("ConfigMap", namespace, name),
      body: { preconditions: { uid } },
    });
  }
}
