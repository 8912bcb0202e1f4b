// The stored record of one rollout. Times are milliseconds since the epoch, durations milliseconds.
import type { Amount } from "./amounts.js";
import type { PodTemplate } from "./pod-template.js";

export const ROLLOUT_FORMAT = 1;

export interface Workload {
  context?: string;
  namespace: string;
  kind: string;
  name: string;
}

export interface Snapshot {
  template: PodTemplate;
  fingerprint: string;
}

/** One difference between two pod templates, as it may be shown. */
export interface Change {
  field: string;
  from?: string;
  to?: string;
}

export interface Dependency {
  kind: string;
  name: string;
}

export interface Release extends Snapshot {
  /** The workload's pod template that this release changes. */
  base: Snapshot;
  by: string;
  source: string;
  changes: Change[];
  /** What only the copy can bring along, because Karmada finds dependencies in templates and never in overrides. */
  carries: Dependency[];
  /** What a rollback would have to carry, because only the template before it names them. */
  drops?: Dependency[];
  /** As given with `--reason`. */
  reason?: string;
  /** Things to know that do not stop it, such as a canary that no Service reaches. */
  notes: string[];
}

export type Stage =
  | { kind: "stable" }
  | { kind: "canary"; replicas: number }
  /** With `across`, the percentage is of all pods in those clusters together. */
  | { kind: "shifted"; percent: number; across?: string[] }
  | { kind: "promoted" };

export interface Limits {
  surge?: Amount;
  unavailable?: Amount;
}

/** What the bot told the base or the copy in one cluster. */
export interface Order {
  /** Echoed by the member once this order has arrived. */
  token: number;
  /** Counts from 1 in `releases`. 0 is the workload's own template. */
  release: number;
  replicas: number;
  /** The replicas are the bot's and not the scheduler's. */
  pinned: boolean;
  /** The member may still be following the scheduler's count, whatever that becomes. */
  pinning?: boolean;
  limits?: Limits;
  /** Fingerprint of the user's own overrides that are replayed. */
  overrides: string;
  sentAt: number;
  /** The release that pods are being replaced from, until none of them is left. */
  rollingFrom?: number;
  /** Pods are being replaced because the user's overrides have changed. */
  overridesChanged?: boolean;
  /** Until the order has arrived, the pods may number anything from `floor` ready to `ceiling` in all. */
  floor: number;
  ceiling: number;
  /** A canary: its pods come on top of the limits. */
  extra?: boolean;
  leaving?: boolean;
  /** This many pods stay on the version before, where the workload splits by a partition. */
  partition?: number;
  /** The releases of the orders before, each with its last token, for a status that is still about one of those. */
  earlier?: { until: number; release: number }[];
  /** The pods that were last seen, by the fingerprint of their template, the newest first. */
  pods?: Record<string, number>;
  unready?: number;
  /** No write has carried it yet. */
  unwritten?: boolean;
}

/** `pending`: the check is still running. */
export type Verdict = "pass" | "fail" | "inconclusive" | "pending";

export interface CheckResult {
  name: string;
  verdict: Verdict;
  detail: string;
  value?: number;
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
}

/** A direct look at a member. `denied`: the cluster proxy is not open to the bot. */
export interface Inspection {
  at: number;
  reach: "ok" | "unreachable" | "denied";
  /** Why a pod of the release is not ready. */
  problem?: { text: string; hopeless: boolean };
  restarts?: Restarts;
  checks?: CheckResult[];
}

export interface ClusterState {
  stage: Stage;
  /** The move that brought it to this stage. */
  move: number;
  base?: Order;
  copy?: Order;
  /** When its deadline began to run. */
  since: number;
  /** Since when every wanted pod has been there. */
  reachedAt?: number;
  /** Since when the checks have held as well. */
  healthyAt?: number;
  /** Ready pods of the release when last reached: fewer is a loss, where more being wanted is only scaling. */
  held?: number;
  awaySince?: number;
  hopelessSince?: number;
  /** Since when the member has had the current release's spec, so that its newest pods are that release's. */
  deliveredAt?: number;
  /** Since when the release has kept it below its floor. */
  shortSince?: number;
  /** Since when Karmada's application failover has been counting against it. */
  unhealthySince?: number;
  /** It has lost a pod of the release, and is looked at before it counts as healthy again. */
  lostPod?: boolean;
  /** Stable pods that were not ready before the release came. It is not held to those. */
  brokenBefore?: number;
  /** `forgiven` are from before the release or a retry. `at` is the latest of the others. */
  restarts?: { count: number; forgiven: number; at?: number };
  inspection?: Inspection;
  checks?: {
    at: number;
    results: CheckResult[];
    trends: Record<string, number[]>;
    inconclusiveRuns: number;
    pendingSince?: number;
  };
  failure?: { reason: string; stage: Stage };
  skipped?: string;
  /** People were told that it is stuck. */
  alerted?: boolean;
}

export interface Approval {
  by: string;
  at: number;
  /** The gate that it answered. Asking for a move answers none. */
  gate?: string;
}

export type MoveKind = "canary" | "rolling" | "wave" | "promote" | "finalize" | "replace";

