import type { RolloutStatus } from "../planner/model/status.js";

export type RefusalCode =
  | "syntax"
  | "unknown"
  | "forbidden"
  | "release"
  | "state"
  | "idle"
  | "stale"
  | "frozen"
  | "upstream"
  | "limit"
  | "unavailable";

/** A request that changes nothing. The message goes to the sender alone and says what to do next. */
export class Refusal extends Error {
  constructor(
    readonly code: RefusalCode,
    message: string,
    /** What happened since the button was drawn. */
    readonly since?: RolloutStatus["lastDecision"],
  ) {
    super(message);
  }

  /** The users and user groups who could do it. */
  mayAct?: string[];
  /** The option at fault, for a form to show this under. */
  field?: string;

  with(details: Pick<Refusal, "mayAct" | "field">): this {
    return Object.assign(this, details);
  }

  /** Puts the person's own line right. It never drops a word of theirs, so the hint is no wider than what they typed. */
  correct?: (line: string) => string;

  correcting(from: RegExp | string, to: string): this {
    const words = typeof from === "string" ? from.replace(/\W/g, "\\$&") : from.source;
    this.correct = (line) =>
      line
        .replace(new RegExp(`(?<=^|[ ,])${words}(?=$|[ ,])`, "i"), () => to)
        .replace(", --", " --")
        .replace(",--", " --");
    return this;
  }
}
