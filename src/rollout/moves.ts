// Works through the queue of moves, letting clusters in as the pace and the gates allow.
import type { FleetCluster } from "./fleet.js";
import {
  approvalGate,
  freezeGate,
  freshnessGate,
  hasSucceeded,
  podsGate,
  successGate,
  troubleGate,
  witnesses,
} from "./gates.js";
import { restartClock, SUSPENDED } from "./health.js";
import { setStage } from "./intents.js";
import type { Move, Waiting } from "./model.js";
import { batchesOf, inGroupOrder } from "./pace.js";
import { type Pass, tell, touched, type Touched } from "./pass.js";
import { isAllNew, isBehind, newPods, stageOf } from "./stages.js";
import { changeWords, listOf, stepName } from "./words.js";

const MOVING: Waiting = { kind: "pods", text: "Starting the next step." };

/** Returns what the first move is waiting for, or nothing when the queue is empty. */
export function advance(pass: Pass): Waiting | undefined {
  const { queue } = pass.rollout;
  for (let move = queue[0]; move; move = queue[0]) {
    const waiting = move.kind === "replace" ? replace(pass, move) : takeStep(pass, move);
    if (waiting) return waiting;
    queue.shift();
  }
  return undefined;
}

function takeStep(pass: Pass, move: Move): Waiting | undefined {
  const { fleet, rules } = pass;
  if (move.pick !== undefined && !takePick(pass, move))
    return { kind: "pods", text: "Karmada's scheduler is picking." };
  // A cluster that joins in the meantime gets its turn before the template would bring it the release unwatched.
  if (move.kind === "finalize") move.clusters = fleet.clusters.map(({ name }) => name);
  const named = new Set(move.clusters);
  // The cluster that goes first has to be one that runs the release.
  const sitsOut = (cluster: FleetCluster): number =>
    Number(
      pass.rollout.clusters[cluster.name]?.skipped !== undefined || newPods(move.to, cluster, fleet.clusters) === 0,
    );
  const clusters = inGroupOrder(
    rules,
    fleet.clusters.filter(({ name }) => named.has(name)),
  ).toSorted((a, b) => sitsOut(a) - sitsOut(b));
  const pending = clusters.filter((cluster) => isPending(pass, move, cluster));
  const active = witnesses(pass);

  const trouble = troubleGate(active);
  if (trouble) return trouble;
  if (pending.length > 0) return admit(pass, move, clusters, pending, active);
  return move.kind === "finalize" ? finalize(pass, move, active) : podsGate(active);
}

function isPending({ rollout, fleet }: Pass, move: Move, cluster: FleetCluster): boolean {
  const state = rollout.clusters[cluster.name];
  const stage = stageOf(rollout, cluster.name);
  if (state?.skipped !== undefined || state?.failure) return false;
  return move.kind === "finalize" ? !isAllNew(stage, cluster, fleet.clusters) : isBehind(stage, move.to);
}

function takePick(pass: Pass, move: Move): boolean {
  const { copyBinding, captured, objects } = pass.fleet;
  const picked = copyBinding?.clusters.filter((name) => move.clusters.includes(name)) ?? [];
  if (!copyBinding?.scheduled || captured || objects.placement !== pass.rollout.revisions.placement) return false;
  if (picked.length !== move.pick) return false;
  // Steps that --wait queued behind it stay within what was picked.
  for (const other of pass.rollout.queue) {
    if (other.pick !== undefined && other.askedAt === move.askedAt)
      Object.assign(other, { clusters: picked, pick: undefined });
  }
  tell(pass, "decision", `Karmada's scheduler picked ${listOf(picked)}.`);
  return true;
}

function obstacleIn({ conflict, ready, suspended }: FleetCluster): string | undefined {
  return conflict ?? (suspended ? SUSPENDED : ready ? undefined : "unreachable");
}

