import { decide, type Draft } from "../context.js";
import { explain, message, type Reason } from "../model/reasons.js";
import { clustersIn, isFinalizing } from "../model/rollout.js";
import type { RolloutSpec } from "../model/spec.js";
import { stopJobsIn } from "./jobs.js";
import { undo } from "./targets.js";

/** Fixes how the rollout ends. */
export function settle({ rollout: { spec, status } }: Draft, outcome: RolloutSpec["outcome"]): void {
  Object.assign(spec, { outcome, queue: [], path: undefined, paused: undefined });
  Object.assign(status, { phase: "settling", awaitsGit: undefined, recovered: undefined });
}

export function abort(draft: Draft, text: string, by?: string, reason?: Reason): void {
  undo(draft, Object.keys(draft.rollout.spec.clusters));
  settle(draft, { kind: "aborted", by, reason });
  draft.rollout.spec.rollbackAsked = undefined;
  decide(draft, by ? "command" : "alert", text, by);
}

/** The bot's own abort. */
export function abortFor(draft: Draft, reason: Reason, consequence = ""): void {
  abort(draft, `${explain(reason)} ${consequence}`.trim(), undefined, reason);
}

/** Ends the rollout where that leaves nothing of it. Returns what it means for the other clusters. */
export function abortIn(draft: Draft, names: string[], text: string, by: string, reason?: string): string {
  const { rollout } = draft;
  const { spec, status } = rollout;
  const wasFinalizing = status.awaitsGit === true || isFinalizing(rollout);
  undo(draft, names);
  stopJobsIn(draft, names);
  for (const name of names) delete status.clusters[name]?.failure;
  for (const step of spec.queue) step.clusters = step.clusters.filter((name) => !names.includes(name));
  // A finalize would bring the release straight back.
  spec.queue = spec.queue.filter(
    ({ kind, clusters }) => kind === "replace" || (kind !== "finalize" && clusters.length > 0),
  );
  // Steps that wait for a click would bring it back too.
  status.awaitsGit = spec.path = undefined;
  spec.reason = reason ?? spec.reason;
  const others = clustersIn(rollout).filter((cluster) => cluster.spec.target.kind !== "stable");
  if (spec.queue.length === 0 && others.length === 0) {
    abort(draft, text, by, message(reason));
    return "";
  }
  // Without the cluster that was soaking, the next would start this second.
  const holds = spec.queue.length > 0 || (wasFinalizing && others.some((each) => each.status.reachedAt === undefined));
  if (holds)
    spec.paused = {
      ...(spec.paused ?? { reason: { code: "AbortedInClusters", clusters: names }, afterAbort: true }),
      by,
    };
  const rest = [
    wasFinalizing && "The finalize is cancelled.",
    holds ? "The rest is paused until someone resumes." : wasFinalizing && "The rest holds until someone goes on.",
  ];
  const consequence = rest.filter(Boolean).join(" ");
  decide(draft, "command", consequence ? `${text} — ${consequence}` : text, by);
  return consequence;
}