/** One step that somebody asked for: these clusters to this stage. */
export interface Move {
  id: number;
  kind: MoveKind;
  to: Stage;
  clusters: string[];
  /** Karmada's scheduler has yet to pick this many of `clusters`. */
  pick?: number;
  by: string;
  /** Only health seen after this moment lets it go on. */
  askedAt: number;
  /** The soak that `--wait` set. */
  wait?: number;
  /** Queued by `--wait`, so that it starts only after a soak. */
  unasked?: boolean;
  /** Already cut to the pace, or a rollback. */
  together?: boolean;
  /** The approval that asking implies, when the asker may approve. */
  selfApproved?: boolean;
  approvals: Approval[];
  /** An emergency passes the freezes, by id, that were in force when it was declared. */
  passes?: { freezes?: string[]; approvals: boolean };
  release?: Release;
}

export type Phase =
  /** Moves are taken. */
  | "open"
  /** The template is being written. */
  | "committing"
  /** The outcome is fixed, and clusters converge on it. */
  | "settling"
  /** The tokens are dropped; members have to echo the template's own generation. */
  | "releasing"
  | "removing"
  | "closed";

export type BotObject = "copy" | "placement" | "copyOverride" | "baseOverride";

export type Condition = "idle" | "moving" | "healthy" | "held" | "away" | "failed" | "skipped" | "undoing" | "evicting";

/** A cluster as the card shows it. */
export interface ClusterSummary {
  name: string;
  group?: string;
  stage: Stage;
  condition: Condition;
  size: number;
  oldPods: number;
  newReady: number;
  newStarting: number;
  /** Of `oldPods`. */
  oldUnready?: number;
  /** Of a release that this one replaced. */
  replacedPods?: number;
  note?: string;
}

export interface Waiting {
  kind: "pods" | "soak" | "click" | "approval" | "freeze" | "person" | "git" | "cleanup";
  text: string;
  until?: number;
  /** Clusters that hold the rollout up and may be skipped. */
  stuck?: string[];
  /** Names the approval asked for, so that one given for another cannot count. */
  gate?: string;
}

export interface Step {
  to: Stage;
  clusters: string[];
}

export interface RollbackRequest {
  by: string;
  reason?: string;
  /** Default: all. */
  clusters?: string[];
  wait?: number;
  /** What to return to, and the rollout that this takes back. Default: the template before the open rollout. */
  release?: Release;
  of?: string;
}

export interface Rollout {
  format: typeof ROLLOUT_FORMAT;
  id: string;
  app: string;
  channel: string;
  workload: Workload;
  createdAt: number;
  /** The last is the current one; the others were replaced. */
  releases: [Release, ...Release[]];
  /** The finalized rollout that this one takes back. */
  rollbackOf?: string;
  /** Someone has asked for this rollout to become a rollback. */
  rollbackAsked?: RollbackRequest;
  options: Limits & { deadline?: number };
  /** The steps of the latest wave command. */
  steps: Stage[];
  queue: Move[];
  clusters: Record<string, ClusterState>;
  approvedGroups: string[];
  phase: Phase;
  outcome?: { kind: "finalized" | "aborted"; by?: string; reason?: string };
  finalizedBy?: string;
  /** The last `--reason` given with `finalize` or `abort`, and the last failure, for the history. */
  reason?: string;
  cause?: string;
  closedAt?: number;
  /** `allowsReplacement`: the release was replaced during this pause, and takes over the pods of the one before. */
  paused?: { reason: string; by?: string; drift?: Change[]; allowsReplacement?: boolean; afterAbort?: boolean };
  /** After it was finalized: why pods fail, by cluster, and since when any have been missing. */
  degraded?: { causes: Record<string, string>; recoveringSince?: number };
  unreadySince?: Record<string, number>;
  /** Rebuilt from Karmada after Redis lost it. Nothing is written until someone resumes or aborts. */
  recovered?: boolean;
  /** The record went through `rollout-bot abort`. */
  abortedOffline?: boolean;
  /** Finalized in all but the template, which Git owns. */
  awaitsGit?: boolean;
  /** The template's generation once it carried the release. */
  generation?: number;
  /** Counts decisions. A button counts only in the turn that it was drawn in. */
  turn: number;
  lastDecision: { text: string; by?: string; at: number };
  /** When a person last acted or a cluster last moved on. */
  activeAt: number;
  remindedAt?: number;
  lastMove: number;
  lastToken: number;
  /** Each object carries the revision it was written for, so that a late worker cannot write an older one over it. */
  revisions: Record<BotObject, number>;
  signatures: Record<BotObject, string>;
  /** Objects that were seen to exist: if one of them goes, someone else removed it. */
  existing: BotObject[];
  /** The latest writes to each object that are in the audit log already. */
  logged: Partial<Record<BotObject | "template", string[]>>;
  /** When writes last went out, and since when the next have been waiting for other clusters. */
  writtenAt?: number;
  heldSince?: number;
  /** When a cluster with an order for its base last left the app. */
  leftAt?: number;
  summary: ClusterSummary[];
  waiting?: Waiting;
  /** The refusal from Karmada that people were last told of. */
  rejection?: string;
  /** The gate that approvers were last called to. */
  requested?: string;
  /** What a bare `promote` does. */
  next?: Step;
}

export interface RolloutEvent {
  kind: "command" | "refusal" | "decision" | "write" | "approval-request" | "alert" | "ending";
  text: string;
  by?: string;
}

/** Counts a replacement that is still queued. */
export function latestRelease(rollout: Rollout): Release {
  return rollout.queue.find(({ release }) => release)?.release ?? currentRelease(rollout);
}

export function currentRelease({ releases }: Rollout): Release {
  return releases.at(-1) ?? releases[0];
}
