// `promote`, `finalize` and `approve`.
import type { App } from "../config/schema.js";
import { approvalsGiven } from "../rollout/gates.js";
import { approve as recordApproval, enqueue, lift } from "../rollout/intents.js";
import { latestRelease, type Rollout } from "../rollout/model.js";
import { decide, type Draft } from "../rollout/pass.js";
import { isAllNew, PROMOTED, stageOf } from "../rollout/stages.js";
import { listOf, stepName } from "../rollout/words.js";
import { type Asker, askerOf, requireRole, signed } from "./access.js";
import { applyOptions, change, requireNoFreeze, requireOpen, staleButton } from "./change.js";
import type { AppContext, Reply } from "./context.js";
import { itineraryOf, requireProgress } from "./moves.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import { survey, targetsOf } from "./situation.js";
import { requireMovable } from "./start.js";

async function goingOn(
  context: AppContext,
  { options }: Command,
  act: (draft: Draft, asker: Asker) => string,
): Promise<Reply> {
  const { request } = context;
  await requireRole(context, "deployers");
  const asker = await askerOf(context, options);
  await requireNoFreeze(context, asker);
  const text = await change(context, (draft) => {
    const outcome = act(draft, asker);
    const buttonSaysIt = `${request.act}.`.endsWith(outcome);
    decide(draft, "command", buttonSaysIt ? request.act : `${request.act} — ${outcome}`, request.user);
    applyOptions(draft, options, asker);
    return outcome;
  });
  return { kind: "text", text };
}

/** In an emergency, asking again for what is held lets it through. */
function releasesHold({ waiting, queue }: Rollout, { passes }: Asker, app: App): boolean {
  if (passes && !passes.approvals && waiting?.kind === "approval") {
    throw new Refusal(
      "forbidden",
      `${waiting.text} Only those listed in \`emergency\` pass approvals. \`/rollout approve\` gives yours.`,
    ).with({ mayAct: app.emergency });
  }
  return passes !== undefined && queue.length > 0 && (waiting?.kind === "freeze" || waiting?.kind === "approval");
}

export async function promote(context: AppContext, command: Command): Promise<Reply> {
  const { app, rollouts, request } = context;
  const { wait, emergency } = command.options;
  const isBare = command.clusters.length === 0;
  const isTyped = isBare && !emergency && !request.button;
  const open = isTyped ? (await rollouts.open(app.name))?.rollout : undefined;
  if (open?.waiting?.kind === "approval") {
    // Typed twice, it must not approve what it has only asked for.
    if (open.queue[0]?.by !== request.user) return approve(context);
    throw new Refusal(
      "idle",
      `You have asked for this step already. ${open.waiting.text} \`/rollout approve\` gives an approval.`,
    );
  }
  const { offered } = open ? await context.deliveries.get(open.id) : {};

  const seen = await survey(context);
  const targets = isBare ? undefined : targetsOf(context, command.clusters, seen.fleet);
  return goingOn(context, command, (draft, asker) => {
    const { rollout } = draft;
    if (isBare && releasesHold(rollout, asker, app)) return "Going on.";
    requireMovable(rollout);
    const signature = signed(asker, app, latestRelease(rollout).by);
    if (targets) {
      const itinerary = itineraryOf({ ...seen, rollout }, command, targets, signature);
      requireProgress(rollout, itinerary, targets);
      for (const move of itinerary.moves) enqueue(draft, move);
      return `${stepName({ to: PROMOTED, clusters: targets.clusters })}.`;
    }
    const { next, queue, steps } = rollout;
    const isReady = rollout.waiting?.kind === "click" || rollout.waiting?.kind === "freeze";
    if (queue.length > 0 || !isReady)
      throw new Refusal(
        "state",
        `${rollout.waiting?.kind === "person" ? "No step is on offer" : "A step is still under way"}. ${rollout.waiting?.text ?? ""} Promote again when the card offers it, or name the clusters.`,
      );
    if (!next) throw new Refusal("idle", "Every cluster runs the release. `/rollout finalize` makes it permanent.");
    // Someone who sees an earlier step on a card that lags does not mean this one.
    if (offered && offered !== String(rollout.turn)) {
      const named =
        next.to.kind === "shifted"
          ? `wave ${next.clusters.join()} ${next.to.percent}`
          : `promote ${next.clusters.join()}`;
      throw new Refusal(
        "stale",
        `The card has yet to offer the next step. To take it now, name it: \`/rollout ${named}\`.`,
        rollout.lastDecision,
      );
    }
    const kind = next.to.kind === "shifted" ? "wave" : "promote";
    enqueue(draft, { ...signature, ...next, kind, wait, together: kind === "promote" });
    const later =
      wait === undefined || kind === "promote"
        ? []
        : steps.slice(steps.findIndex((step) => JSON.stringify(step) === JSON.stringify(next.to)) + 1);
    for (const to of later) enqueue(draft, { ...signature, kind, to, clusters: next.clusters, wait, unasked: true });
    return `${stepName(next)}.`;
  });
}

export async function finalize(context: AppContext, command: Command): Promise<Reply> {
  const { fleet } = await survey(context);
  return goingOn(context, command, (draft, asker) => {
    const { rollout } = draft;
    if (rollout.queue.some(({ kind }) => kind === "finalize") && releasesHold(rollout, asker, context.app))
      return "Going on.";
    // It asks for all that the abort of one cluster has held, and more.
    if (rollout.paused?.afterAbort && !rollout.paused.drift) lift(draft);
    requireMovable(rollout);
    rollout.reason = command.options.reason ?? rollout.reason;
    const clusters = fleet.map(({ name }) => name);
    const signature = signed(asker, context.app, latestRelease(rollout).by);
    enqueue(draft, { ...signature, kind: "finalize", to: PROMOTED, clusters, wait: command.options.wait });
    const remaining = fleet
      .filter((cluster) => !isAllNew(stageOf(rollout, cluster.name), cluster, fleet))
      .map(({ name }) => name);
    const skipped = remaining.filter((name) => rollout.clusters[name]?.skipped !== undefined);
    const gated = remaining.filter((name) => !skipped.includes(name));
    return [
      gated.length > 0
        ? `First ${listOf(gated, 30)}: every pod there is replaced, after the usual checks and approvals. Then the release is saved in Karmada.`
        : "The release is saved in Karmada.",
      ...(skipped.length > 0 ? [`Skipped ${listOf(skipped)} will get it from there, unwatched.`] : []),
    ].join(" ");
  });
}

export async function approve(context: AppContext): Promise<Reply> {
  const { app, request } = context;
  await requireRole(context, "approvers");
  const text = await change(context, (draft) => {
    const { rollout, now } = draft;
    const {
      waiting,
      queue: [move],
    } = rollout;
    requireOpen(rollout);
    if (request.button && request.button.gate !== waiting?.gate) throw staleButton(rollout);
    if (waiting?.kind !== "approval" || !move) throw new Refusal("idle", "Nothing is waiting for approval.");
    if (!app.selfApproval && request.user === latestRelease(rollout).by) {
      throw new Refusal(
        "forbidden",
        `You started this release, and ${app.name} has \`selfApproval: false\`. Someone else has to approve it.`,
      ).with({ mayAct: app.approvers.filter((id) => id !== request.user) });
    }
    if (approvalsGiven(rollout, app.approvalExpiry, now).some(({ by }) => by === request.user)) {
      throw new Refusal("idle", `Your approval is counted already. ${waiting.text}`);
    }
    recordApproval(draft, move, `${request.act} — approved.`, request.user);
    return "Your approval is counted.";
  });
  return { kind: "text", text };
}
