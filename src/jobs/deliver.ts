// Brings Slack up to date with one rollout, or with a channel's notices. It can be repeated at any point.
import { hash, randomUUID } from "node:crypto";
import type { WebClient } from "@slack/web-api";
import { abortFor } from "../planner/actions/abort.js";
import { draftOf } from "../planner/context.js";
import { explain, type Reason } from "../planner/model/reasons.js";
import { currentRelease, type Rollout, totalSequence } from "../planner/model/rollout.js";
import type { Services } from "../services.js";
import { tellPrivately } from "../slack/client.js";
import { EDITS, RESERVE } from "../slack/limits.js";
import { Deferred, didNothing, editPost, paced, postOnce, refusalOf } from "../slack/post.js";
import { postEntries } from "../slack/thread.js";
import { card } from "../slack/views/card.js";
import { offersFor } from "../slack/views/offers.js";
import { replyMessage } from "../slack/views/reply.js";
import { cardRefused, type Delivery } from "../store/deliveries.js";
import type { Stored } from "../store/rollouts.js";

const PROGRESS_EVERY_MS = 1000;
const RETRY_MS = 1000;
/** Each try spends a token that all rollouts share, and a refusal seldom mends itself. */
const REFUSED_RETRY_MS = 10_000;
/** An edit that got no answer, or whose worker stood still, may land this much later, on top of newer ones. */
const LATE_EDIT_MS = 15_000;
const SPREAD_MS = 100;
const UNCONFIRMED = "unconfirmed";
/** The card stays as it is for good, so a new one follows when there is more to tell than progress. */
const NOT_EDITABLE = ["edit_window_closed", "cant_update_message"];
/** Whoever asked is no longer watching by then, so a rollout without a card does not start later. */
const FIRST_CARD_MS = 120_000;

export async function deliver(services: Services, slack: WebClient, id: string): Promise<void> {
  const { deliveries, rollouts, queues, log } = services;
  // Read before the record, so that a change in between stays due.
  const delivery = await deliveries.get(id);
  const stored = id.startsWith("#") ? undefined : await rollouts.get(id);

  const awaitsCard = stored !== undefined && !hasBegun(stored.rollout, delivery);
  if (awaitsCard && !stored.rollout.spec.outcome && Date.now() - stored.rollout.createdAt > FIRST_CARD_MS)
    return callOff(services, slack, stored, delivery, "Its card could not be posted for two minutes");

  const waitAfter = async (step: () => Promise<void>): Promise<number> => {
    try {
      await step();
      return Infinity;
    } catch (error) {
      if (error instanceof Deferred) return error.wait;
      log.warn({ delivery: id, cause: (error as Error).message }, "Slack delivery failed");
      const refusal = refusalOf(error);
      if (!refusal) return RETRY_MS;
      if (!awaitsCard || delivery.card) return REFUSED_RETRY_MS;
      const cause = `The bot cannot post in this channel (${refusal})`;
      const advice = /not_in_channel|channel_not_found/.test(refusal) ? "Invite it with `/invite`" : "Let it post here";
      if (stored.rollout.spec.outcome) await deliveries.update(id, { refused: refusal });
      else await callOff(services, slack, stored, delivery, cause, `${advice} and try again.`, refusal);
      return Infinity;
    }
  };
  const cardWait = stored ? await waitAfter(() => drawCard(services, slack, stored.rollout, delivery)) : Infinity;
  const hasPlace = stored ? Boolean(delivery.card) : id.startsWith("#");
  const postWait = hasPlace
    ? await waitAfter(() => postEntries(services, slack, id, stored?.rollout, delivery))
    : Infinity;

  const wait = Math.min(cardWait, postWait);
  const goOnAt = wait === Infinity ? undefined : Date.now() + wait;
  await deliveries.settle(id, delivery, goOnAt);
  if (goOnAt !== undefined) queues.deliver.addAfter(id, wait);
}

/** A rollback, and a rollout that was found again in Karmada, have begun though the store knows of no card. */
function hasBegun(rollout: Rollout, { drawnAt }: Delivery): boolean {
  return Boolean(drawnAt ?? rollout.spec.rollbackOf) || totalSequence(rollout) > 0;
}

