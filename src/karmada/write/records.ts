// Each policy of the bot's carries its rollout's record, so that Karmada alone is enough to continue or undo it.
import { pathOf } from "../../kube/kinds.js";
import type { List, Metadata } from "../../kube/types.js";
import type { Labels } from "../../planner/model/labels.js";
import { type Rollout, totalSequence } from "../../planner/model/rollout.js";
import { sum } from "../../planner/model/targets.js";
import { workloadsIn } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { namesOf, NAMESPACE_ANNOTATION, RECORD_ANNOTATION, ROLLOUT_LABEL } from "../names.js";
import { pack } from "../packing.js";
import { unpackRollout } from "../record-shapes.js";

/** All annotations of an object share 256 KiB. */
const LARGEST_ANNOTATION = 250 * 1024;

/** One that has outgrown an annotation must not block an undo. The policy then keeps the last that fitted. */
export function recordAnnotation(rollout: Rollout, isRequired = false): Labels {
  const record = encodeRecord(rollout);
  return isRequired || record.length < LARGEST_ANNOTATION ? { [RECORD_ANNOTATION]: record } : {};
}

export function encodeRecord(rollout: Rollout): string {
  return pack({ ...rollout, status: { ...rollout.status, summary: [] } });
}

/** Of two records of one rollout, the later has more. */
export function progress(rollout: Rollout): number {
  const jobs = (rollout.status.jobs ?? []).map(({ startedAt }) => (startedAt === undefined ? 1 : 2));
  return totalSequence(rollout) + sum(jobs) + Number(rollout.status.phase === "closed");
}

/**
 * The latest record of each rollout that has a policy in this namespace, or in any. A policy that cannot be read is
 * named, and stands in the way of no other.
 */
export async function recordsIn(
  { client }: Pick<ControlPlane, "client">,
  namespace?: string,
  except?: string,
): Promise<{ latest: Map<string, Rollout>; unreadable: string[] }> {
  const lists = await Promise.all(
    (["OverridePolicy", "ClusterOverridePolicy", "PropagationPolicy"] as const).map((kind) =>
      client.request<List<{ metadata: Metadata }>>({
        path: `${pathOf(kind, namespace)}?labelSelector=${encodeURIComponent(ROLLOUT_LABEL)}`,
      }),
    ),
  );
  const latest = new Map<string, Rollout>();
  const unreadable: string[] = [];
  for (const { metadata } of lists.flatMap(({ items }) => items)) {
    const encoded = metadata.annotations?.[RECORD_ANNOTATION];
    const home = metadata.namespace ?? metadata.annotations?.[NAMESPACE_ANNOTATION];
    if (!encoded || metadata.name === except || (namespace && home !== namespace)) continue;
    try {
      const rollout = unpackRollout(encoded);
      // A policy speaks only for the namespace and the workload that it is named after.
      const isOwn =
        rollout.workload.namespace === home &&
        workloadsIn(rollout).some((workload) => metadata.name.includes(namesOf({ ...rollout, workload }).canary));
      const known = latest.get(rollout.id);
      if (isOwn && (!known || progress(rollout) > progress(known))) latest.set(rollout.id, rollout);
    } catch (error) {
      unreadable.push(`${home}/${metadata.name}: ${(error as Error).message}`);
    }
  }
  return { latest, unreadable };
}
