// A workload that splits by a partition has no copy: the release takes the place of its pods above that ordinal.
import type { Order } from "./model.js";
import { limitsOf, revise, type Side } from "./orders.js";
import type { Pass, Touched } from "./pass.js";

/** What leaves `newPods` of `size` on the release. */
export function partitionFor(release: number, size: number, newPods: number): Pick<Order, "release" | "partition"> {
  return { release: newPods > 0 ? release : 0, partition: newPods > 0 && newPods < size ? size - newPods : undefined };
}

/** True once the member runs that many new pods, and all of its pods are available. */
export function movePartition(pass: Pass, { cluster }: Touched, base: Side, newPods: number): boolean {
  const { rollout } = pass;
  const goal = partitionFor(rollout.releases.length, cluster.size, newPods);
  const replaces =
    rollout.paused?.allowsReplacement && base.order.release > 0 && goal.partition === base.order.partition;
  if (!rollout.paused || replaces || goal.release === 0) revise(pass, base, goal, limitsOf(rollout, cluster));
  return base.settled && base.order.release === goal.release && base.order.partition === goal.partition;
}
