// Reads what a Job's PropagationPolicy says of it. Anyone who may edit the policy can have changed that.
import { z } from "zod";
import type { PlacedJob } from "../karmada/write/job.js";
import { pathOf } from "../kube/kinds.js";

export const jobKind = z.enum(["Job", "BroadcastJob"]);

const placing = z.object({
  resourceSelectors: z.tuple([z.object({ kind: jobKind })]),
  placement: z.object({ clusterAffinity: z.object({ clusterNames: z.tuple([z.string()]) }) }),
});

/** The Job by the policy's own spec, for when its annotation does not tell. */
export async function placedBy(
  policy: Pick<PlacedJob, "plane" | "rollout" | "record" | "name">,
): Promise<PlacedJob | undefined> {
  const path = pathOf("PropagationPolicy", policy.rollout.workload.namespace, policy.name);
  const { data } = placing.safeParse((await policy.plane.client.find<{ spec: unknown }>({ path }))?.spec);
  if (!data) return undefined;
  const [[{ kind }], [cluster]] = [data.resourceSelectors, data.placement.clusterAffinity.clusterNames];
  return { ...policy, kind, cluster, purpose: "a run whose annotation is damaged" };
}
