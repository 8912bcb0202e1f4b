// What holds where an autoscaler owns the stable workload's count.
import type { Fleet } from "../../../src/planner/model/fleet.js";
import { generationIsRestored, type Rollout } from "../../../src/planner/model/rollout.js";
import { desiredWorkloads } from "../../../src/planner/output/objects.js";
import type { Member } from "../model/member.js";
import type { World } from "../model/world.js";
import { Violation } from "./allowances.js";

/** Judged by what the plan puts into the policy, as a member with `retain-replicas` would ignore it in silence. */
export function requireCountLeftAlone({ autoscaler }: World, rollout: Rollout, { clusters }: Fleet) {
  if (!autoscaler || generationIsRestored(rollout)) return;
  for (const [name, { pinned, replicas }] of desiredWorkloads(rollout, "stable"))
    if (pinned && clusters.some((cluster) => cluster.name === name))
      throw new Violation("the autoscaler's count", { name }, `is set to ${replicas} pods by the bot`);
}

/** The fewest pods that make up the percentage, but never more than the stable workload has. */
export function requireShare(member: Member, percent: number, fresh: number) {
  const isEnough = (pods: number) => pods >= member.size || 100 * pods >= percent * (pods + member.size);
  if (!isEnough(fresh) || isEnough(fresh - 1))
    throw new Violation("a share of the pods", member, `has ${fresh} new beside ${member.size} for ${percent}%`);
}
