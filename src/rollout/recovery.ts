// Records rebuilt from the snapshot that each of the bot's policies carries.
import { abort } from "./intents.js";
import type { BotObject, Rollout } from "./model.js";
import { decide, type Draft } from "./pass.js";

/** Far enough ahead that no write which a worker has already planned can follow. */
const REVISION_LEAP = 1000;

function outrank({ revisions }: Rollout): void {
  for (const object of Object.keys(revisions) as BotObject[]) revisions[object] += REVISION_LEAP;
}

/** Decisions since the snapshot are lost, so nothing is written, or deleted, until a person chooses. */
export function recover(draft: Draft): void {
  const { rollout } = draft;
  const choices = rollout.outcome
    ? "Resume to finish its ending."
    : "Resume to continue from where it stands, or abort to undo it.";
  const reason = `Redis lost this rollout, and the bot found it again in Karmada. It is changing nothing. ${choices}`;
  outrank(rollout);
  Object.assign(rollout, { queue: [], existing: [], recovered: true, paused: { reason } });
  // Buttons on the lost card must not count.
  rollout.turn += REVISION_LEAP;
  decide(draft, "alert", reason);
}

export function abortOffline(draft: Draft, by: string): void {
  const { rollout } = draft;
  outrank(rollout);
  rollout.existing = [];
  rollout.abortedOffline = true;
  if (rollout.outcome) Object.assign(rollout, { recovered: undefined, paused: undefined });
  else abort(draft, "aborted the rollout from the command line.", { by });
}
