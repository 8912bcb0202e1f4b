// What is certain about the pods of one Deployment in one cluster, while orders and status are still on their way.
import { isDeepStrictEqual } from "node:util";
import { resolveLimits } from "./amounts.js";
import { type Deployed, FIRST_TOKEN, type FleetCluster } from "./fleet.js";
import type { ClusterState, Order, Rollout } from "./model.js";
import type { Pass } from "./pass.js";

export interface Side {
  order: Order;
  deployed?: Deployed;
  /** The member has exactly the ordered pods. */
  arrived: boolean;
  /** They are all available as well. */
  settled: boolean;
  /** At least this many are ready, and no order on its way takes them. */
  ready: number;
  /** There are never more than this, whichever order the member is acting on. */
  most: number;
}

export function limitsOf({ options }: Rollout, cluster: FleetCluster): { surge: number; unavailable: number } {
  return resolveLimits(options.surge ?? cluster.surge, options.unavailable ?? cluster.unavailable, cluster.size);
}

export function sideOf(order: Order, deployed: Deployed | undefined): Side {
  const arrived =
    !order.leaving &&
    deployed?.held === order.token &&
    deployed.echoed === order.token &&
    deployed.intact &&
    deployed.replicas === order.replicas &&
    deployed.updated >= order.replicas - (order.partition ?? 0);
  if (arrived)
    Object.assign(order, {
      floor: order.replicas,
      ceiling: order.replicas,
      rollingFrom: undefined,
      pinning: undefined,
      overridesChanged: undefined,
    });
  const { available = 0, replicas = 0, healthy = false } = deployed ?? {};
  return {
    order,
    deployed,
    arrived,
    settled: arrived && healthy && available === order.replicas,
    ready: Math.min(available, order.floor),
    most: Math.max(replicas, order.ceiling),
  };
}

/** Stands for a Deployment that has no order from the bot. It is stored only once it is revised. */
export function noOrder(cluster: FleetCluster, replicas: number, token = 0): Order {
  return {
    token,
    release: 0,
    replicas,
    pinned: false,
    overrides: cluster.overrides,
    sentAt: 0,
    floor: replicas,
    ceiling: replicas,
  };
}

export function isSent(order: Order): boolean {
  return order.sentAt > 0;
}

/** Once the release is the template, a copy on its way out holds up only the close. */
export function isRidOfCopy({ outcome }: Rollout, { copy }: ClusterState): boolean {
  return !copy || (copy.leaving === true && outcome?.kind === "finalized");
}

export function isRolling({ order }: Side): boolean {
  return order.rollingFrom !== undefined;
}

/** Tokens rise with the clock, so that none repeats in a later rollout either. */
export function resend({ rollout, now }: Pass, order: Order): void {
  if (rollout.lastToken < FIRST_TOKEN + now) rollout.lastToken = FIRST_TOKEN + now;
  // A token of this very millisecond may be out already.
  if (order.token >= rollout.lastToken) rollout.lastToken++;
  Object.assign(order, { token: rollout.lastToken, sentAt: now, unwritten: true });
}

/** A member's status is seldom more than an order or two behind. */
export function leaveRelease(order: Order): void {
  if (isSent(order))
    order.earlier = [...(order.earlier ?? []), { until: order.token, release: order.release }].slice(-3);
}

type Revision = Partial<Pick<Order, "release" | "replicas" | "pinned" | "limits" | "overrides" | "partition">>;

/** `room` is how far a roll may go above and below the replicas. Updates the side's bounds with its order. */
export function revise(pass: Pass, side: Side, revision: Revision, room = { surge: 0, unavailable: 0 }): void {
  const { order } = side;
  const revised = { ...order, ...revision };
  const changed = (key: keyof Revision): boolean => !isDeepStrictEqual(revised[key], order[key]);
  if (!(Object.keys(revision) as (keyof Revision)[]).some(changed)) return;

  // Cut in mid-roll, it may lose any of its ready pods.
  if (isRolling(side) && revised.replicas < order.replicas) order.floor = 0;
  if (revised.pinned && !order.pinned) order.pinning = true;
  if (side.most > 0 && (changed("release") || changed("overrides"))) {
    order.rollingFrom = changed("release") ? order.release : (order.rollingFrom ?? order.release);
  }
  if (changed("release")) leaveRelease(order);
  if (changed("overrides")) order.overridesChanged = true;
  Object.assign(order, revision);
  resend(pass, order);
  const { surge, unavailable } = isRolling(side) ? room : { surge: 0, unavailable: 0 };
  order.floor = Math.max(0, Math.min(order.floor, order.replicas - unavailable));
  order.ceiling = Math.max(side.most, order.replicas + surge);
  Object.assign(side, sideOf(order, side.deployed));
}

/** Takes the copy out of a cluster. Its pods count until its Work is gone. */
export function withdraw(side: Side): void {
  if (!isSent(side.order)) return;
  if (!side.order.leaving) side.order.unwritten = true;
  Object.assign(side.order, { leaving: true, replicas: 0, floor: 0, ceiling: side.most, rollingFrom: undefined });
  Object.assign(side, sideOf(side.order, side.deployed));
}
