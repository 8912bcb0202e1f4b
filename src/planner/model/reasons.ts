// Why a rollout waits, pauses or fails. Records hold the code and its facts; the sentences are here alone.
import { STABLE, type Target } from "./targets.js";
import { count, duration, listOf, stepName } from "./words.js";

export interface Reason {
  code: keyof typeof MESSAGES;
  clusters?: string[];
  cause?: Reason;
  /** Of a check, a group, a Job or an app. */
  name?: string;
  /** A number of approvals, or a duration. */
  amount?: number;
  to?: Target;
  /** The words of a person, of Kubernetes or of a check. */
  text?: string;
}

type Facts = Required<Omit<Reason, "code" | "cause">> & { names: string; cause: string };

const MESSAGES = {
  Message: (f) => f.text,

  StartingStep: () => "Starting the next step.",
  Scheduled: () => "Scheduled: nothing starts.",
  SchedulerPicking: () => "Karmada's scheduler is picking.",
  PodsNotReady: (f) => `Waiting for ${f.names} to be healthy.`,
  OldVersionNotBack: (f) => `Waiting for the old version to be back in ${f.names}.`,
  Soaking: (f) => `Soaking ${f.names}.`,
  Rechecking: (f) => `Checking ${f.names} again.`,
  CheckFailing: (f) => `Nothing goes on until check ${f.name} passes again in ${f.names}.`,
  Frozen: (f) => `Frozen: ${f.text}`,
  ApprovalNeeded: (f) => `${count(f.amount, "approval")} needed ${f.cause}.`,
  MoreApprovalsNeeded: (f) => `${count(f.amount, "more approval")} needed ${f.cause}.`,
  ToEnterGroup: (f) => `for the release to enter group ${f.name}`,
  ToTakeStep: (f) => `to ${stepName(f).replace(/^./, (first) => first.toLowerCase())}`,
  ToReplace: (f) => `to replace the release with ${f.text}`,
  ToFinalize: () => "to finalize",
  Healthy: (f) => `Healthy${f.names && `; ${f.names} failed`}. Waiting for you.`,
  NoClusterRunsRelease: (f) => `No cluster runs the release${f.names && `; ${f.names} failed`}.`,
  NothingToFinalize: () => "No cluster has run the release, so there is nothing to finalize.",
  FinalizeBlocked: (f) => `Finalizing would bring the release back to ${f.names}, where it failed. Retry or skip.`,
  WaitingForGit: () => "Waiting for Git to carry the release.",
  WritingTemplate: () => "Writing the release to the workload in Karmada.",
  CleaningUp: () => "Removing the bot's objects.",

  ClustersHeld: (f) => `Held by ${f.names}: ${f.cause}.`,
  Unreachable: () => "unreachable",
  Failed: () => "failed",
  Stuck: () => "stuck",
  ChecksInconclusive: () => "inconclusive checks",
  DispatchSuspended: () =>
    "its PropagationPolicy suspends dispatching, so no change arrives. Take the cluster out of `spec.suspension` there",
  Unproven: () =>
    "Karmada reflects no generation with the status, so nothing proves that a change has arrived. Mend the interpreter that reflects it, or upgrade Karmada",

  ClusterFailed: (f) => `${f.names} failed: ${f.cause}.`,
  PodsFailing: (f) => f.text,
  RouteNotReady: (f) => f.text,
  OverrideConflict: (f) => f.text,
  CheckFailed: (f) => `check ${f.name} failed: ${f.text}`,
  CheckInconclusive: (f) => `check ${f.name} is inconclusive: ${f.text}`,
  CheckTimedOut: (f) => `check ${f.name} did not finish within ${duration(f.amount)}`,
  ProgressDeadlineExceeded: (f) => `not healthy within ${duration(f.amount)}${f.text && `: ${f.text}`}`,
  PartitionUnderFailover: () => "Karmada's application failover would evict a workload that a partition splits",
  FailoverImminent: (f) =>
    `no new pod is ready, and Karmada's application failover would evict the workload after ${duration(f.amount)}`,
  EvictedByFailover: () => "Karmada's application failover evicted the workload while it had the release",

  JobStarting: (f) => `Starting Job ${f.name} in ${f.names}${f.cause && `: ${f.cause}`}.`,
  JobRunning: (f) => `Waiting for Job ${f.name} to complete in ${f.names}${f.cause && `: ${f.cause}`}.`,
  JobFailed: (f) => `Job ${f.name} did not succeed in ${f.names}: ${f.cause}.`,
  JobTimedOut: (f) => `it did not finish within ${duration(f.amount)}, and was stopped${f.text && `: ${f.text}`}`,
  JobStopped: () => "an undo stopped it part way",
  JobLost: () => "it is gone from Karmada, so it is unknown how far it came",
  JobClusterLeft: () => "the cluster has left the app, so it is unknown how far it came",
  UpstreamRolledBack: (f) => `${f.name} has rolled back ${f.text}. Abort, or resume to ship it all the same.`,

  PausedOnRequest: (f) => f.text || "Paused on request.",
  AbortedInClusters: (f) => `The release was aborted in ${f.names}.`,
  ClusterLeftUnproven: (f) =>
    `${f.names} left the app before it had proven the release. Resume to go on without it, or abort.`,
  TemplateChanged: (f) =>
    `Someone else changed the pod template.${f.names && ` The bot's override hides that in ${listOf(f.clusters, 20)}.`} Abort to let their change through, or start again to replace the release.`,
  RouteChanged: (f) =>
    `Someone else changed ${f.name} or its Service. Their change is in force, with the canary's share on top where it still fits. Resume to go on, or abort.`,
  TemplateRestored: () => "The workload in Karmada is as it was again. Resume to go on.",
  TemplateChangedLate: () => "Someone else changed the pod template again before the rollout had ended.",
  Withdrawn: () => "The release was withdrawn: Karmada has the revision before it again.",
  WorkloadDeleted: () => "The workload was deleted.",
  ObjectsRemoved: (f) => `Someone removed ${f.text}. Resume to put the release back, or abort.`,
  WriteRefused: (f) => `Karmada refused a write: ${f.text}`,
  CardNotPosted: (f) => `${f.text}, so nothing was started.`,
  Recovered: (f) =>
    `Redis lost this rollout, and the bot found it again in Karmada. It is changing nothing. ${f.cause}`,
  ResumeOrAbort: () => "Resume to continue from where it stands, or abort to undo it.",
  ResumeToEnd: () => "Resume to finish its ending.",
} satisfies Record<string, (facts: Facts) => string>;

export function explain(reason: Reason | undefined): string {
  if (!reason) return "";
  const { code, clusters = [], cause, name = "", amount = 0, to = STABLE, text = "" } = reason;
  // A record on a policy may name any.
  if (!Object.hasOwn(MESSAGES, code)) return code;
  return MESSAGES[code]({ clusters, names: listOf(clusters), cause: explain(cause), name, amount, to, text });
}

export function message(text: string | undefined): Reason | undefined {
  return text === undefined ? undefined : { code: "Message", text };
}
