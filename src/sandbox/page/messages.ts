import type { Message } from "../slack/blocks.js";
import { drawBlocks } from "./blocks.js";
import { el, sync } from "./dom.js";

interface Row {
  message: Message;
  replies?: number;
  /** A reply that was also sent to the channel, seen there. */
  broadcast?: boolean;
  /** Follows another reply, so it goes without the sender's name. */
  compact?: boolean;
}

function drawRow({ message, replies, broadcast, compact }: Row): HTMLElement {
  const time = new Date(Number(message.ts) * 1000).toLocaleTimeString([], { timeStyle: "short" });
  const content = el(
    "div",
    "content",
    !!message.visibleTo && el("div", "aside", "Only visible to you"),
    !compact && el("div", "byline", el("strong", {}, "Rollout"), el("span", "app", "APP"), el("time", {}, time)),
    broadcast && el("div", "aside", "replied to ", el("a", { href: `#${message.thread_ts}` }, "a thread")),
    drawBlocks(message),
    !!replies &&
      el("a", { className: "replies", href: `#${message.ts}` }, replies === 1 ? "1 reply" : `${replies} replies`),
  );
  const className = `message ${message.visibleTo ? "private" : ""} ${compact ? "compact" : ""}`;
  return el("article", className, el("div", { className: "avatar", ariaHidden: "true" }), content);
}

/** Follows new messages only for a reader who is already at the end. */
function show(list: HTMLElement, rows: Row[]): void {
  const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 60;
  sync(list, rows, drawRow);
  if (atEnd) list.scrollTop = list.scrollHeight;
}

export function showChannel(list: HTMLElement, messages: Message[]): void {
  const rows = messages
    .filter((message) => !message.thread_ts || message.subtype)
    .map((message) => ({
      message,
      broadcast: !!message.thread_ts,
      replies: messages.filter((reply) => reply.thread_ts === message.ts && !reply.visibleTo).length,
    }));
  show(list, rows);
}

export function showThread(list: HTMLElement, messages: Message[], ts: string): void {
  const thread = messages.filter((message) => message.ts === ts || message.thread_ts === ts);
  show(
    list,
    thread.map((message, index) => ({ message, compact: index > 1 && !message.visibleTo })),
  );
}
