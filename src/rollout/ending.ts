// Takes a rollout whose outcome is fixed to its close. Each stage is seen in the members before the next begins.
import { FIRST_TOKEN } from "./fleet.js";
import { podsGate, troubleGate } from "./gates.js";
import { currentRelease, type Waiting } from "./model.js";
import { decide, isConfirmed, isDue, namesOf, type Pass, touched, type Touched } from "./pass.js";
import { count, listOf } from "./words.js";

const CLEANING: Waiting = { kind: "cleanup", text: "Removing the bot's objects." };
/** After this long without the last echo, Skip is offered. */
const PATIENCE = 10_000;

export function end(pass: Pass): Waiting | undefined {
  const { rollout, fleet } = pass;
  const members = touched(pass);
  const heard = members.filter(({ state }) => state.skipped === undefined);
  const policyIsWritten = (fleet.objects.baseOverride ?? 0) === rollout.revisions.baseOverride;

  if (rollout.phase === "settling") {
    const waiting = troubleGate(heard) ?? podsGate(heard);
    if (waiting) return waiting;
    // A policy deleted before Karmada has acted on it can leave its effect behind.
    const worksHoldTokens = members.every(
      ({ cluster, state }) => !state.base || cluster.base?.held === state.base.token,
    );
    if (worksHoldTokens && members.every(({ state }) => !state.copy)) rollout.phase = "releasing";
    // The policy's next revision is written first.
    if (rollout.phase === "settling" || members.some(({ state }) => state.base)) return CLEANING;
  }
  if (rollout.phase === "releasing") {
    const lagging = members.filter((member) => !followsTemplate(pass, member));
    if (lagging.length > 0)
      return { ...CLEANING, stuck: isDue(pass, lastHeard(heard) + PATIENCE) ? namesOf(lagging) : undefined };
    if (!policyIsWritten && members.some(({ state }) => state.base)) return CLEANING;
    rollout.phase = "removing";
  }

  const skipped = namesOf(members.filter(({ state }) => state.skipped !== undefined));
  const placed = new Set(fleet.clusters.map(({ name }) => name));
  const copiesLeft = Object.keys(fleet.copies).some((name) => placed.has(name) && !skipped.includes(name));
  if (fleet.checkObjects) return CLEANING;
  if (copiesLeft || fleet.copyBinding || Object.keys(fleet.objects).length > 0 || !isConfirmed(pass)) return CLEANING;

  Object.assign(rollout, { phase: "closed", closedAt: pass.now });
  const result = resultOf(pass, heard.length);
  const rest =
    skipped.length > 0
      ? `${listOf(skipped, 20)} was skipped and is unverified: Karmada brings it to the template, and removes the copy there, when it can.`
      : "Nothing of the bot's is left.";
  decide(pass, "ending", `${result} ${rest}`);
  return undefined;
}

function resultOf({ rollout, fleet: { template } }: Pass, clusters: number): string {
  const release = currentRelease(rollout);
  const [word, expected, result] =
    rollout.outcome?.kind === "finalized"
      ? ["Finalized", release, `the release is the template and runs in ${count(clusters, "cluster")}`]
      : ["Aborted", release.base, "the stable version is back"];
  if (!template) return `${word}: the workload is gone.`;
  if (template.fingerprint === expected.fingerprint) return `${word}: ${result}.`;
  if (template.fingerprint === release.fingerprint) return `${word} too late: the template carries the release.`;
  return `${word}: the clusters follow the template, which someone else has changed.`;
}

function followsTemplate({ rollout }: Pass, { cluster: { base }, state }: Touched): boolean {
  if (!state.base) return true;
  if (!base || base.held >= FIRST_TOKEN || base.held < (rollout.generation ?? 0)) return false;
  return state.skipped !== undefined || base.echoed === base.held;
}

function lastHeard(members: Touched[]): number {
  return Math.max(0, ...members.map(({ state }) => state.healthyAt ?? 0));
}
