// What must hold before a cluster moves on. Each gate returns what it is waiting for, or nothing when open.
import type { FleetCluster } from "./fleet.js";
import { inconclusiveCheck, isHealthy, isHeldBySuspension, SUSPENDED } from "./health.js";
import { type Approval, currentRelease, type Move, type Rollout, type Waiting } from "./model.js";
import { resend } from "./orders.js";
import { soakOf } from "./pace.js";
import { isDue, namesOf, type Pass, requestInspection, tell, touched, type Touched } from "./pass.js";
import { freezeFor, type Group, inGroup, type Rules } from "./rules.js";
import { newPods } from "./stages.js";
import { count, listOf } from "./words.js";

/** A direct look at a member is trusted for this long. */
const FRESH_FOR = 10_000;
const LOOK_AGAIN = 500;

/** The clusters whose health decides whether the release may spread. A share of no pods proves nothing. */
export function witnesses(pass: Pass): Touched[] {
  return touched(pass).filter(
    ({ cluster, state }) =>
      state.skipped === undefined &&
      (state.stage.kind === "promoted" || newPods(state.stage, cluster, pass.fleet.clusters) > 0),
  );
}

export function troubleGate(members: Touched[]): Waiting | undefined {
  const causes: [string, (member: Touched) => unknown][] = [
    ["unreachable", ({ state }) => state.awaySince !== undefined],
    [SUSPENDED, isHeldBySuspension],
    ["failed", ({ state }) => state.failure && state.stage.kind !== "stable"],
    ["inconclusive checks", ({ state }) => inconclusiveCheck(state)],
    ["stuck", ({ state }) => state.alerted],
  ];
  for (const [cause, applies] of causes) {
    const stuck = namesOf(members.filter(applies));
    if (stuck.length > 0) return { kind: "person", text: `Held by ${listOf(stuck)}: ${cause}.`, stuck };
  }
  return undefined;
}

export function podsGate(members: Touched[]): Waiting | undefined {
  const unhealthy = members.filter((member) => !isHealthy(member));
  if (unhealthy.length === 0) return undefined;
  const names = listOf(namesOf(unhealthy));
  const undoing = unhealthy.every(({ state }) => state.stage.kind === "stable");
  return {
    kind: "pods",
    text: `Waiting for ${undoing ? `the old version to be back in ${names}` : `${names} to be healthy`}.`,
  };
}

function soakEnd({ rollout, rules }: Pass, move: Move, { state }: Touched): number {
  return (state.healthyAt ?? Infinity) + soakOf(rollout, rules, move, move.unasked === true || state.move === move.id);
}

export function hasSucceeded(pass: Pass, move: Move, member: Touched): boolean {
  return isHealthy(member) && isDue(pass, soakEnd(pass, move, member));
}

export function successGate(pass: Pass, move: Move, members: Touched[]): Waiting | undefined {
  const unfinished = members.filter((member) => !hasSucceeded(pass, move, member));
  if (unfinished.length === 0) return undefined;
  const until = Math.max(...unfinished.map((member) => soakEnd(pass, move, member)));
  return podsGate(unfinished) ?? { kind: "soak", text: `Soaking ${listOf(namesOf(unfinished))}.`, until };
}

export function freezeGate(pass: Pass, move?: Move): Waiting | undefined {
  const freezes = pass.rules.freezes.filter(({ until = Infinity }) => !isDue(pass, until));
  const freeze = freezeFor({ freezes }, move?.passes);
  return freeze && { kind: "freeze", text: `Frozen: ${freeze.reason}`, until: freeze.until };
}

export function approvalGroupsOf({ groups }: Rules, cluster: FleetCluster): Group[] {
  return groups.filter((group) => group.approval && inGroup(group, cluster));
}

