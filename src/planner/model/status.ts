// What the planner has seen of a rollout, and how far it has come.
import type { ClusterStatus, JobRun } from "./cluster-status.js";
import type { Reason } from "./reasons.js";
import type { Step } from "./spec.js";
import type { Target } from "./targets.js";
import type { Share } from "./traffic.js";

export type Phase =
  /** Steps are taken. */
  | "open"
  /** The template is being written. */
  | "committing"
  /** The outcome is fixed, and clusters are brought to it. */
  | "settling"
  /** Members have to observe the template's own generation again. */
  | "releasing"
  | "removing"
  | "closed";

export const BOT_OBJECTS = ["canary", "placement", "canaryOverride", "stableOverride"] as const;
export const ROUTE_OBJECTS = ["canaryService", "serviceOverride", "routeOverride"] as const;
export type BotObject = (typeof BOT_OBJECTS | typeof ROUTE_OBJECTS)[number];

export interface ObjectStatus {
  /** Rises with each change of content. The object carries it, so that a late worker cannot write an older one. */
  sequence: number;
  /** Of its content. Empty while it is not wanted. */
  hash: string;
  /** It was seen to exist: if it goes, someone else removed it. */
  exists?: boolean;
}

export type ClusterCondition =
  "idle" | "moving" | "healthy" | "held" | "unreachable" | "failed" | "skipped" | "undoing" | "evicting";

/** A cluster as the card shows it. */
export interface ClusterSummary {
  name: string;
  group?: string;
  target: Target;
  condition: ClusterCondition;
  size: number;
  /** An autoscaler owns the count of a workload here, so a wave's pods come on top. */
  autoscaled?: boolean;
  oldPods: number;
  newReady: number;
  newStarting: number;
  /** Of `oldPods`. */
  oldUnready?: number;
  /** Of a release that this one replaced. */
  replacedPods?: number;
  /** Behind a route: the share that requests are known to follow, and another that they are to. */
  share?: Share;
  nextShare?: Share;
  note?: Reason;
}

export interface Waiting extends Reason {
  kind: "pods" | "soak" | "schedule" | "click" | "approval" | "freeze" | "person" | "git" | "cleanup";
  until?: number;
  /** Clusters that hold the rollout up and may be skipped. */
  stuck?: string[];
  /** Names the approval asked for, so that one given for another cannot count. */
  gate?: string;
}

export type NextStep = Pick<Step, "to" | "clusters">;

export interface WorkloadStatus {
  objects: Partial<Record<BotObject, ObjectStatus>>;
  /** The latest writes to each object that are in the audit log already. */
  logged: Partial<Record<BotObject | "template" | "guard", string[]>>;
  /** Once the template carried the release. */
  templateGeneration?: number;
  /** Of one among several: its pods in the whole fleet, and in how many of its clusters it is updated. */
  totals?: Pick<ClusterSummary, "oldPods" | "newReady" | "newStarting"> & { clusters: number; updated: number };
}

export interface RolloutStatus extends WorkloadStatus {
  /** Of several workloads, each has its own, by name. */
  workloads?: Record<string, WorkloadStatus>;
  /** Those of them that a finalize has written already, until all are. */
  written?: string[];
  phase: Phase;
  /** Has the same keys as the spec's. */
  clusters: Record<string, ClusterStatus>;
  summary: ClusterSummary[];
  waiting?: Waiting;
  /** What a bare `promote` does. */
  next?: NextStep;
  approvedGroups: string[];
  /** Every attempt at a Job of `before`, for each of its releases. */
  jobs?: JobRun[];
  /** The gate that approvers were last called to. */
  requested?: string;
  /** The last failure, for the history. */
  cause?: Reason;
  closedAt?: number;
  /** After it was finalized: why pods fail, by cluster, and since when any have been missing. */
  degraded?: { causes: Record<string, Reason>; recoveringSince?: number };
  unreadySince?: Record<string, number>;
  /** Rebuilt from Karmada after Redis lost it. Nothing is written until someone resumes or aborts. */
  recovered?: boolean;
  /** The record went through `rollout-bot abort`. */
  abortedOffline?: boolean;
  /** Finalized in all but the template, which Git owns. */
  awaitsGit?: boolean;
  /** Under a guard: Karmada's template is a revision that the clusters are not to run. */
  templateDiffers?: boolean;
  lastGeneration: number;
  /** Counts decisions. A button counts only in the turn that it was drawn in. */
  turn: number;
  lastDecision: { text: string; by?: string; at: number };
  /** When a person last acted or a cluster last moved on. */
  activeAt: number;
  remindedAt?: number;
  /** When writes last went out, and since when the next have been waiting for other clusters. */
  writtenAt?: number;
  batchingSince?: number;
  /** When a cluster whose stable workload is overridden last left the app. */
  leftAt?: number;
  /** The refusal from Karmada that people were last told of. */
  rejection?: string;
}