/** Updates `delivery` along with the store. */
async function drawCard(services: Services, slack: WebClient, rollout: Rollout, delivery: Delivery): Promise<void> {
  const { apps, deliveries, queues } = services;
  const { id, channel } = rollout;
  const { outcome } = rollout.spec;
  const { waiting } = rollout.status;
  const now = Date.now();
  const message = card(rollout, apps.get(rollout.app), now);
  const needsPerson =
    waiting?.kind === "approval" || waiting?.kind === "person" || (outcome?.kind === "aborted" && !outcome.by);
  const state = {
    drawn: hash("sha1", JSON.stringify(message)),
    attention: hash(
      "sha1",
      JSON.stringify([offersFor(rollout), needsPerson, rollout.status.phase === "closed", rollout.status.lastDecision]),
    ),
    drawnAt: String(now),
    offered: waiting?.kind === "click" ? String(rollout.status.turn) : "nothing",
  };
  const remember = async (expected: Delivery, fields: Delivery): Promise<void> => {
    if (!(await deliveries.swap(id, expected, fields))) throw new Deferred(0);
    Object.assign(delivery, fields);
  };

  if (!delivery.card) {
    // A rollout that was called off for want of a channel gets no card later.
    if (delivery.refused) return;
    const { ts } = await postOnce(
      services,
      slack,
      {
        delivery: id,
        mark: "unsureCard",
        expect: { card: "" },
        key: `${id}/card`,
        count: 0,
        channel,
        message,
        reserve: RESERVE.post.card,
      },
      delivery.unsureCard,
    );
    // A card that was found may show an earlier state.
    await remember(
      { card: "" },
      {
        ...state,
        ...(delivery.unsureCard && { drawn: "", attention: "" }),
        card: ts,
        unsureCard: "",
        responseUrl: "",
      },
    );
    queues.reconcile.add(rollout.app);
    const { permalink = "" } = await slack.chat
      .getPermalink({ channel, message_ts: ts })
      .catch(() => ({ permalink: "" }));
    await remember({ card: ts }, { permalink });
  }
  const redrawIn = (): number => (delivery.redrawAt ? Number(delivery.redrawAt) - now : Infinity);
  if (state.drawn === delivery.drawn && !delivery.redrawAt) return;
  if (state.drawn === delivery.drawn && redrawIn() > 0) throw new Deferred(redrawIn());

  const urgency = state.attention === delivery.attention ? "progress" : needsPerson ? "alert" : "buttons";
  const early = Number(delivery.drawnAt) + PROGRESS_EVERY_MS - now;
  if (urgency === "progress" && early > 0) throw new Deferred(early);
  const ts = delivery.card ?? "";
  const edit = async (): Promise<void> => {
    // After a lost answer, or an edit that crossed another worker's, what the card shows is unknown.
    const { offered = "" } = delivery;
    const drawing = { drawn: `${UNCONFIRMED} ${randomUUID()}` };
    const redraw = delivery.drawn?.startsWith(UNCONFIRMED) ? { redrawAt: String(now + LATE_EDIT_MS) } : undefined;
    await remember({ card: ts }, { ...drawing, ...redraw, offered: state.offered });
    try {
      await editPost(slack, channel, ts, message);
      await remember(drawing, { ...state, ...(redrawIn() <= 0 && { redrawAt: "" }) });
    } catch (error) {
      await deliveries.update(id, didNothing(error) ? { drawn: "", offered } : { drawn: UNCONFIRMED });
      const refusal = refusalOf(error) ?? "";
      if (refusal !== "message_not_found" && !(NOT_EDITABLE.includes(refusal) && urgency !== "progress")) throw error;
      await remember({ card: ts }, { card: "" });
      throw new Deferred(0);
    }
  };
  await paced(services, EDITS, RESERVE.edit[urgency], edit).catch(async (error: unknown) => {
    if (!(error instanceof Deferred) || error.wait === 0 || urgency === "alert") throw error;
    // Or every card that waits would be drawn again for each token, which only one of them gets.
    throw new Deferred(error.wait + Math.round(Math.random() * SPREAD_MS * (await deliveries.backlog())));
  });
  if (delivery.redrawAt) throw new Deferred(redrawIn());
}

/** Without a card nothing has been written, so the rollout simply ends. */
async function callOff(
  { rollouts, queues }: Services,
  slack: WebClient,
  stored: Stored,
  { responseUrl }: Delivery,
  cause: string,
  advice = "Type the command again.",
  refusal?: string,
): Promise<void> {
  const draft = draftOf(stored.rollout, Date.now());
  const reason: Reason = { code: "CardNotPosted", text: cause };
  abortFor(draft, reason);
  const { rollout, events, now } = draft;
  const also = refusal ? [cardRefused(rollout.id, refusal)] : [];
  const result = await rollouts.save(rollout, { before: stored, events, now, due: now, also });
  if (result !== "done") throw new Error("the rollout changed while it was being called off");
  queues.reconcile.add(rollout.app);
  queues.deliver.add(rollout.id);
  const to = { channel: rollout.channel, user: currentRelease(rollout).by, responseUrl };
  await tellPrivately(slack, to, replyMessage({ kind: "refusal", text: `${explain(reason)} ${advice}` }));
}
