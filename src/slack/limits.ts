import type { Bucket } from "../store/buckets.js";

/** Slack's sizes, in characters or items. */
export const LIMITS = {
  messageBlocks: 50,
  /** All of a message's blocks as JSON. Slack refuses them from about 11,000 characters. */
  message: 10_000,
  viewBlocks: 100,
  /** Slack takes 250 kB, and some characters are several bytes. */
  view: 180_000,
  section: 3000,
  header: 150,
  contextItems: 10,
  buttonText: 75,
  confirmTitle: 100,
  confirmText: 300,
  options: 100,
  fallback: 1000,
};

/** A little under Slack's rates: about one post a second in a channel, and 50 edits a minute in the whole workspace. */
export const EDITS: Bucket = { name: "slack:update", size: 30, refill: 1250 };

/** `views.publish` takes about 100 calls a minute. */
export const HOMES: Bucket = { name: "slack:home", size: 40, refill: 1000 };

export function postsIn(channel: string): Bucket {
  return { name: `slack:post:${channel}`, size: 4, refill: 1050 };
}

/** Tokens that each kind of message leaves for the more urgent kinds. */
export const RESERVE = {
  edit: { alert: 0, buttons: 4, progress: 15 },
  post: { alert: 0, card: 1, routine: 2 },
};
