import type { StepRequest } from "../../actions/targets.js";
import { type PlanContext, tell } from "../../context.js";
import type { FleetCluster } from "../../model/fleet.js";
import type { Reason } from "../../model/reasons.js";
import { currentRelease, type Rollout } from "../../model/rollout.js";
import { type Group, inGroup, type Rules } from "../../model/rules.js";
import type { Approval, Step } from "../../model/spec.js";
import type { Waiting } from "../../model/status.js";
import { shareAt } from "../../traffic/goal.js";

export function approvalGroupsOf({ groups }: Rules, cluster: FleetCluster): Group[] {
  return groups.filter((group) => group.approval && inGroup(group, cluster));
}

/** Where groups ask for approval, only they need it. Otherwise every step past a canary does. */
export function stepNeedsApproval(rules: Rules, step: StepRequest, cluster: FleetCluster): boolean {
  if (step.selfApproved && rules.approvals === 1) return false;
  // By pods, a canary never gets more than half of the requests.
  const isCanary = step.to.kind === "canary" && shareAt(step.to).weight <= 50;
  if (!rules.groups.some((group) => group.approval)) return !isCanary;
  return approvalGroupsOf(rules, cluster).length > 0 && (!isCanary || step.kind === "replace");
}

/** Asking for a step counts for its own gate, never for a group's. */
function approvalsAt(gate: string | undefined, step: Step, expiry: number, now: number): Approval[] {
  return step.approvals.filter((each) => (each.gate === gate || gate === String(step.id)) && now - each.at < expiry);
}

/** Those that count for the gate now waiting. */
export function approvalsGiven({ spec, status: { waiting } }: Rollout, expiry: number, now: number): Approval[] {
  return spec.queue[0] && waiting?.kind === "approval" ? approvalsAt(waiting.gate, spec.queue[0], expiry, now) : [];
}

function gateAt({ rules, now }: PlanContext, step: Step, gate: string, cause?: Reason): Waiting | undefined {
  const given = approvalsAt(gate, step, rules.approvalExpiry, now).length;
  const code = given > 0 ? "MoreApprovalsNeeded" : "ApprovalNeeded";
  return given < rules.approvals ? { kind: "approval", code, amount: rules.approvals - given, cause, gate } : undefined;
}

/** A release is approved for a group, so a hotfix is asked about again. */
function groupKey(rollout: Rollout, step: Step, { name }: Group): string {
  return `${(step.release ?? currentRelease(rollout)).fingerprint}/${name}`;
}

export function approvalGate(
  context: PlanContext,
  step: Step,
  why: Reason,
  cluster: FleetCluster,
): Waiting | undefined {
  const { rollout, rules } = context;
  if (step.passes?.approvals || rollout.spec.rollbackOf) return undefined;
  const { name } =
    approvalGroupsOf(rules, cluster).find(
      (group) => !rollout.status.approvedGroups.includes(groupKey(rollout, step, group)),
    ) ?? {};
  if (name) return gateAt(context, step, `${step.id}/${name}`, { code: "ToEnterGroup", name });
  return stepNeedsApproval(rules, step, cluster) ? gateAt(context, step, String(step.id), why) : undefined;
}

/** A group's approval outlasts its step. */
export function recordApprovals(context: PlanContext): void {
  const { rollout, rules } = context;
  const { status } = rollout;
  const [step] = rollout.spec.queue;
  if (!step) return;
  for (const group of rules.groups) {
    const key = groupKey(rollout, step, group);
    if (status.approvedGroups.includes(key) || gateAt(context, step, `${step.id}/${group.name}`)) continue;
    status.approvedGroups.push(key);
    tell(context, "decision", `Group ${group.name} is approved.`);
  }
  // Should the step's own expire before it is through, approvers are called again.
  if (status.requested === String(step.id) && !gateAt(context, step, status.requested)) status.requested = undefined;
}
