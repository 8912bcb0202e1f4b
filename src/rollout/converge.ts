// Turns a cluster's stage into orders for its base and its copy.
import { resolveAmount, resolveLimits } from "./amounts.js";
import { runCanary } from "./canary.js";
import type { FleetCluster } from "./fleet.js";
import { currentRelease } from "./model.js";
import { isRidOfCopy, isRolling, isSent, limitsOf, noOrder, revise, type Side, sideOf, withdraw } from "./orders.js";
import { movePartition } from "./partition.js";
import type { Pass, Touched } from "./pass.js";
import { rollInPlace } from "./rolling.js";
import { brokenIn, countPods, echoedRelease } from "./running.js";
import { isAllNew, newPods } from "./stages.js";
import { shift, type Split } from "./wave.js";

export interface Progress {
  /** Every pod that the stage calls for is there and available, and no other. */
  reached: boolean;
  /** Pods of the release that the stage calls for, and that are available. */
  wanted: number;
  ready: number;
  /** The member has the current release's spec wherever the bot has ordered a release. */
  delivered: boolean;
  /** Fewer pods are ready than the limits allow, and than before the release came. */
  short: boolean;
}

export function converge(pass: Pass, { cluster, state }: Touched): Progress {
  const { rollout, fleet } = pass;
  const release = rollout.releases.length;
  const base = baseOf(pass, { cluster, state });
  const copy = sideOf(state.copy ?? noOrder(cluster, 0), fleet.copies[cluster.name]);
  const room = limitsOf(rollout, cluster);
  for (const side of [base, copy]) if (isSent(side.order)) revise(pass, side, { overrides: cluster.overrides }, room);

  // Whatever is down before the first order cannot be the release's doing.
  if (!state.base && !state.copy) state.brokenBefore = brokenIn(cluster);
  for (const { order, deployed } of [base, copy]) {
    if (!deployed) continue;
    order.pods = countPods(rollout, isSent(order) ? order : undefined, deployed, fleet.template);
    order.unready = deployed.replicas - deployed.available || undefined;
  }
  const available = (base.deployed?.available ?? 0) + (copy.deployed?.available ?? 0);
  const hasNewBase = base.order.release > 0 || base.order.pinned;
  const short = hasNewBase && available < cluster.size - room.unavailable - (state.brokenBefore ?? 0);
  const ofRelease = [base, copy].filter(({ order }) => order.release > 0 && !order.leaving);
  const delivered =
    state.stage.kind !== "stable" &&
    ofRelease.length > 0 &&
    ofRelease.every(({ order, deployed }) => deployed && echoedRelease(rollout, order, deployed) === release);

  if (cluster.partitioned) return { ...convergePartition(pass, { cluster, state }, base), delivered, short };

  const forward = state.stage.kind !== "stable";
  const carries = needsCarrier(pass, forward, base);
  if (carries && forward && !rollout.outcome && !isSent(copy.order)) runCanary(pass, copy, release, 0);
  // A copy on its way out takes the dependencies with it.
  const lacksDependencies = carries && (!cluster.dependenciesArrived || copy.order.leaving === true);
  const isBlocked = lacksDependencies || cluster.suspended === true;
  const holds = forward && (rollout.paused !== undefined || isBlocked);
  const replaces = holds && !isBlocked && rollout.paused?.allowsReplacement === true;
  const goal = goalOf(pass, { cluster, state }, base, copy);
  const canary = canaryPods({ cluster, state }, base, copy, goal);
  const now = holds ? withoutProgress(goal, base, copy, replaces) : goal;

  if (state.skipped !== undefined && rollout.outcome) {
    // Nothing will be heard from it, so it gets its last orders at once.
    if (isSent(base.order) || forward) rollInPlace(pass, cluster, base, goal.baseRelease);
    withdraw(copy);
  } else if (now.copyPods > 0 || (!copy.order.extra && copy.most > 0)) {
    shift(pass, cluster, base, copy, now);
    if (copy.order.replicas === 0 && goal.copyPods === 0 && !carries) withdraw(copy);
  } else {
    rollInPlace(pass, cluster, base, now.baseRelease);
    if (canary === 0 && goal.copyPods === 0 && !carries) withdraw(copy);
    else if (!holds && !copy.order.leaving && (canary > 0 || isSent(copy.order)))
      runCanary(pass, copy, release, canary);
    else if (replaces && !copy.order.leaving && isSent(copy.order)) runCanary(pass, copy, release, copy.order.replicas);
  }
  state.base = isSent(base.order) ? base.order : undefined;
  state.copy = isSent(copy.order) ? copy.order : undefined;

  const copyPods = goal.copyPods + canary;
  const baseIsOurs = state.base !== undefined || goal.baseRelease > 0 || goal.copyPods > 0;
  // A fix is not held up by stable pods that were broken before it came.
  const broken = state.stage.kind === "shifted" && goal.baseRelease === 0 ? (state.brokenBefore ?? 0) : 0;
  const baseDone =
    (base.settled || (broken > 0 && base.arrived && base.ready >= base.order.replicas - broken)) &&
    base.order.release === goal.baseRelease &&
    base.order.replicas === cluster.size - goal.copyPods;
  const copyDone =
    copyPods > 0
      ? copy.settled &&
        copy.order.release === release &&
        copy.order.replicas === copyPods &&
        canary > 0 === Boolean(copy.order.extra)
      : isRidOfCopy(rollout, state) || (carries && copy.most === 0);
  return {
    reached: (baseDone || !baseIsOurs) && copyDone && !(copyPods > 0 && fleet.captured),
    wanted: newPods(state.stage, cluster, fleet.clusters),
    ready: (copy.deployed?.available ?? 0) + (base.order.release > 0 ? (base.deployed?.available ?? 0) : 0),
    delivered,
    short,
  };
}

