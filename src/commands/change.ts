// Stores a change of intent with its audit entry, once.
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../common/refusal.js";
import { freezesInForce } from "../config/rules.js";
import { isOnPath, withoutPath } from "../planner/actions/path.js";
import { type Draft, draftOf, tell } from "../planner/context.js";
import { explain } from "../planner/model/reasons.js";
import { isFinalizing, type Rollout } from "../planner/model/rollout.js";
import { freezeFor } from "../planner/model/rules.js";
import type { RolloutSpec } from "../planner/model/spec.js";
import { duration } from "../planner/model/words.js";
import type { CommitResult, Operation } from "../store/commit.js";
import { freezesOf } from "../store/freezes.js";
import { type Asker, askerOf, requireRole } from "./access.js";
import type { AppContext } from "./context.js";
import type { Options } from "./parse/options.js";
import type { Reply } from "./reply.js";

const ATTEMPTS = 30;

/** Slack's last retry comes after about six minutes. */
const LATEST_REDELIVERY_MS = 600_000;

/** Slack delivered the request before, and it was answered then. */
export class Redelivered extends Error {}

export function requireDone(result: CommitResult | "unchanged"): void {
  if (result === "duplicate") throw new Redelivered();
  if (result === "late" || result === "conflict")
    throw new Refusal("unavailable", "The store was too busy. Nothing was changed; try again.");
}

/**
 * `mutate` may run again on a newer record, so it checks all that it relies on and does no I/O.
 * With `create`, there may be no open rollout yet.
 */
export async function change<T>(
  context: AppContext,
  mutate: (draft: Draft) => T,
  create?: { rollout: Rollout; also: Operation[] },
): Promise<T> {
  const { app, rollouts, request, queues } = context;
  for (let attempt = 1; ; attempt++) {
    const before = await rollouts.open(app.name);
    await requireCurrentButton(context, before?.rollout, create !== undefined);
    await requireNoEndingSince(context, before?.rollout);
    if (before && create)
      throw new Refusal("state", `Someone has just opened a rollout of ${app.name}. Look at its card, then try again.`);
    const stored = before?.rollout ?? create?.rollout;
    if (!stored)
      throw new Refusal(
        "state",
        `${app.name} has no open rollout, so nothing was changed. Start one with \`/rollout canary CLUSTER\`.`,
      );

    const draft = draftOf(stored, Date.now());
    const answer = mutate(draft);
    const { rollout, events, now } = draft;
    const result = await rollouts.save(rollout, {
      before,
      events,
      now,
      due: now,
      request: request.id,
      also: create?.also,
    });
    if (result === "conflict" && attempt < ATTEMPTS) {
      await sleep(Math.random() * attempt * 2);
      continue;
    }
    requireDone(result);
    if (before) queues.reconcile.add(app.name);
    queues.deliver.add(rollout.id);
    return answer;
  }
}

/** For a deployer's change that is answered in one line. */
export async function steer(context: AppContext, mutate: (draft: Draft) => string): Promise<Reply> {
  await requireRole(context, "deployers");
  return { kind: "text", text: await change(context, mutate) };
}

async function requireCurrentButton(
  { request: { button, undoes }, rollouts }: AppContext,
  open: Rollout | undefined,
  creates: boolean,
): Promise<void> {
  if (!button || (creates && !open)) return;
  // A card may lag, and the way back means the same at every step of its rollout.
  if (open?.id === button.rollout && (undoes || open.status.turn === button.turn)) return;
  throw staleButton((await rollouts.get(button.rollout))?.rollout);
}

/** A request that was held up must not start again what was aborted meanwhile, or move the rollout that came next. */
async function requireNoEndingSince({ app, request, rollouts }: AppContext, open: Rollout | undefined): Promise<void> {
  const { receivedAt, isRedelivery, undoes } = request;
  if (receivedAt === undefined || undoes) return;
  // Its first delivery left no record if it was lost, or found Redis away.
  const sentAt = receivedAt - (isRedelivery ? LATEST_REDELIVERY_MS : 0);
  if (open && open.createdAt <= sentAt) return;
  const [last] = await rollouts.history(app.name, 0, 1);
  if (!last || last.at <= sentAt || last.isOutside) return;
  const cause = isRedelivery
    ? `Slack delivered this again, and it may be from before rollout ${last.id} was ${last.outcome}`
    : `Rollout ${last.id} was ${last.outcome} while this was on its way`;
  throw new Refusal("stale", `${cause}, so nothing was changed. If you still want it, ask again.`);
}

