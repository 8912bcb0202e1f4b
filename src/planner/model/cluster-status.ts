// What the planner has seen of one cluster, and what it has worked out for the workloads there.
import type { Reason } from "./reasons.js";
import type { Limits } from "./spec.js";
import type { Target } from "./targets.js";
import type { Traffic } from "./traffic.js";

/** The stable or the canary workload, as the bot's override sets it in one cluster. */
export interface DesiredWorkload {
  /** The member reports it as observed once this has arrived. */
  generation: number;
  /** Counts from 1 in `releases`. 0 is the approved revision. */
  revision: number;
  replicas: number;
  /** The replicas are the bot's and not the scheduler's. */
  pinned: boolean;
  /** The member may still be following the scheduler's count, whatever that becomes. */
  pinning?: boolean;
  limits?: Limits;
  /** No change of its template replaces a pod. */
  paused?: boolean;
  /** Fingerprint of the user overrides that are replayed. */
  overrides: string;
  sentAt: number;
  /** When the scheduler last gave it more pods, which the bot does not send. */
  scaledAt?: number;
  /** The revision that pods are being replaced from, until none of them is left. */
  rollingFrom?: number;
  /** Pods are being replaced because the user overrides have changed. */
  overridesChanged?: boolean;
  /** The bounds on its pods until it has arrived. */
  minAvailable: number;
  maxReplicas: number;
  /** A canary: its pods come on top of the limits. */
  extra?: boolean;
  leaving?: boolean;
  /** This many pods stay on the revision before, where the workload splits by a partition. */
  partition?: number;
  /** The revisions before, each with its last generation, for a status that is still about one of those. */
  earlier?: { until: number; revision: number }[];
  /** The pods that were last seen, by the fingerprint of their template, the newest first. */
  pods?: Record<string, number>;
  unready?: number;
  /** No write has carried it yet. */
  unwritten?: boolean;
}

export interface BeforeJob {
  name: string;
  /** It runs in each cluster, and not in one for all. */
  inEach: boolean;
  /** Its own `activeDeadlineSeconds`, in milliseconds. */
  activeDeadline?: number;
}

export interface CheckResult {
  name: string;
  /** `pending`: the check is still running. `delayed`: it does not run before `until`. */
  verdict: "pass" | "fail" | "inconclusive" | "pending" | "delayed";
  until?: number;
  detail: string;
  value?: number;
}

/** How often one check has failed in a cluster, and when that was last counted. */
export interface CheckFailures {
  name: string;
  count: number;
  at: number;
  told?: boolean;
}

/** Of the release's container that has restarted most often. */
export interface Restarts {
  count: number;
  text: string;
  at?: number;
  /** How many pods are not ready after a crash. */
  down: number;
  /** Its pod is older than the release. */
  inPlace?: boolean;
  /** The latest restart is known to be a crash of the image that an update in place brought. */
  afterUpdate?: boolean;
}

/** A direct look at a member. `denied`: the cluster proxy is not open to the bot. */
export interface Probe {
  at: number;
  reach: "ok" | "unreachable" | "denied";
  /** Why a pod of the release is not ready. */
  problem?: { text: string; terminal: boolean };
  restarts?: Restarts;
  checks?: CheckResult[];
  jobs?: JobReport[];
}

/** One attempt at one Job of `before` for one release. It starts at most once. */
export interface JobRun extends BeforeJob {
  /** The release's place in `releases`, from 1, and its fingerprint. A queued replacement has the next place. */
  revision: number;
  fingerprint: string;
  cluster: string;
  attempt: number;
  /** `pending` starts no pod. `failed` has ended by itself; `stopped` is the bot's to delete. */
  state: "pending" | "running" | "succeeded" | "failed" | "stopped";
  /** The one Job that may start for it, and when that was decided. */
  uid?: string;
  startedAt?: number;
  probedAt?: number;
  /** What holds it up, or why it did not succeed. */
  reason?: Reason;
  terminalSince?: number;
  /** Another attempt may follow. */
  retried?: boolean;
}

/** What a probe has found of a run. */
export interface JobReport {
  id: string;
  /** `suspended`: it is placed, and ready to start. `lost`: it was started, and Karmada no longer has it. */
  phase: "creating" | "suspended" | "running" | "succeeded" | "failed" | "lost";
  uid?: string;
  problem?: Probe["problem"];
}

export interface ClusterStatus {
  /** Of several workloads, each has its own desired workloads and `brokenBefore` here, by name. */
  workloads?: Record<string, ClusterStatus>;
  stable?: DesiredWorkload;
  canary?: DesiredWorkload;
  traffic?: Traffic;
  /** When its deadline began to run. */
  since: number;
  /** Since when every wanted pod has been there. */
  reachedAt?: number;
  /** Since when a wave's new pods have all been ready, while old ones have yet to go. */
  newPodsReadyAt?: number;
  /** The checks' delays run from here. Unlike `reachedAt`, scaling does not move it. */
  firstReachedAt?: number;
  /** Since when the checks have held as well. */
  healthyAt?: number;
  /** Of the release's pods. Fewer is a loss, where more being wanted is only scaling. */
  readyWhenReached?: number;
  unreachableSince?: number;
  terminalSince?: number;
  /** Since when the member has had the new revision's spec, so that its newest pods are that revision's. */
  deliveredAt?: number;
  /** Since when the release has kept it below minAvailable. */
  shortSince?: number;
  /** Since when Karmada's application failover has been counting against it. */
  unhealthySince?: number;
  /** It has lost a pod of the release, and is probed before it counts as healthy again. */
  lostPod?: boolean;
  /** Stable pods that were not ready before the release came. It is not held to those. */
  brokenBefore?: number;
  /** `forgiven` are from before the release or a retry. `at` is the latest of the others. */
  restarts?: { count: number; forgiven: number; at?: number };
  probe?: Probe;
  checks?: {
    at: number;
    results: CheckResult[];
    trends: Record<string, number[]>;
    inconclusiveRuns: number;
    pendingSince?: number;
    failures?: CheckFailures[];
  };
  failure?: { reason: Reason; target: Target };
  /** People were told that it is stuck. */
  alerted?: boolean;
}
