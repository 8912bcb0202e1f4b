import { setTimeout as sleep } from "node:timers/promises";
import { callBot, Unavailable } from "../api/client.js";
import { type Status, STATUS_PATH, statusAnswer } from "../api/protocol.js";
import { duration } from "../common/values.js";

/** 1 is any error. `idle`: there is nothing to roll out, or to wait for. */
export const EXIT = { finalized: 0, aborted: 2, superseded: 3, timeout: 4, idle: 5, degraded: 6 };
const LOOK_AGAIN_MS = 1000;

export interface WaitOptions {
  app: string;
  wait?: boolean;
  timeout?: string;
  json?: boolean;
}

export function deadlineOf({ wait, timeout = wait ? "1h" : "1m" }: WaitOptions): number {
  const parsed = duration.safeParse(timeout);
  if (!parsed.success) throw new Error(`--timeout: ${parsed.error.issues[0]?.message}`);
  return Date.now() + parsed.data;
}

export async function status(options: WaitOptions & { id?: string }, deadline = deadlineOf(options)): Promise<void> {
  const { app, wait, json } = options;
  try {
    for (let { id } = options, shown = ""; ; await sleep(LOOK_AGAIN_MS)) {
      const query = new URLSearchParams({ app, ...(id !== undefined && { id }) });
      const answer = await callBot(`${STATUS_PATH}?${query.toString()}`, statusAnswer, deadline);
      const text = json ? JSON.stringify(answer) : describe(answer);
      if (text !== shown) console.log((shown = text));
      if (!wait) return;
      if (answer.state !== "staged" && answer.state !== "open") return void (process.exitCode = EXIT[answer.state]);
      if (Date.now() >= deadline) break;
      id = answer.id;
    }
  } catch (error) {
    if (!wait || !(error instanceof Unavailable)) throw error;
    console.error(`rollout-bot: ${error.message}`);
  }
  console.error("rollout-bot: no result within --timeout. This stops no rollout.");
  process.exitCode = EXIT.timeout;
}

function describe({ app, state, text, clusters }: Status): string {
  const rows =
    state === "open" || state === "degraded"
      ? clusters.map(({ name, stage, condition, pods }) => {
          const seen = pods ? ` (${pods.ready} new pods ready, ${pods.unready} not ready, ${pods.other} others)` : "";
          return `  ${name}: ${stage}, ${condition}${seen}`;
        })
      : [];
  return [`${app}: ${state}. ${text}`, ...rows].join("\n");
}
