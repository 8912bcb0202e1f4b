// What was asked of a rollout, by people or by the planner's own decisions. Times and durations are in milliseconds.
import type { Amount } from "./amounts.js";
import type { Reason } from "./reasons.js";
import type { Change, Release } from "./release.js";
import type { Target } from "./targets.js";
import type { Route } from "./traffic.js";

export interface Limits {
  surge?: Amount;
  unavailable?: Amount;
}

export interface ClusterSpec {
  target: Target;
  /** The step that gave it this target. */
  step: number;
  /** Why a person went on without it. */
  skipped?: string;
}

export interface Approval {
  by: string;
  at: number;
  /** The gate that it answered. Asking for a step answers none. */
  gate?: string;
}

/** These clusters to this target. */
export interface Step {
  id: number;
  kind: "canary" | "rolling" | "wave" | "promote" | "finalize" | "replace";
  to: Target;
  clusters: string[];
  /** Karmada's scheduler has yet to pick this many of `clusters`. */
  pick?: number;
  by: string;
  /** Only health seen after this moment lets it go on. */
  askedAt: number;
  /** The soak that `--wait` set. */
  wait?: number;
  /** Of a configured step: the soak of the step before, its own options, and when it is to start. */
  after?: number;
  options?: RolloutSpec["options"];
  notBefore?: number;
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

/** It has an `id` once it is queued. */
export type PathStep = Omit<Step, "id" | "askedAt" | "approvals"> & { id?: number };

export interface RollbackRequest {
  by: string;
  reason?: string;
  /** Default: all. */
  clusters?: string[];
  wait?: number;
  /** What to return to, and the rollout that this takes back. Default: the open rollout's approved revision. */
  release?: Release;
  of?: string;
}

export interface RolloutSpec {
  /** The last is the new revision; the others were replaced. */
  releases: [Release, ...Release[]];
  /** The active clusters. Any other stays on the approved revision. */
  clusters: Record<string, ClusterSpec>;
  queue: Step[];
  lastStep: number;
  /** The app's configured steps, until a person takes over. */
  path?: PathStep[];
  route?: Route;
  /** The percentages of the latest wave command. */
  waveTargets: Target[];
  options: Limits & { deadline?: number };
  /** `allowsReplacement`: the release was replaced during this pause, and takes over the pods of the one before. */
  paused?: { reason: Reason; by?: string; drift?: Change[]; allowsReplacement?: boolean; afterAbort?: boolean };
  outcome?: { kind: "finalized" | "aborted"; by?: string; reason?: Reason };
  finalizedBy?: string;
  /** The last `--reason` given with `finalize` or `abort`. */
  reason?: string;
  /** The finalized rollout that this one takes back. */
  rollbackOf?: string;
  /** Someone has asked for this rollout to become a rollback. */
  rollbackAsked?: RollbackRequest;
}
