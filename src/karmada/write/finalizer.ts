// The finalizer that keeps a ConfigMap or a Secret through a prune.
import { hasStatus, METADATA_ONLY } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { KubeObject, Metadata } from "../../kube/types.js";
import type { Dependency } from "../../planner/model/revision.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { finalizerOf } from "../names.js";

/** Each workload of an app may be adding its own at the same moment. */
const MOST_ATTEMPTS = 25;

/** Without the right to Secrets, one is kept only for as long as nobody deletes it. `doctor` says so. */
function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}

export function readMetadata(
  { client }: ControlPlane,
  namespace: string,
  { kind, name }: Dependency,
): Promise<Metadata | undefined> {
  const path = pathOf(kind as Kind, namespace, name);
  return client.find<KubeObject>({ path, headers: METADATA_ONLY }).then((found) => found?.metadata, unlessForbidden);
}

export async function setFinalizer(
  plane: ControlPlane,
  workload: Workload,
  dependency: Dependency,
  isWanted: boolean,
): Promise<void> {
  if (dependency.kind !== "ConfigMap" && dependency.kind !== "Secret") return;
  const finalizer = finalizerOf(workload);
  const path = pathOf(dependency.kind, workload.namespace, dependency.name);
  for (let attempt = 1; ; attempt++) {
    const metadata = await readMetadata(plane, workload.namespace, dependency);
    const { finalizers = [], deletionTimestamp, resourceVersion } = metadata ?? {};
    if (!metadata || finalizers.includes(finalizer) === isWanted || (isWanted && deletionTimestamp)) return;
    const value = [...finalizers.filter((each) => each !== finalizer), ...(isWanted ? [finalizer] : [])];
    const body = [
      { op: "test", path: "/metadata/resourceVersion", value: resourceVersion },
      { op: "add", path: "/metadata/finalizers", value },
    ];
    try {
      await plane.client.find({ method: "PATCH", path, body, headers: METADATA_ONLY });
      return;
    } catch (error) {
      if (!hasStatus(error, 409, 422) || attempt === MOST_ATTEMPTS) return unlessForbidden(error);
    }
  }
}
