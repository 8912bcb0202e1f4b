// Takes a rollout whose outcome is fixed to its close. Each stage is seen in the members before the next begins.
import { FIRST_TOKEN, type FleetCluster } from "./fleet.js";
import { podsGate, troubleGate } from "./gates.js";
import { currentRelease, type Waiting } from "./model.js";
import { isRidOfCopy } from "./orders.js";
import { decide, isConfirmed, isDue, namesOf, type Pass, touched, type Touched } from "./pass.js";
import { count, evictionNote, listOf } from "./words.js";
import { disowns } from "./writes.js";

const CLEANING: Waiting = { kind: "cleanup", text: "Removing the bot's objects." };
/** After this long without the last echo, Skip is offered. */
const PATIENCE = 10_000;
/** A cluster that left may be back already, with its old order, before the watches say so. */
const TIME_TO_RETURN = 5000;

export function end(pass: Pass): Waiting | undefined {
  const { rollout, fleet } = pass;
  const members = touched(pass);
  const heard = members.filter(({ state }) => state.skipped === undefined);
  const policyIsWritten = (fleet.objects.baseOverride ?? 0) === rollout.revisions.baseOverride;

  const cleaningIn = (names: string[], since: number): Waiting => ({
    ...CLEANING,
    stuck: isDue(pass, since + PATIENCE) ? names : undefined,
  });

  if (rollout.phase === "settling") {
    const waiting = troubleGate(heard) ?? podsGate(heard);
    if (waiting) return waiting;
    // A policy deleted before Karmada has acted on it can leave its effect behind.
    const worksHoldTokens = members.every(
      ({ cluster, state }) => !state.base || cluster.base?.held === state.base.token,
    );
    if (worksHoldTokens && members.every(({ state }) => isRidOfCopy(rollout, state))) rollout.phase = "releasing";
    // The policy's next revision is written first.
    if (rollout.phase === "settling" || members.some(({ state }) => state.base)) return CLEANING;
  }
  if (rollout.phase === "releasing") {
    const lagging = fleet.clusters.filter((cluster) => !followsTemplate(pass, cluster)).map(({ name }) => name);
    if (lagging.length > 0) return cleaningIn(lagging, lastHeard(heard));
    if (!isDue(pass, (rollout.leftAt ?? 0) + TIME_TO_RETURN)) return CLEANING;
    if (!policyIsWritten && members.some(({ state }) => state.base)) return CLEANING;
    rollout.phase = "removing";
  }

  const skipped = namesOf(members.filter(({ state }) => state.skipped !== undefined));
  const placed = new Set(fleet.clusters.map(({ name }) => name));
  // The scheduler may have put a copy in a cluster that never entered the rollout.
  const withCopies = Object.keys(fleet.copies).filter((name) => placed.has(name) && !skipped.includes(name));
  if (withCopies.length > 0) return cleaningIn(withCopies, Math.max(lastHeard(heard), rollout.lastDecision.at));
  if (fleet.checkObjects || disowns(pass)) return CLEANING;
  if (fleet.copyBinding || Object.keys(fleet.objects).length > 0 || !isConfirmed(pass)) return CLEANING;

  Object.assign(rollout, { phase: "closed", closedAt: pass.now });
  const evicting = (fleet.evictions ?? []).filter(({ frozen }) => frozen).map(({ name }) => name);
  const exceptions = [
    skipped.length > 0 &&
      `${listOf(skipped, 20)} was skipped and is unverified: once Karmada reaches it, it gets the same version as the others and loses any canary pods.`,
    evicting.length > 0 &&
      `${listOf(evicting, 20)} is not ${rollout.outcome?.kind === "aborted" ? "undone" : "verified"}: ${evictionNote(rollout)}.`,
  ].filter(Boolean);
  const result = resultOf(pass, heard.length, exceptions.length > 0 ? " elsewhere" : "");
  decide(pass, "ending", `${result} ${exceptions.join(" ") || "The bot's temporary objects are removed."}`);
  return undefined;
}

function resultOf({ rollout, fleet: { template } }: Pass, clusters: number, where: string): string {
  const release = currentRelease(rollout);
  const [word, expected, result] =
    rollout.outcome?.kind === "finalized"
      ? [
          rollout.rollbackOf ? "Rolled back" : "Finalized",
          release,
          `the ${rollout.rollbackOf ? "earlier " : ""}release is saved in Karmada and runs in ${count(clusters, "cluster")}`,
        ]
      : [
          "Aborted",
          release.base,
          `${rollout.rollbackOf ? "the rollback is cancelled, and the release" : "the old version"} is back${where}`,
        ];
  if (!template) return `${word}: the workload is gone.`;
  if (template.fingerprint === expected.fingerprint) return `${word}: ${result}.`;
  if (template.fingerprint === release.fingerprint) return `${word} too late: the workload in Karmada has the release.`;
  return `${word}: the clusters run what someone else has written to Karmada.`;
}

function followsTemplate({ rollout }: Pass, { name, base }: FleetCluster): boolean {
  const state = rollout.clusters[name];
  // A cluster that left and came back may have been given its old order again.
  if (!state?.base) return state?.skipped !== undefined || (base?.held ?? 0) < FIRST_TOKEN;
  if (!base || base.held >= FIRST_TOKEN || base.held < (rollout.generation ?? 0)) return false;
  return state.skipped !== undefined || base.echoed === base.held;
}

function lastHeard(members: Touched[]): number {
  return Math.max(0, ...members.map(({ state }) => state.healthyAt ?? 0));
}
