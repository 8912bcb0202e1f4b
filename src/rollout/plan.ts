// The planner: (rollout, fleet, rules, now) → the next record, its events, the writes and the next wake-up.
import { isDeepStrictEqual } from "node:util";
import { converge } from "./converge.js";
import { followOthers } from "./drift.js";
import { end } from "./ending.js";
import { handleFailure } from "./failure.js";
import type { Fleet } from "./fleet.js";
import { freezeGate, podsGate, troubleGate, witnesses } from "./gates.js";
import { judge } from "./health.js";
import type { Rollout, RolloutEvent, Waiting } from "./model.js";
import { advance } from "./moves.js";
import { isDue, namesOf, type Pass, tell, touched } from "./pass.js";
import { turnIntoRollback } from "./rollback.js";
import { type Rules, rulesFor } from "./rules.js";
import { nextStep, summarize } from "./summary.js";
import { duration, listOf } from "./words.js";
import { tokensAreDropped, type Write, writesFor } from "./writes.js";

const HOUR = 3_600_000;
const FIRST_REMINDER = 4 * HOUR;
const LATER_REMINDERS = 24 * HOUR;

export interface Plan {
  /** To be stored, with the events, before any write is made. */
  rollout: Rollout;
  events: RolloutEvent[];
  writes: Write[];
  /** Clusters to look at directly before planning again, and whether to run their checks too. */
  inspect: Map<string, boolean>;
  /** Read the template and the bot's objects directly, and plan again from the same record. */
  confirm: boolean;
  wakeAt?: number;
}

export function startPass(stored: Rollout, fleet: Fleet, rules: Rules, now: number): Pass {
  // Releases never change once they are recorded, and are most of the record's size.
  const rollout = { ...copyOf({ ...stored, releases: undefined }), releases: [...stored.releases] } as Rollout;
  return { rollout, fleet, rules: rulesFor(rollout, rules), now, events: [], inspect: new Map(), confirm: false };
}

export function plan(stored: Rollout, fleet: Fleet, rules: Rules, now: number): Plan {
  const pass = startPass(stored, fleet, rules, now);
  const { rollout } = pass;
  if (rollout.recovered) {
    rollout.summary = summarize(pass);
    rollout.waiting = { kind: "person", text: rollout.paused?.reason ?? "" };
  } else if (rollout.phase !== "closed" && followOthers(pass) && !turnIntoRollback(pass)) step(pass, stored);
  const writes = pass.confirm || rollout.recovered ? [] : writesFor(pass);
  if (writes.length === 0 && !fleet.rejection) rollout.rejection = undefined;
  // A decision that changes no pod writes nothing, so no watch would wake the rollout to act on it.
  if (writes.length === 0 && pass.events.length > 0 && rollout.phase !== "closed") pass.wakeAt = now;
  const { events, inspect, confirm, wakeAt } = pass;
  return { rollout, events, writes, inspect, confirm, wakeAt };
}

/** A record is plain JSON. structuredClone would take a third of the planner's time. */
function copyOf<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key]);
  return copy;
}

function step(pass: Pass, before: Rollout): void {
  const { rollout } = pass;
  if (!tokensAreDropped(rollout)) watchClusters(pass);
  const waiting = rollout.outcome ? undefined : goOn(pass);
  // Whatever was decided above is ordered in the same pass.
  const releaseIsObserved = rollout.releases.length === before.releases.length;
  if (!releaseIsObserved) pass.wakeAt = pass.now;
  else if (!tokensAreDropped(rollout)) for (const member of touched(pass)) converge(pass, member);
  rollout.waiting = rollout.outcome ? end(pass) : waiting;

  const idle = rollout.phase === "open" && rollout.queue.length === 0 && !rollout.awaitsGit;
  rollout.next = idle ? nextStep(pass) : undefined;
  // The button named other clusters, so it must not count for these.
  if (rollout.turn === before.turn && before.next && !isDeepStrictEqual(before.next, rollout.next)) rollout.turn++;
  rollout.summary = summarize(pass);
  announceWait(pass, before.waiting);
}

function watchClusters(pass: Pass): void {
  for (const member of touched(pass)) {
    const { state, cluster } = member;

    const progress = converge(pass, member);
    const isBack = state.stage.kind === "stable" && !state.base && !state.copy;
    if (state.skipped !== undefined || (isBack && state.healthyAt !== undefined)) continue;
    const failure = judge(pass, member, progress);
    if (failure) handleFailure(pass, member, failure);
    else if (isBack && !state.failure && state.healthyAt !== undefined) delete pass.rollout.clusters[cluster.name];
  }
}

function goOn(pass: Pass): Waiting {
  const { rollout } = pass;
  // A hotfix is the one move that a pause does not hold back.
  const mayMove = rollout.phase === "open" && (!rollout.paused || rollout.queue[0]?.kind === "replace");
  const moving = mayMove ? advance(pass) : undefined;
  if (moving) return moving;
  if (rollout.phase === "committing")
    return { kind: "cleanup", text: "Writing the release to the workload in Karmada." };
  const active = witnesses(pass);
  const trouble = troubleGate(active);
  if (rollout.paused) return { kind: "person", text: rollout.paused.reason, stuck: trouble?.stuck };
  if (trouble) return trouble;
  if (rollout.awaitsGit) return { kind: "git", text: "Waiting for Git to carry the release." };
  const failed = namesOf(touched(pass).filter(({ state }) => state.failure && state.skipped === undefined));
  const exception = failed.length > 0 ? `; ${listOf(failed)} failed` : "";
  if (active.length === 0) return { kind: "person", text: `No cluster runs the release${exception}.`, stuck: failed };
  if (pass.rules.nextFreeze !== undefined) isDue(pass, pass.rules.nextFreeze);
  return podsGate(active) ?? freezeGate(pass) ?? { kind: "click", text: `Healthy${exception}. Waiting for you.` };
}

function announceWait(pass: Pass, before: Waiting | undefined): void {
  const { rollout, now } = pass;
  const { waiting } = rollout;
  if (!waiting) return;
  if (waiting.kind === "approval" && waiting.gate !== rollout.requested) {
    rollout.requested = waiting.gate;
    tell(pass, "approval-request", waiting.text);
  }
  if (waiting.kind === "freeze" && before?.kind !== "freeze") tell(pass, "decision", `Holding. ${waiting.text}`);
  const isNewHold = waiting.kind === "person" && !rollout.paused && waiting.text !== before?.text;
  if (isNewHold && !waiting.stuck?.some((name) => rollout.clusters[name])) tell(pass, "alert", waiting.text);

  if (waiting.kind === "soak") return;
  const { activeAt, remindedAt = 0 } = rollout;
  if (!isDue(pass, remindedAt > activeAt ? remindedAt + LATER_REMINDERS : activeAt + FIRST_REMINDER)) return;
  rollout.remindedAt = now;
  isDue(pass, now + LATER_REMINDERS);
  tell(pass, "alert", `This rollout has been open and idle for ${duration(now - activeAt)}. ${waiting.text}`);
}
