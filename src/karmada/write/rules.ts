// Pieces of the rules of an OverridePolicy.
import type { OverrideRule, PlaintextOverrider } from "../../kube/types.js";
import { groupBy } from "../../planner/model/group-by.js";

export function set(path: string, value: unknown): PlaintextOverrider {
  return { path, operator: "add", value };
}

/** One rule for all clusters whose `key` is the same, which keeps a policy small in a large fleet. */
export function rulesBy<T>(
  desiredByCluster: [string, T][],
  key: (name: string, desired: T) => unknown,
  overriders: (name: string, desired: T) => OverrideRule["overriders"][],
): OverrideRule[] {
  const groups = groupBy(desiredByCluster, (entry) => JSON.stringify(key(...entry)));
  return [...groups.values()].flatMap((group) => {
    const targetCluster = { clusterNames: group.map(([name]) => name) };
    return group
      .slice(0, 1)
      .flatMap((first) => overriders(...first).map((each) => ({ targetCluster, overriders: each })));
  });
}
