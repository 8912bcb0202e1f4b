// What the planner is told of the world.
import type { Amount } from "./amounts.js";
import type { Probe } from "./cluster-status.js";
import type { Labels } from "./labels.js";
import type { Change } from "./release.js";
import type { BotObject } from "./status.js";

/** A token is never a real generation. */
export const FIRST_BOT_GENERATION = 1_000_000_000;

/** The base or the copy in one cluster, from its Work. */
export interface ObservedWorkload {
  /** The token, or the template's generation, in the spec that the Work holds. */
  dispatchedGeneration: number;
  /** The Work's pod template is the one that was ordered. */
  intact: boolean;
  /** The token or generation that the member's status is about; 0 while its controller has not caught up. */
  observedGeneration: number;
  healthy: boolean;
  replicas: number;
  updated: number;
  available: number;
  /** Why the member rejected the spec. */
  error?: string;
}

export interface FleetCluster {
  name: string;
  labels: Labels;
  ready: boolean;
  /** The scheduled count, or the live one where the member's autoscaler owns it. */
  size: number;
  surge: Amount;
  unavailable: Amount;
  /** Fingerprint of the user's own overrides of the pod template. */
  overrides: string;
  /** Why the release cannot run here as it is. */
  conflict?: string;
  /** The user's policy suspends dispatching to it. */
  suspended?: boolean;
  /** Karmada's application failover evicts the workload once it has been unhealthy for so long. */
  evictsAfter?: number;
  /** The workload splits by a partition, and has no copy. */
  partitioned?: boolean;
  stable?: ObservedWorkload;
  dependenciesArrived: boolean;
  probe?: Probe;
}

export interface Fleet {
  /** Missing when the workload was deleted. */
  template?: { fingerprint: string; generation: number; changes: Change[]; hasBotsFields?: boolean };
  /** The clusters that run the app, by name. */
  clusters: FleetCluster[];
  /** Those that Karmada is evicting the app from. `frozen`: the Work, no longer rewritten, holds an order of the bot's. */
  evictions?: { name: string; unhealthy: boolean; frozen: boolean }[];
  /** By cluster, including those that the app has left. */
  canaries: Record<string, ObservedWorkload>;
  /** The revision that each of the bot's objects was written for. */
  objects: Partial<Record<BotObject, number>>;
  /** Objects that checks have made. The rollout does not close while there are any. */
  checkObjects?: number;
  canaryBinding?: { clusters: string[]; scheduled: boolean };
  /** Somebody else's policy has claimed the copy. */
  claimedByOtherPolicy: boolean;
  /** The base's own binding now keeps what the copy carried. */
  dependenciesHandedOver: boolean;
  /** Argo CD or Flux would revert a write to the template. */
  gitops: boolean;
  /** The template and `objects` were read directly, so that an absence is no lag of a watch. */
  confirmed: boolean;
  /** Why Karmada turned a write down for good. */
  rejection?: string;
}
