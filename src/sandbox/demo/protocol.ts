// What the page and its server say to each other. Types only: the browser's code imports this too.
import type { Home, Message, Modal } from "../slack/blocks.js";

export interface Setup {
  /** The address of the Karmada API server, when it is a real one. */
  realKarmada?: string;
  channel: { id: string; name: string };
  users: { id: string; name: string }[];
  apps: string[];
  /** The sample app is there, and takes commits. */
  canPush: boolean;
  suggestions: { label: string; command: string }[];
}

/** Slack as one person sees it. */
export interface Chat {
  /** Oldest first, replies and this person's ephemerals included. */
  messages: Message[];
  modal?: Modal;
  home?: Home;
}

export interface PodPicture {
  name: string;
  tag: string;
  /** The tag, and whatever else sets this pod apart from those that its cluster ran at first. */
  version: string;
  state: "starting" | "ready" | "failing" | "stopping";
  reason?: string;
  /** Belongs to the bot's canary workload, as a wave's new pods do too. */
  isCanary: boolean;
}

/** The share of a cluster's requests that each version gets. */
export type RequestsPicture = { version: string; percent: number }[];

export interface FleetPicture {
  clusters: { name: string; pods: PodPicture[]; requests?: RequestsPicture; error?: string }[];
  error?: string;
}

export type Commit = "good" | "bad";

export type Action =
  | { type: "push"; commit: Commit }
  | { type: "command"; text: string }
  /** Carries the surface as it was drawn, so a click on an outdated card is outdated for the bot too. */
  | { type: "click"; surface: Message | Home | Modal; button: number }
  | { type: "submit"; values: Record<string, string> }
  | { type: "closeModal" }
  | { type: "openHome" };

export interface Outcome {
  error?: string;
  /** A form's errors, by block id. */
  errors?: Record<string, string>;
}
