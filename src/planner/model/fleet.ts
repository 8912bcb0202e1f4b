// What the planner is told of the world.
import type { Amount } from "./amounts.js";
import type { Probe } from "./cluster-status.js";
import type { Guard } from "./guard.js";
import type { Labels } from "./labels.js";
import type { Change } from "./release.js";
import type { BotObject } from "./status.js";
import type { Sized } from "./targets.js";
import type { ObservedTraffic } from "./traffic.js";

/** The generations that the bot sets begin here, far above any real one. */
export const FIRST_BOT_GENERATION = 1_000_000_000;

/** The stable workload or the canary workload in one cluster, from its Work. */
export interface ObservedWorkload {
  /** The bot's or the template's, in the spec that the Work holds. */
  dispatchedGeneration: number;
  /** The Work's pod template is the desired one. */
  intact: boolean;
  /** The one that the member's status is about; 0 while its controller has not caught up. */
  observedGeneration: number;
  healthy: boolean;
  replicas: number;
  updated: number;
  available: number;
  /** Why the member rejected the spec. */
  error?: string;
}

export interface FleetCluster extends Sized {
  /** Of several workloads, only these have a `stable`, limits and overrides. */
  workloads?: Record<string, FleetCluster>;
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
  /** Karmada does not say which spec the status of the stable or the canary workload is about. */
  lacksGeneration?: boolean;
  /** The user's policy suspends dispatching to it. */
  suspended?: boolean;
  /** Karmada's application failover evicts the workload once it has been unhealthy for so long. */
  evictsAfter?: number;

  stable?: ObservedWorkload;
  traffic?: ObservedTraffic;
  /** A CronJob: it has no pods of its own to count. */
  podless?: boolean;
  /** Its status may count a pod as updated and available while the old container still runs. */
  updatesInPlace?: boolean;
  dependenciesArrived: boolean;
  probe?: Probe;
}

export interface Fleet {
  /** Of several workloads, in their order. Only these have objects, canaries and dependencies. */
  workloads?: Fleet[];
  /** With the fingerprint of the revision in Karmada. */
  guard?: { record: Guard; live: string };
  /** Missing when the workload was deleted. Under a guard, it stands for the approved revision. */
  template?: { fingerprint: string; generation: number; changes: Change[]; hasBotsFields?: boolean };
  /** The clusters that run the app, by name. */
  clusters: FleetCluster[];
  /** Those that Karmada is evicting the app from. `frozen`: the Work, no longer rewritten, holds a generation of the bot's. */
  evictions?: { name: string; unhealthy: boolean; frozen: boolean }[];
  /** By cluster, including those that the app has left. */
  canaries: Record<string, ObservedWorkload>;
  /** The sequence number that each of the bot's objects carries. */
  objects: Partial<Record<BotObject, number>>;
  /** Those of them that have been deleted, and wait for a finalizer. */
  terminating?: BotObject[];
  /** Objects that checks have made. The rollout does not close while there are any. */
  checkObjects?: number;
  canaryBinding?: { clusters: string[]; scheduled: boolean; terminating?: boolean };
  /** Somebody else's policy has claimed the canary workload. */
  claimedByOtherPolicy: boolean;
  /** The stable workload's own binding now keeps what the canary workload carried. */
  dependenciesHandedOver: boolean;
  /** Karmada's template has the release, and a ConfigMap that the release changes has yet to be written. */
  hasUnsavedConfigMaps?: boolean;
  /** The user's route and Service have been read. */
  knowsRoute?: boolean;
  /** Argo CD or Flux would revert a write to the template. */
  gitops: boolean;
  /** The template and `objects` were read directly, so that an absence is no lag of a watch. */
  confirmed: boolean;
  /** Why Karmada turned a write down for good. */
  rejection?: string;
}
