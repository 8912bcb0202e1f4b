// Records rebuilt from the one that each of the bot's policies carries.
import { decide, type Draft } from "../context.js";
import { explain, type Reason } from "../model/reasons.js";
import { type Rollout, sequenceOf } from "../model/rollout.js";
import { viewOf, workloadsOf } from "../model/workloads.js";
import { objectsOf } from "../traffic/objects.js";
import { abort } from "./abort.js";

/** Far enough ahead that no write which a worker has already planned can follow. */
const LEAP = 1000;

function outrank(rollout: Rollout): void {
  for (const own of workloadsOf(rollout)) {
    const { status } = own;
    for (const key of objectsOf(own)) {
      const { sequence = 0, hash = "" } = status.objects[key] ?? {};
      status.objects[key] = { sequence: sequence + LEAP, hash };
    }
  }
}

/** No button or write that was made for the stored record may count for the one that replaces it. */
export function keepAhead(rollout: Rollout, stored: Rollout): void {
  rollout.status.turn = Math.max(rollout.status.turn, stored.status.turn);
  for (const own of workloadsOf(rollout)) {
    const { workload, status } = own;
    for (const key of objectsOf(own)) {
      const object = (status.objects[key] ??= { sequence: 0, hash: "" });
      object.sequence = Math.max(object.sequence, sequenceOf(viewOf(stored, workload), key));
    }
  }
}

/** Decisions since the record was written are lost, so nothing is written, or deleted, until a person chooses. */
export function recover(draft: Draft): void {
  const { spec, status } = draft.rollout;
  const reason: Reason = { code: "Recovered", cause: { code: spec.outcome ? "ResumeToEnd" : "ResumeOrAbort" } };
  outrank(draft.rollout);
  Object.assign(spec, { queue: [], paused: { reason } });
  // Buttons on the lost card must not count.
  Object.assign(status, { recovered: true, turn: status.turn + LEAP });
  decide(draft, "alert", explain(reason));
}

export function abortOffline(draft: Draft, by: string): void {
  const { spec, status } = draft.rollout;
  outrank(draft.rollout);
  status.abortedOffline = true;
  if (spec.outcome) status.recovered = spec.paused = undefined;
  else abort(draft, "aborted the rollout from the command line.", by);
}
