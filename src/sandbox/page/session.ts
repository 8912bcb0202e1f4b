import type { Action, Outcome, Setup } from "../demo/protocol.js";
import { byId } from "./dom.js";

export const setup = (await (await fetch("/setup")).json()) as Setup;

export const userSelect = byId<HTMLSelectElement>("user");

export function notify(problem: string | undefined): void {
  byId("notice").textContent = problem ?? "";
}

/** Does something in Slack as the chosen user. */
export async function act(action: Action): Promise<Outcome> {
  const outcome = await fetch(`/act?user=${userSelect.value}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(action),
  }).then(
    (response) => response.json() as Promise<Outcome>,
    (): Outcome => ({ error: "The demo has stopped." }),
  );
  notify(outcome.error);
  return outcome;
}
