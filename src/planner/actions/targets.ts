// Changes of what the clusters are to run. An action changes the record alone; the planner acts on it.
import { type Draft, tell } from "../context.js";
import { restartClock } from "../health/assess.js";
import type { Release } from "../model/release.js";
import { clustersIn, type Rollout, ROLLOUT_FORMAT } from "../model/rollout.js";
import type { Step } from "../model/spec.js";
import { STABLE, type Target } from "../model/targets.js";

export function newRollout(
  identity: Pick<Rollout, "id" | "app" | "channel" | "workload" | "workloads">,
  release: Release,
  now: number,
): Rollout {
  const times = { lastDecision: { text: "Opened.", by: release.by, at: now }, activeAt: now };
  const empty = { clusters: {}, summary: [], objects: {}, logged: {}, approvedGroups: [] };
  return {
    format: ROLLOUT_FORMAT,
    ...identity,
    createdAt: now,
    spec: { releases: [release], clusters: {}, queue: [], lastStep: 0, waveTargets: [], options: {} },
    status: {
      phase: "open",
      turn: 0,
      lastGeneration: 0,
      ...empty,
      ...times,
      workloads: byWorkload(identity, () => ({ objects: {}, logged: {} })),
    },
  };
}

function byWorkload<T>({ workloads }: Pick<Rollout, "workloads">, blank: () => T): Record<string, T> | undefined {
  return workloads && Object.fromEntries(workloads.map(({ name }) => [name, blank()]));
}

export type StepRequest = Omit<Step, "id" | "askedAt" | "approvals">;
/** The part of a step that says who asks. */
export type Signature = Pick<Step, "by" | "selfApproved" | "passes">;

/** Naming a cluster brings it back after a skip or a failure. */
export function enqueue({ rollout, now }: Draft, request: StepRequest): void {
  const approvals = request.selfApproved ? [{ by: request.by, at: now }] : [];
  rollout.spec.queue.push({ ...request, id: ++rollout.spec.lastStep, askedAt: now, approvals });
  if (request.kind === "finalize" || request.kind === "replace") return;
  for (const { spec, status } of clustersIn(rollout).filter(({ name }) => request.clusters.includes(name))) {
    spec.skipped = undefined;
    if (spec.target.kind === "stable") status.failure = undefined;
  }
}

export function setTarget({ rollout, now }: Draft, name: string, target: Target, step = 0): void {
  const { spec, status } = rollout;
  Object.assign((spec.clusters[name] ??= { target, step }), { target, step });
  status.clusters[name] ??= { since: now, workloads: byWorkload(rollout, () => ({ since: now })) };
  restartClock(status.clusters[name], now);
}

export function deactivate({ rollout }: Draft, name: string): void {
  delete rollout.spec.clusters[name];
  delete rollout.status.clusters[name];
}

export function undo(draft: Draft, names: string[]): void {
  for (const { name, spec, status } of clustersIn(draft.rollout)) {
    if (spec.target.kind === "stable" || !names.includes(name)) continue;
    setTarget(draft, name, STABLE);
    status.restarts = status.lostPod = undefined;
  }
}

/** Leaves the turn as it is, so that a second approver's button still counts. */
export function approve(draft: Draft, step: Step, text: string, by: string): void {
  const { status } = draft.rollout;
  const at = (step.askedAt = status.activeAt = draft.now);
  step.approvals = [...step.approvals.filter((approval) => approval.by !== by), { by, at, gate: status.waiting?.gate }];
  status.lastDecision = { text, by, at };
  tell(draft, "command", text, by);
}
