// What people can ask of a rollout. These change the intent alone; the planner acts on it.
import { restartClock } from "./health.js";
import {
  type ClusterState,
  type Move,
  type Release,
  type Rollout,
  ROLLOUT_FORMAT,
  type Stage,
  type Workload,
} from "./model.js";
import { decide, type Draft, tell } from "./pass.js";
import { STABLE } from "./stages.js";
import { listOf } from "./words.js";

export function newRollout(
  identity: { id: string; app: string; channel: string; workload: Workload },
  release: Release,
  now: number,
): Rollout {
  return {
    format: ROLLOUT_FORMAT,
    ...identity,
    createdAt: now,
    releases: [release],
    options: {},
    steps: [],
    queue: [],
    clusters: {},
    approvedGroups: [],
    phase: "open",
    turn: 0,
    lastDecision: { text: "Opened.", by: release.by, at: now },
    activeAt: now,
    lastMove: 0,
    lastToken: 0,
    revisions: { copy: 0, placement: 0, copyOverride: 0, baseOverride: 0 },
    signatures: { copy: "", placement: "", copyOverride: "", baseOverride: "" },
    existing: [],
    logged: {},
    summary: [],
  };
}

export type MoveRequest = Omit<Move, "id" | "askedAt" | "approvals">;

/** Naming a cluster brings it back after a skip or a failure. */
export function enqueue({ rollout, now }: Draft, request: MoveRequest): void {
  const approvals = request.selfApproved ? [{ by: request.by, at: now }] : [];
  rollout.queue.push({ ...request, id: ++rollout.lastMove, askedAt: now, approvals });
  if (request.kind === "finalize" || request.kind === "replace") return;
  for (const state of request.clusters.flatMap((name) => rollout.clusters[name] ?? [])) {
    state.skipped = undefined;
    if (state.stage.kind === "stable") state.failure = undefined;
  }
}

export function setStage({ rollout, now }: Draft, name: string, stage: Stage, move = 0): void {
  const state = (rollout.clusters[name] ??= { stage, move, since: now });
  Object.assign(state, { stage, move });
  restartClock(state, now);
}

export function undo(draft: Draft, names: string[]): void {
  for (const name of names) {
    const state = draft.rollout.clusters[name];
    if (!state || state.stage.kind === "stable") continue;
    setStage(draft, name, STABLE);
    state.restarts = state.lostPod = undefined;
  }
}

export function abort(draft: Draft, text: string, { by, reason }: { by?: string; reason?: string }): void {
  const { rollout } = draft;
  undo(draft, Object.keys(rollout.clusters));
  Object.assign(rollout, {
    queue: [],
    phase: "settling",
    paused: undefined,
    recovered: undefined,
    awaitsGit: undefined,
    rollbackAsked: undefined,
  });
  rollout.outcome = { kind: "aborted", by, reason };
  decide(draft, by ? "command" : "alert", text, by);
}

/** Ends the rollout where that leaves nothing of it. Returns what it means for the other clusters. */
export function abortIn(draft: Draft, names: string[], text: string, by: string, reason?: string): string {
  const { rollout } = draft;
  const wasFinalizing = rollout.awaitsGit === true || rollout.queue.some(({ kind }) => kind === "finalize");
  undo(draft, names);
  for (const name of names) if (rollout.clusters[name]) rollout.clusters[name].failure = undefined;
  for (const move of rollout.queue) move.clusters = move.clusters.filter((name) => !names.includes(name));
  // A finalize would bring the release straight back.
  rollout.queue = rollout.queue.filter(
    (move) => move.kind === "replace" || (move.kind !== "finalize" && move.clusters.length > 0),
  );
  rollout.awaitsGit = undefined;
  rollout.reason = reason ?? rollout.reason;
  if (rollout.queue.length === 0 && Object.values(rollout.clusters).every(({ stage }) => stage.kind === "stable")) {
    abort(draft, text, { by, reason });
    return "";
  }
  // Without the cluster that was soaking, the next would start this second.
  const holds = rollout.queue.length > 0 || (wasFinalizing && Object.values(rollout.clusters).some(isUnderWay));
  if (holds)
    rollout.paused = {
      ...(rollout.paused ?? { reason: `The release was aborted in ${listOf(names)}.`, afterAbort: true }),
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

function isUnderWay({ stage, reachedAt }: ClusterState): boolean {
  return stage.kind !== "stable" && reachedAt === undefined;
}

/** The bot's own pause. It takes the place of no person's, which only `resume` lifts. */
export function hold({ rollout }: Draft, reason: string): void {
  if (!rollout.paused?.by) rollout.paused = { reason };
}

export function pause(draft: Draft, text: string, by: string, reason = "Paused on request."): void {
  draft.rollout.paused = { reason, by };
  decide(draft, "command", text, by);
}

export function lift({ rollout, now }: Draft): void {
  rollout.paused = rollout.recovered = undefined;
  for (const move of rollout.queue) move.askedAt = now;
  for (const state of Object.values(rollout.clusters)) if (state.healthyAt === undefined) state.since = now;
}

export function resume(draft: Draft, text: string, by: string): void {
  lift(draft);
  decide(draft, "command", text, by);
}

/** A failed cluster that kept its stage is watched afresh; one that was undone queues for its stage again. */
export function retry(draft: Draft, text: string, asker: Pick<MoveRequest, "by" | "selfApproved" | "passes">): void {
  const { rollout, now } = draft;
  const queued = rollout.queue.splice(0);
  for (const [name, state] of Object.entries(rollout.clusters)) {
    if (!state.failure || state.skipped !== undefined) continue;
    if (state.stage.kind === "stable")
      enqueue(draft, { ...asker, kind: "promote", to: state.failure.stage, clusters: [name] });
    else restartClock(state, now);
    state.failure = undefined;
    state.restarts &&= { count: state.restarts.count, forgiven: state.restarts.count };
  }
  rollout.queue.push(...queued);
  if (rollout.paused?.by) decide(draft, "command", text, asker.by);
  else resume(draft, text, asker.by);
}

export function skip(draft: Draft, names: string[], reason: string, text: string, by: string): void {
  const { rollout, now } = draft;
  for (const name of names) (rollout.clusters[name] ??= { stage: STABLE, move: 0, since: now }).skipped = reason;
  const states = Object.values(rollout.clusters);
  const pausedForThem =
    rollout.paused &&
    !rollout.paused.by &&
    !rollout.paused.drift &&
    names.some((name) => rollout.clusters[name]?.failure) &&
    states.every((state) => !state.failure || state.skipped !== undefined || state.stage.kind === "stable");
  if (pausedForThem) resume(draft, text, by);
  else decide(draft, "command", text, by);
}

/** Leaves the turn as it is, so that a second approver's button still counts. */
export function approve(draft: Draft, move: Move, text: string, by: string): void {
  const { rollout, now } = draft;
  move.approvals = [
    ...move.approvals.filter((approval) => approval.by !== by),
    { by, at: now, gate: rollout.waiting?.gate },
  ];
  move.askedAt = rollout.activeAt = now;
  rollout.lastDecision = { text, by, at: now };
  tell(draft, "command", text, by);
}