function admit(pass: Pass, move: Move, clusters: FleetCluster[], pending: FleetCluster[], active: Touched[]): Waiting {
  const batches = move.together
    ? [{ clusters, concurrency: clusters.length }]
    : batchesOf(pass.rules, move.kind, clusters);
  const waitingTheirTurn = new Set(pending);
  const batch = batches.find((candidate) => candidate.clusters.some((cluster) => waitingTheirTurn.has(cluster)));
  if (!batch) return MOVING;

  // Only a cluster of this batch and this move may still be on its way, and it takes a slot until it has soaked.
  const inBatch = new Set(batch.clusters);
  const unfinished = active.filter((member) => !hasSucceeded(pass, move, member));
  // One that was healthy and no longer says so is not on its way: it may be dead.
  const mayOverlap = ({ cluster, state }: Touched): boolean =>
    state.move === move.id &&
    inBatch.has(cluster) &&
    state.hopelessSince === undefined &&
    (state.healthyAt === undefined || state.reachedAt !== undefined);
  const slots = unfinished.every(mayOverlap) ? batch.concurrency - unfinished.length : 0;
  if (slots <= 0) return successGate(pass, move, unfinished) ?? MOVING;

  const due = batch.clusters.filter((cluster) => waitingTheirTurn.has(cluster)).slice(0, slots);
  const stuck = due.filter((cluster) => obstacleIn(cluster));
  const next = due.filter((cluster) => !stuck.includes(cluster));
  // One dead cluster must not keep the others on a bad release.
  if (stuck.length > 0 && (next.length === 0 || !pass.rollout.rollbackOf)) {
    const [cause] = stuck.map(obstacleIn);
    const names = stuck.map(({ name }) => name);
    return { kind: "person", text: `Held by ${listOf(names)}: ${cause}.`, stuck: names };
  }
  const frozen = freezeGate(pass, move);
  if (frozen) return frozen;
  const what =
    move.kind === "finalize"
      ? "finalize"
      : lowerFirst(stepName({ to: move.to, clusters: pending.map(({ name }) => name) }));
  const approvals = next.map((cluster) => approvalGate(pass, move, what, cluster));
  const allowed = next.filter((_, index) => !approvals[index]);
  if (allowed.length === 0) return approvals[0] ?? MOVING;
  const succeeded = active.filter((member) => !unfinished.includes(member));
  const stale = freshnessGate(pass, move, succeeded);
  if (stale) return stale;

  for (const cluster of allowed) enter(pass, move, cluster);
  pass.rollout.activeAt = pass.now;
  const because =
    succeeded.length > 0 ? `: ${listOf(succeeded.map(({ cluster }) => cluster.name))} checked and healthy` : "";
  tell(pass, "decision", `${stepName({ to: move.to, clusters: allowed.map(({ name }) => name) })}${because}.`);
  return MOVING;
}

function enter(pass: Pass, move: Move, cluster: FleetCluster): void {
  const state = pass.rollout.clusters[cluster.name];
  const pods = (stage: Move["to"]): number => newPods(stage, cluster, pass.fleet.clusters);
  // A step that changes no pod here has nothing new to soak.
  if (state?.stage.kind === "shifted" && move.to.kind === "shifted" && pods(state.stage) === pods(move.to))
    state.stage = move.to;
  else setStage(pass, cluster.name, move.to, move.id);
}

function approvalsFor(pass: Pass, move: Move, what: string, clusters: FleetCluster[]): Waiting | undefined {
  for (const cluster of clusters) {
    const waiting = approvalGate(pass, move, what, cluster);
    if (waiting) return waiting;
  }
  return undefined;
}

function finalize(pass: Pass, move: Move, active: Touched[]): Waiting | undefined {
  const { rollout, fleet } = pass;
  const stuck = touched(pass).flatMap(({ cluster, state }) =>
    state.failure && state.skipped === undefined ? cluster.name : [],
  );
  if (stuck.length > 0) {
    return {
      kind: "person",
      text: `Finalizing would bring the release back to ${listOf(stuck)}, where it failed. Retry or skip.`,
      stuck,
    };
  }
  if (active.length === 0)
    return { kind: "person", text: "No cluster has run the release, so there is nothing to finalize." };
  // Skipped clusters get the release from the template too, so their approvals count here.
  const waiting =
    successGate(pass, move, active) ??
    freezeGate(pass, move) ??
    approvalsFor(pass, move, "finalize", fleet.clusters) ??
    freshnessGate(pass, move, active);
  if (waiting) return waiting;

  rollout.finalizedBy = move.by;
  if (fleet.gitops) {
    rollout.awaitsGit = true;
    tell(
      pass,
      "alert",
      "Every cluster runs the release. Git owns the workload in Karmada: commit the change on the card, and the rollout completes by itself.",
    );
  } else {
    rollout.phase = "committing";
    tell(pass, "decision", "Every cluster runs the release and is healthy. Writing it to the workload in Karmada.");
  }
  return undefined;
}

/** A hotfix does not wait for the health of what it replaces, but it passes every other gate. */
function replace(pass: Pass, move: Move): Waiting | undefined {
  const { rollout, now } = pass;
  const active = touched(pass).filter(({ state }) => state.stage.kind !== "stable");
  const waiting =
    freezeGate(pass, move) ??
    approvalsFor(
      pass,
      move,
      `replace the release with ${changeWords(move.release?.changes ?? [])}`,
      active.map(({ cluster }) => cluster),
    );
  if (waiting || !move.release) return waiting;

  rollout.releases.push(move.release);
  // It answers the failure or the change that the bot paused for, but not a person's pause.
  const { by, reason = "", drift } = rollout.paused ?? {};
  rollout.paused = by ? { by, reason: drift ? "Paused on request." : reason, allowsReplacement: true } : undefined;
  rollout.awaitsGit = undefined;
  for (const { state } of touched(pass)) state.failure = state.checks = state.restarts = state.deliveredAt = undefined;
  for (const { state } of active) restartClock(state, now);
  const names = active.map(({ cluster }) => cluster.name);
  tell(
    pass,
    "decision",
    `The release is replaced${names.length > 0 ? `, and its pods in ${listOf(names)} go to the new one` : ""}.`,
  );
  // The fleet was observed for the release before; the next pass goes on.
  rollout.queue.shift();
  return MOVING;
}

function lowerFirst(text: string): string {
  return text.charAt(0).toLowerCase() + text.slice(1);
}
