import { Refusal } from "../../common/refusal.js";
import { approve } from "../../planner/actions/targets.js";
import { explain } from "../../planner/model/reasons.js";
import { latestRelease } from "../../planner/model/rollout.js";
import { approvalsGiven } from "../../planner/steps/gates/approval.js";
import { requireRole } from "../access.js";
import { change, requireOpen, staleButton } from "../change.js";
import type { AppContext } from "../context.js";
import type { Reply } from "../reply.js";

export async function approveStep(context: AppContext): Promise<Reply> {
  const { app, request } = context;
  await requireRole(context, "approvers");
  const text = await change(context, (draft) => {
    const { rollout, now } = draft;
    const {
      queue: [step],
    } = rollout.spec;
    const { waiting } = rollout.status;
    requireOpen(rollout);
    if (request.button && request.button.gate !== waiting?.gate) throw staleButton(rollout);
    if (waiting?.kind !== "approval" || !step) throw new Refusal("idle", "Nothing is waiting for approval.");
    if (!app.selfApproval && request.user === latestRelease(rollout).by) {
      throw new Refusal(
        "forbidden",
        `You started this release, and ${app.name} has \`selfApproval: false\`. Someone else has to approve it.`,
      ).with({ mayAct: app.approvers.filter((id) => id !== request.user) });
    }
    if (approvalsGiven(rollout, app.approvalExpiry, now).some(({ by }) => by === request.user)) {
      throw new Refusal("idle", `Your approval is counted already. ${explain(waiting)}`);
    }
    approve(draft, step, `${request.act} — approved.`, request.user);
    return "Your approval is counted.";
  });
  return { kind: "text", text };
}
