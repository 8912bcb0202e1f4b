// The channel's message about a release that is held or staged, and its button.
import type { App } from "../config/schema.js";
import type { Change } from "../planner/model/release.js";
import type { Rollout } from "../planner/model/rollout.js";
import { fieldWords, listOf, sentences } from "../planner/model/words.js";
import type { AuditEntry } from "../store/commit.js";
import type { Offer } from "./context.js";

const MOST_CHANGES = 8;

export function changeList(changes: Change[]): string[] {
  const quoted = (value: string): string => `\`${value.replaceAll("`", "'").replace(/\s/g, " ").slice(0, 200)}\``;
  const line = ({ from, to, ...change }: Change): string =>
    `• ${fieldWords(change)} ${from === undefined ? "added" : `${quoted(from)} →`} ${to === undefined ? "removed" : quoted(to)}`;
  const more = changes.length > MOST_CHANGES ? [`and ${changes.length - MOST_CHANGES} more changes`] : [];
  return [...changes.slice(0, MOST_CHANGES).map(line), ...more];
}

export function jobsNote({ before }: App): string {
  return before.length > 0
    ? `This first runs ${listOf(
        before.map(({ name }) => `Job ${name}`),
        3,
      )}.`
    : "";
}

export function startButton(app: App, replaces: boolean, offer: Offer): NonNullable<AuditEntry["offer"]>[0] {
  const steps = app.steps
    ? `Run the steps of ${app.name}: ${app.steps.join(", then ")}.`
    : "Start in one cluster. No other changes until someone goes on.";
  const confirm = replaces ? "You will see the steps before anything changes." : sentences(jobsNote(app), steps);
  return { action: "start", label: replaces ? "Replace" : "Start", value: { app: app.name, ...offer }, confirm };
}

export function openNote({ id }: Rollout, replaces: boolean): string {
  return `Rollout ${id} is open${replaces ? ", and this can replace its release" : "; this can start after it"}.`;
}
