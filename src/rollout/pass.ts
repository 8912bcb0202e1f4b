import type { Fleet, FleetCluster } from "./fleet.js";
import type { ClusterState, Rollout, RolloutEvent } from "./model.js";
import type { Rules } from "./rules.js";

/** A record being changed, and what there is to say about it. */
export interface Draft {
  rollout: Rollout;
  now: number;
  events: RolloutEvent[];
}

/** One run of the planner. */
export interface Pass extends Draft {
  fleet: Fleet;
  rules: Rules;
  /** Clusters to look at directly, and whether to run their checks too. */
  inspect: Map<string, boolean>;
  confirm: boolean;
  /** Capacity depends on this pass's orders. */
  urgent?: boolean;
  wakeAt?: number;
}

/** A cluster that runs the app and that the rollout has touched. */
export interface Touched {
  cluster: FleetCluster;
  state: ClusterState;
}

export function touched({ rollout, fleet }: Pass): Touched[] {
  return fleet.clusters.flatMap((cluster) => {
    const state = rollout.clusters[cluster.name];
    return state?.stage ? [{ cluster, state }] : [];
  });
}

export function namesOf(clusters: Touched[]): string[] {
  return clusters.map(({ cluster }) => cluster.name);
}

export function tell({ events }: Draft, kind: RolloutEvent["kind"], text: string, by?: string): void {
  events.push(by ? { kind, text, by } : { kind, text });
}

/** Ends the turn, which makes every button drawn so far stale. */
export function decide(draft: Draft, kind: RolloutEvent["kind"], text: string, by?: string): void {
  const { rollout, now } = draft;
  rollout.turn++;
  rollout.lastDecision = { text, by, at: now };
  rollout.next = rollout.waiting = undefined;
  if (by) rollout.activeAt = now;
  tell(draft, kind, text, by);
}

/** True once the moment has come. Until then, books a wake-up for it. */
export function isDue(pass: Pass, moment: number): boolean {
  if (pass.now >= moment) return true;
  if (moment < (pass.wakeAt ?? Infinity)) pass.wakeAt = moment;
  return false;
}

/** True once the fleet was read directly. Until then, asks for that. */
export function isConfirmed(pass: Pass): boolean {
  pass.confirm ||= !pass.fleet.confirmed;
  return pass.fleet.confirmed;
}

export function requestInspection(pass: Pass, name: string, withChecks: boolean): void {
  pass.inspect.set(name, withChecks || pass.inspect.get(name) === true);
}