export function staleButton(rollout: Rollout | undefined): Refusal {
  return new Refusal("stale", "That button is out of date, so nothing was changed.", rollout?.status.lastDecision);
}

/** A step is refused, not queued, so that it does not start unwatched when the freeze ends. */
export async function requireNoFreeze({ app, redis, rollouts }: AppContext, { passes }: Asker): Promise<void> {
  const now = Date.now();
  const freeze = freezeFor({ freezes: freezesInForce(app, await freezesOf(redis, app.name), now) }, passes);
  if (!freeze || (await rollouts.open(app.name))?.rollout.spec.rollbackOf) return;
  const lasts =
    freeze.until === undefined ? "until someone unfreezes it" : `for another ${duration(freeze.until - now)}`;
  throw new Refusal(
    "frozen",
    `${app.name} is frozen ${lasts}: ${freeze.reason}\nAbort and rollback still work. A deployer who is an approver may add \`--emergency --reason TEXT\`.`,
  );
}

/** Limits and the deadline hold for the rest of the rollout. */
export function optionsAfter({ spec }: Rollout, { surge, unavailable, deadline }: Options): RolloutSpec["options"] {
  return {
    surge: surge ?? spec.options.surge,
    unavailable: unavailable ?? spec.options.unavailable,
    deadline: deadline ?? spec.options.deadline,
  };
}

/** An emergency covers the steps that are queued too. */
export function applyOptions(draft: Draft, options: Options, asker?: Asker): void {
  const { rollout } = draft;
  rollout.spec.options = optionsAfter(rollout, options);
  const passes = asker?.passes;
  if (!passes) return;
  for (const step of rollout.spec.queue)
    step.passes = { freezes: passes.freezes, approvals: passes.approvals || step.passes?.approvals === true };
  tell(
    draft,
    "alert",
    `declared an emergency, which passes ${passes.approvals ? "approvals and " : ""}the freezes now in force: ${options.reason}`,
    asker.by,
  );
}

export function requireOpen({ app, spec, status }: Rollout): void {
  if (status.phase === "open") return;
  const entry =
    spec.outcome?.kind === "aborted"
      ? "undone. Start again when its card says so; `skip CLUSTERS --reason TEXT` ends it without a cluster that is stuck"
      : "finalized. Start again when its card says so; `/rollout rollback` goes back now";
  throw new Refusal("state", `The rollout of ${app} is being ${entry}.`);
}

/** A typed step takes the place of the app's own. Returns what to tell the person of that. */
export function takeOver({ rollout }: Draft): string {
  const notice = isOnPath(rollout)
    ? " The rest of the app's steps is cancelled; `/rollout start` takes them up again."
    : "";
  Object.assign(rollout.spec, withoutPath(rollout.spec));
  return notice;
}

export function requireMovable(rollout: Rollout): void {
  requireOpen(rollout);
  if (rollout.spec.paused)
    throw new Refusal(
      "state",
      `The rollout is paused: ${explain(rollout.spec.paused.reason)}\nResume, retry or abort it first.`,
    );
  if (rollout.status.awaitsGit)
    throw new Refusal(
      "state",
      "The rollout is waiting for Git to carry the release. Commit the change on its card, or abort.",
    );
  if (isFinalizing(rollout))
    throw new Refusal("state", "The rollout is being finalized, which takes every cluster already.");
}

export async function askerPastFreeze(context: AppContext, options: Options): Promise<Asker> {
  await requireRole(context, "deployers");
  const asker = await askerOf(context, options);
  await requireNoFreeze(context, asker);
  return asker;
}
