// A StatefulSet waits for an unready pod for ever, even once its template has moved on from what broke the pod.
import { hasStatus } from "../../kube/client.js";
import { pathOf } from "../../kube/kinds.js";
import type { Rollout } from "../../planner/model/rollout.js";
import { namesIn } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { generationOf } from "../cache/transforms.js";
import { proxied } from "../names.js";
import { adapterOf } from "../workloads/index.js";
import { isReady, MEMBER_TIMEOUT_MS, type ProbeResult } from "./pods.js";

/** Puts an entry in the audit log, once for each `id`, before the write that it tells of. */
export type Recorder = (id: string, text: string) => Promise<void>;

/** Deletes such pods while they are being rolled away from a release of the bot's. Returns what holds the cluster up. */
export async function unstick(
  plane: ControlPlane,
  rollout: Rollout,
  cluster: string,
  { object, outdated = [] }: ProbeResult,
  record: Recorder | undefined,
): Promise<string | undefined> {
  const adapter = adapterOf(rollout.workload);
  const desired = rollout.status.clusters[cluster]?.stable;
  if (!object || !desired || generationOf(object) !== desired.generation) return undefined;
  const stuck = outdated
    .filter((pod) => !isReady(pod) && adapter.waitsFor?.(pod, object))
    .map(({ metadata }) => metadata)
    .filter(({ ownerReferences }) => ownerReferences?.[0]?.uid === object.metadata.uid);
  if (stuck.length === 0) return undefined;

  const { namespace } = rollout.workload;
  const names = namesIn(stuck).join(" ");
  const byHand = `the ${adapter.title} will not replace a pod that is not ready. In ${cluster}, run: kubectl delete pod -n ${namespace} ${names}`;
  if (!desired.rollingFrom || !record) return byHand;
  for (const { name, uid } of stuck) {
    const remove = (dryRun?: string[]): Promise<unknown> =>
      plane.client.request({
        method: "DELETE",
        path: proxied(cluster, pathOf("Pod", namespace, name)),
        body: { preconditions: { uid }, dryRun },
        timeoutMs: MEMBER_TIMEOUT_MS,
      });
    try {
      // The log should not tell of a deletion that the bot has no right to.
      await remove(["All"]);
      await record(
        `delete-${uid}`,
        `delete pod ${name} in ${cluster}: it is not ready, so the ${adapter.title} would never replace it`,
      );
      await remove();
    } catch (error) {
      if (hasStatus(error, 400, 401, 403)) return byHand;
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
  return `replacing ${names}`;
}
