// What a workload's pods name, as the members themselves have them. A status can be about the spec before.
import { referencesOf } from "../../kube/pod-template.js";
import type { Pod } from "../../kube/types.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { targetClustersOf } from "../observe/placement.js";
import { hasNoProxy, listerFor, selectorText } from "./pods.js";

/** By "Kind/name". Undefined if a member does not answer. One without the proxy has only its status to go by. */
export async function namedByPods(plane: ControlPlane, workload: Workload): Promise<Set<string> | undefined> {
  const selector = plane.workloads.get(workload.namespace, workload.name)?.spec.selector;
  const clusters = selector ? targetClustersOf(plane, workload).map(({ cluster }) => cluster) : [];
  if (clusters.some(({ ready }) => !ready)) return undefined;
  const lists = await Promise.all(
    clusters.map(({ metadata: { name } }) =>
      listerFor(
        plane,
        { workload },
        name,
      )<Pod>("Pod", { labelSelector: selectorText(selector ?? {}) }).catch((error: unknown) =>
        hasNoProxy(plane, name, error) ? [] : undefined,
      ),
    ),
  );
  if (lists.includes(undefined)) return undefined;
  const live = lists
    .flatMap((pods = []) => pods)
    .filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== "Failed");
  return new Set(live.flatMap(({ spec }) => (spec ? [...referencesOf({ spec }).keys()] : [])));
}
