import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/control-plane.js";
import type { Change, Rollout } from "../rollout/model.js";
import type { PreviewStep } from "../rollout/preview.js";
import type { Services } from "../services.js";
import type { Directory } from "./access.js";
import type { HistoryPage } from "./history.js";
import type { Verb } from "./parse.js";
import { Refusal } from "./refusal.js";
import type { AppStatus } from "./status.js";

export interface Request {
  user: string;
  channel: string;
  /** The same when Slack delivers it again. */
  id: string;
  /** What the person did, for the record: "typed `/rollout abort`". */
  act: string;
  /** What they typed after `/rollout`, without secrets. */
  line?: string;
  responseUrl?: string;
  /** What a clicked button was drawn for. */
  button?: { rollout: string; turn: number; gate?: string };
  /** An abort or a rollback, which no other traffic and no outage of Slack's API holds up. */
  undoes?: boolean;
  /** What the person has seen and agreed to. */
  agreed?: string;
}

export interface Context extends Services {
  request: Request;
  directory: Directory;
}

export interface AppContext extends Context {
  app: App;
}

export interface Preview {
  steps: PreviewStep[];
  /** Their YAML if it was asked for, or true if it can be. */
  policies?: string | true;
}

/** Goes to the sender alone. Texts are plain, but for code in backticks. */
export type Reply =
  | { kind: "none" }
  | { kind: "text"; text: string }
  | { kind: "refusal"; text: string; since?: Rollout["lastDecision"]; mayAct?: string[]; field?: string }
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
  | { kind: "help"; topic?: Verb };

export const NO_REPLY: Reply = { kind: "none" };

export function livePlane({ planes, app }: Pick<AppContext, "planes" | "app">): ControlPlane {
  const plane = planes.of(app);
  const problem = plane.problemFor(app.workload);
  if (problem)
    throw new Refusal(
      "unavailable",
      `The bot cannot see Karmada just now (${problem}). Nothing was changed; try again shortly.`,
    );
  return plane;
}