/** Where groups ask for approval, only they need it. Otherwise every step past a canary does. */
export function stepNeedsApproval(
  rules: Rules,
  { to, kind }: Pick<Move, "to" | "kind">,
  cluster: FleetCluster,
): boolean {
  if (!rules.groups.some((group) => group.approval)) return to.kind !== "canary";
  return approvalGroupsOf(rules, cluster).length > 0 && (to.kind !== "canary" || kind === "replace");
}

export function approvalGate(pass: Pass, move: Move, what: string, cluster: FleetCluster): Waiting | undefined {
  const { rollout, rules, now } = pass;
  if (move.passes?.approvals || rollout.rollbackOf) return undefined;
  const valid = move.approvals.filter(({ at }) => now - at < rules.approvalExpiry);
  const ask = (gate: string, given: number, purpose: string): Waiting => {
    for (const { at } of valid) isDue(pass, at + rules.approvalExpiry);
    const text = `${count(rules.approvals - given, given > 0 ? "more approval" : "approval")} needed ${purpose}.`;
    return { kind: "approval", gate, text };
  };

  for (const { name } of approvalGroupsOf(rules, cluster)) {
    // A release is approved for a group, so a hotfix is asked about again.
    const key = `${(move.release ?? currentRelease(rollout)).fingerprint}/${name}`;
    if (rollout.approvedGroups.includes(key)) continue;
    const gate = `${move.id}/${name}`;
    const given = valid.filter((approval) => approval.gate === gate).length;
    if (given < rules.approvals) return ask(gate, given, `for the release to enter group ${name}`);
    rollout.approvedGroups.push(key);
    tell(pass, "decision", `Group ${name} is approved.`);
  }
  const askerSuffices = move.selfApproved && rules.approvals === 1;
  if (askerSuffices || !stepNeedsApproval(rules, move, cluster)) return undefined;
  if (valid.length < rules.approvals) return ask(`${move.id}`, valid.length, `to ${what}`);
  // Should these expire before the step is through, approvers are called again.
  if (rollout.requested === `${move.id}`) rollout.requested = undefined;
  return undefined;
}

/** Status says nothing of a member that has died since, so each must answer now. */
export function freshnessGate(pass: Pass, move: Move, members: Touched[]): Waiting | undefined {
  const withChecks = pass.rules.checkInterval !== undefined;
  const unproven = members.filter((member) => {
    const { state, cluster } = member;
    const needed = Math.max(move.askedAt, soakEnd(pass, move, member));
    const lookedAt = (withChecks ? state.checks?.at : state.inspection?.at) ?? 0;
    if (lookedAt < Math.max(needed, pass.now - FRESH_FOR)) {
      requestInspection(pass, cluster.name, withChecks);
      return true;
    }
    if (withChecks && state.checks?.pendingSince !== undefined) return true;
    // The member knows of an unready pod that Karmada has not reported yet.
    if (state.inspection?.problem) {
      if (isDue(pass, state.inspection.at + LOOK_AGAIN)) requestInspection(pass, cluster.name, withChecks);
      return true;
    }
    // Without the proxy, the echo of a fresh token is the proof.
    const order = state.base ?? state.copy;
    if (state.inspection?.reach !== "denied" || !order) return false;
    if (order.sentAt >= needed && (state.reachedAt ?? 0) >= pass.now - FRESH_FOR) return false;
    resend(pass, order);
    return true;
  });
  return unproven.length > 0 ? { kind: "pods", text: `Checking ${listOf(namesOf(unproven))} again.` } : undefined;
}

/** The approvals that count for the gate now waiting. Asking for a step counts for its own gate, never for a group's. */
export function approvalsGiven({ queue: [move], waiting }: Rollout, expiry: number, now: number): Approval[] {
  if (!move || waiting?.kind !== "approval") return [];
  const counts = ({ gate }: Approval): boolean => gate === waiting.gate || waiting.gate === String(move.id);
  return move.approvals.filter((approval) => counts(approval) && now - approval.at < expiry);
}
