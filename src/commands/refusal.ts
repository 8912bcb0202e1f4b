import type { Rollout } from "../rollout/model.js";

export type RefusalCode =
  "syntax" | "unknown" | "forbidden" | "release" | "state" | "idle" | "stale" | "frozen" | "limit" | "unavailable";

/** A request that changes nothing. The message goes to the sender alone and says what to do next. */
export class Refusal extends Error {
  constructor(
    readonly code: RefusalCode,
    message: string,
    /** What happened since the button was drawn. */
    readonly since?: Rollout["lastDecision"],
  ) {
    super(message);
  }
}
