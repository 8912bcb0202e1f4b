// The buttons that apply to a rollout now, named for what they will do.
import { failedJobs, jobWords, notReversed } from "../../planner/model/jobs.js";
import { explain } from "../../planner/model/reasons.js";
import { isRestart } from "../../planner/model/release.js";
import { currentRelease, isGuarded, type Rollout } from "../../planner/model/rollout.js";
import type { ClusterSummary, NextStep } from "../../planner/model/status.js";
import { isRouted } from "../../planner/model/targets.js";
import { shareWords } from "../../planner/model/traffic.js";
import { count, listOf, namesIn, sentences, stepName } from "../../planner/model/words.js";
import { shareAt } from "../../planner/traffic/goal.js";
import type { ButtonSpec } from "./kit.js";

/** A button's value has room for this many names. */
const MOST_SKIPPED = 20;
const ON_TOP = " Under an autoscaler the old pods stay, and at most as many new ones come on top.";

function isAllNew({ target, oldPods }: ClusterSummary): boolean {
  return (
    target.kind === "promoted" || (target.kind === "wave" && (target.routed ? target.percent === 100 : oldPods === 0))
  );
}

/** For a step that a route takes. */
function shifting({ to, clusters }: NextStep, summary: ClusterSummary[]): string | undefined {
  const divided = namesIn(summary.filter(({ name, share }) => share && clusters.includes(name)));
  if (!isRouted(to) && divided.length === 0) return undefined;
  const others = isRouted(to) ? [] : clusters.filter((name) => !divided.includes(name));
  return sentences(
    `Send ${shareWords(shareAt(to))} in ${listOf(isRouted(to) ? clusters : divided, 4)} to new pods. The old ones stay until finalize.`,
    others.length > 0 && `Replace every pod in ${listOf(others, 4)}.`,
  );
}

export function offersFor(rollout: Rollout): ButtonSpec[] {
  const { id } = rollout;
  const { outcome, paused } = rollout.spec;
  const { turn, phase, waiting, next, summary } = rollout.status;
  const offer = (
    action: string,
    label: string,
    confirm?: string,
    style?: ButtonSpec["style"],
    more = {},
  ): ButtonSpec[] => [{ action, label, confirm, style, value: { rollout: id, turn, ...more } }];
  const isRollback = rollout.spec.rollbackOf !== undefined;
  const rollBack =
    (phase === "committing" || outcome?.kind === "finalized") &&
    !isRollback &&
    !rollout.spec.rollbackAsked &&
    !isRestart(currentRelease(rollout))
      ? offer(
          "rollback",
          "Roll back",
          sentences("Return every cluster, all at once, to the release before this one?", notReversed(rollout)),
          "danger",
        )
      : [];
  if (phase === "closed") {
    const [failing] = Object.keys(rollout.status.degraded?.causes ?? {});
    return [...rollBack, ...(failing ? offer("logs", "Show logs", undefined, undefined, { clusters: [failing] }) : [])];
  }

  const stuck = waiting?.stuck?.slice(0, MOST_SKIPPED) ?? [];
  const skipping = `Go on without ${listOf(stuck)}. It is no longer watched, and gets the same version as the others when the rollout ends.`;
  const skip =
    stuck.length > 0 ? offer("skip", `Skip ${listOf(stuck, 2)}`, skipping, undefined, { clusters: stuck }) : [];
  if (phase !== "open")
    return [
      ...(rollout.status.recovered ? offer("resume", "Resume", "Finish ending this rollout.", "primary") : skip),
      ...rollBack,
    ];

  const failed = summary.filter(({ condition }) => condition === "failed");
  const ailing = summary.find(
    ({ note, condition, target }) =>
      note && target.kind !== "stable" && (condition === "failed" || condition === "moving"),
  );
  const active = summary.filter(({ target }) => target.kind !== "stable").map(({ name }) => name);
  const remaining = summary.filter((cluster) => !isAllNew(cluster)).map(({ name }) => name);
  const isReady = waiting?.kind === "click";
  const finalizing = `${remaining.length > 0 ? `Every pod in ${listOf(remaining, 5)} will be replaced with the new version, after the usual checks and approvals. Then the` : summary.some(({ share }) => share) ? "Every request goes to the new version already. The old pods go, the" : "Every cluster runs the new version already. The"} release is ${isGuarded(rollout) ? "approved" : "saved in Karmada"}, and the rollout ends.`;
  const promoting =
    next &&
    (shifting(next, summary) ??
      (next.to.kind === "wave"
        ? `Move ${next.to.percent}% of the pods in ${listOf(next.clusters, 8)} to the release.${next.to.percent < 100 && summary.some(({ autoscaled }) => autoscaled) ? ON_TOP : ""}`
        : next.to.kind === "canary"
          ? `Start ${count(next.to.replicas, "new pod")} in ${listOf(next.clusters, 8)}.`
          : `Replace every pod in ${listOf(next.clusters, 8)} with the release, in place.`));
  const nextLabel =
    next &&
    (next.clusters.length > 3
      ? stepName({ ...next, clusters: [count(next.clusters.length, "cluster")] })
      : stepName(next));
  const jobs = failedJobs(rollout);
  const retrying = sentences(
    failed.length > 0 && `Try the release again in ${listOf(namesIn(failed))}.`,
    jobs.length > 0 && `Run ${listOf(jobs.map(jobWords), 3)} again, from its start.`,
  );
  const logsIn = ailing?.name ?? jobs.find(({ state }) => state === "failed")?.cluster;
  // The dialog is cut at its end.
  const aborting = sentences(
    rollout.status.jobs?.some(({ state }) => state === "running") && "The running Job is stopped part way.",
    notReversed(rollout),
    active.length > 0 ? `Undo the release in ${listOf(active, 8)} and end the rollout.` : "End the rollout.",
  );
  const mayResume =
    paused && !paused.drift && jobs.length === 0 && failed.every(({ target }) => target.kind === "stable");

  return [
    ...(waiting?.kind === "approval"
      ? offer("approve", "Approve", explain(waiting), "primary", { gate: waiting.gate })
      : []),
    ...(isReady && !isRollback && nextLabel ? offer("promote", nextLabel, promoting, "primary") : []),
    ...(isReady && !isRollback ? offer("finalize", "Finalize", finalizing, next ? undefined : "primary") : []),
    ...(isRollback && (remaining.length > 0 || isReady) && !paused?.drift
      ? offer(
          "rollback",
          "Roll back the rest",
          `Return ${listOf(remaining, 8) || "the workload in Karmada"} to the earlier release now.`,
          "primary",
        )
      : []),
    ...(mayResume ? offer("resume", "Resume", "Go on from where the rollout stopped.", "primary") : []),
    ...(retrying && !paused?.drift ? offer("retry", "Retry", retrying) : []),
    ...skip,
    ...(logsIn ? offer("logs", "Show logs", undefined, undefined, { clusters: [logsIn] }) : []),
    ...(!paused && !isReady && rollout.spec.queue.length > 0
      ? offer("pause", "Pause", "Let no further cluster or step start until someone resumes.")
      : []),
    ...(isRollback
      ? offer("abort", "Cancel the rollback", "Bring back the release that this is escaping from.")
      : offer("abort", waiting?.kind === "schedule" && active.length === 0 ? "Call off" : "Abort", aborting, "danger")),
  ];
}
