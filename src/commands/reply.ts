import type { HistoryEntry } from "../planner/model/history.js";
import type { Change } from "../planner/model/release.js";
import type { RolloutStatus } from "../planner/model/status.js";
import type { PreviewStep } from "../planner/output/preview.js";
import type { AppStatus } from "./app-status.js";
import type { TypedVerb } from "./parse/command.js";

export interface Preview {
  steps: PreviewStep[];
  /** Their YAML if it was asked for, or true if it can be. */
  policies?: string | true;
}

/** Goes to the sender alone. Texts are plain, but for code in backticks. */
export type Reply =
  | { kind: "none" }
  | { kind: "text"; text: string }
  | { kind: "refusal"; text: string; since?: RolloutStatus["lastDecision"]; mayAct?: string[]; field?: string }
  | {
      kind: "confirm";
      app: string;
      texts: string[];
      changes: Change[];
      source: string;
      /** The release that it would take the place of. */
      replaces?: Change[];
      button: string;
      draft: string;
      preview?: Preview;
    }
  | { kind: "form"; draft: string; apps: string[]; asksRelease: boolean }
  | { kind: "status"; apps: AppStatus[] }
  | { kind: "clusters"; app: AppStatus }
  | ({ kind: "history" } & HistoryPage)
  | { kind: "logs"; title: string; text: string }
  | { kind: "help"; topic?: TypedVerb };

export const NO_REPLY: Reply = { kind: "none" };

export interface HistoryRow extends Pick<
  HistoryEntry,
  "id" | "at" | "by" | "changes" | "isRollback" | "reason" | "cause" | "endedBy" | "isOutside"
> {
  app: string;
  outcome: HistoryEntry["outcome"] | "open";
  /** The rollout that took it back. */
  rolledBackIn?: string;
  permalink?: string;
}

export interface HistoryPage {
  app: string;
  page: number;
  /** Set where it lists a span of time, and not a page. */
  since?: number;
  hasMore: boolean;
  entries: HistoryRow[];
}