function convergePartition(pass: Pass, member: Touched, base: Side): Omit<Progress, "delivered" | "short"> {
  const { cluster, state } = member;
  const wanted = Math.min(cluster.size, newPods(state.stage, cluster, pass.fleet.clusters));
  const isThere = movePartition(pass, member, base, wanted);
  const { release, partition = 0 } = base.order;
  state.base = isSent(base.order) ? base.order : undefined;
  return {
    reached: isThere || (!state.base && wanted === 0),
    wanted,
    ready: release > 0 ? Math.max(0, (base.deployed?.available ?? 0) - partition) : 0,
  };
}

function baseOf({ rollout }: Pass, { cluster, state }: Touched): Side {
  const order = state.base ?? untouchedOrder(cluster);
  if (!order.pinned && order.replicas !== cluster.size) {
    // The scheduler's count reaches the member without any order.
    const { surge, unavailable } =
      order.rollingFrom === undefined ? { surge: 0, unavailable: 0 } : limitsOf(rollout, cluster);
    // Cut in mid-roll, it may lose any of its ready pods.
    if (order.rollingFrom !== undefined && cluster.size < order.replicas) order.floor = 0;
    order.replicas = cluster.size;
    order.floor = Math.max(0, Math.min(order.floor, cluster.size - unavailable));
    order.ceiling = Math.max(order.ceiling, cluster.size + surge);
  }
  if (order.pinning) order.ceiling = Math.max(order.ceiling, cluster.size);
  const { base, partitioned } = cluster;
  if (base && base.updated < base.replicas && order.rollingFrom === undefined && !partitioned) {
    // Somebody else's update is rolling, and may take pods at any moment.
    const { surge = cluster.surge, unavailable = cluster.unavailable } = order.limits ?? {};
    const kept = order.replicas - resolveLimits(surge, unavailable, order.replicas).unavailable;
    order.floor = Math.max(0, Math.min(order.floor, kept));
  }
  return sideOf(order, base);
}

function untouchedOrder(cluster: FleetCluster): Side["order"] {
  const order = noOrder(cluster, cluster.size, cluster.base?.held);
  // An update of somebody else's may still be rolling, and it has the surge to itself.
  const { base, size, surge } = cluster;
  if (!base || base.echoed !== base.held || base.updated < base.replicas) order.ceiling += resolveAmount(surge, size);
  return order;
}

function goalOf({ rollout, fleet }: Pass, { cluster, state: { stage } }: Touched, base: Side, copy: Side): Split {
  const release = rollout.releases.length;
  if (isAllNew(stage, cluster, fleet.clusters)) {
    // The copy keeps its pods while the base rolls the rest in place: fewer pod starts than emptying the base.
    const handsBack = stage.kind === "promoted" && base.order.release === release && !isRolling(base);
    const copyPods = handsBack || copy.order.extra ? 0 : Math.min(copy.order.replicas, cluster.size);
    return { baseRelease: release, copyRelease: copyPods > 0 ? release : drainingRelease(copy), copyPods };
  }
  const copyPods = stage.kind === "shifted" ? newPods(stage, cluster, fleet.clusters) : 0;
  return { baseRelease: 0, copyRelease: copyPods > 0 ? release : drainingRelease(copy), copyPods };
}

/** A copy stuck in mid-roll holds the surge that the base needs to take over. The stable version gets it moving. */
function drainingRelease(copy: Side): number {
  return isRolling(copy) ? 0 : copy.order.release;
}

/** A canary stays until the base that takes its place is ready. */
function canaryPods({ state: { stage } }: Touched, base: Side, copy: Side, goal: Split): number {
  if (stage.kind === "canary") return stage.replicas;
  const baseTakesOver = goal.baseRelease > 0 && !(base.settled && base.order.release === goal.baseRelease);
  return baseTakesOver && copy.order.extra ? copy.order.replicas : 0;
}

/** With `replaces`, the pods that an earlier release has go to the current one, and no others. */
function withoutProgress(goal: Split, base: Side, copy: Side, replaces: boolean): Split {
  const copyPods = copy.order.extra ? 0 : Math.min(goal.copyPods, copy.order.replicas);
  const baseRelease =
    goal.baseRelease === 0 || (replaces && base.order.release > 0) ? goal.baseRelease : base.order.release;
  return { baseRelease, copyRelease: replaces && copyPods > 0 ? goal.copyRelease : copy.order.release, copyPods };
}

/** The copy is what keeps new dependencies in a cluster, until the template names them or no pod does. */
function needsCarrier({ rollout, fleet }: Pass, forward: boolean, base: Side): boolean {
  if (currentRelease(rollout).carries.length === 0) return false;
  if (rollout.outcome?.kind === "finalized") return !fleet.dependenciesHandedOver;
  return forward || base.order.release > 0 || isRolling(base);
}
