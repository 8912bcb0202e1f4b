import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import type { Services } from "../services.js";

/** The user of a request that nobody made. */
export const AUTO_START = "autoStart";

/** The held revision or the staged release that a button was drawn for. */
export interface Offer {
  revision?: string;
  candidate?: string;
}

export interface Request {
  offer?: Offer;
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
  /** When it reached the bot. */
  receivedAt?: number;
  /** Slack has sent it before, and does not say when. */
  isRedelivery?: boolean;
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

export function livePlane({ planes, app }: Pick<AppContext, "planes" | "app">): ControlPlane {
  const plane = planes.of(app);
  const problem = plane.problemFor(...app.workloads);
  if (problem)
    throw new Refusal(
      "unavailable",
      `The bot cannot see Karmada just now (${problem}). Nothing was changed; try again shortly.`,
    );
  return plane;
}

export interface Directory {
  /** With `orLastKnown`, an earlier answer stands in where Slack gives none. */
  membersOf(group: string, orLastKnown?: boolean): Promise<string[]>;
  timeZoneOf(user: string): Promise<string | undefined>;
  /** A guest, or someone of another organisation. */
  isOutsider(user: string, orLastKnown?: boolean): Promise<boolean>;
}
