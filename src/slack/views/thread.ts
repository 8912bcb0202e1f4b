// Audit entries as messages.
import type { App } from "../../config/schema.js";
import type { AuditEntry } from "../../store/commit.js";
import { LIMITS } from "../limits.js";
import { buttons, clip, escape, mention, type Message, sections, time } from "./kit.js";

/** Leaves room in a section for the mentions that follow. */
const LONGEST_ENTRY = 2400;

/** These also reach the channel. */
export function isLoud({ kind }: AuditEntry): boolean {
  return kind === "alert" || kind === "ending" || kind === "approval-request";
}

/** `owner` is called to alerts. A person who merely acted is named, as Slack has no way to do that without a mention. */
export function entriesMessage(entries: AuditEntry[], app: App | undefined, owner?: string): Message {
  const lines = entries.map((entry) => {
    const { at, kind, by, text } = entry;
    const sentence = `${by ? `${mention(by)} ` : ""}${clip(escape(text), LONGEST_ENTRY)}`;
    if (!isLoud(entry)) return `${time(at, "{time_secs}")}  ${sentence}`;
    const called =
      kind === "approval-request"
        ? (app?.approvers.slice(0, 20) ?? [])
        : kind === "alert" && owner && owner !== by
          ? [owner]
          : [];
    const icon = { alert: "🚨", ending: "🏁" }[kind as string] ?? "✋";
    return [`${icon} *${escape(entry.app ?? "")}:* ${sentence}`, ...called.map(mention)].join(" ");
  });
  const offers = entries
    .flatMap(({ offer }) => offer ?? [])
    .map(({ action, label, value, confirm }) => ({ action, label, value, confirm }));
  return { text: clip(lines.join("\n"), LIMITS.fallback), blocks: [...sections(lines), ...buttons(offers)] };
}
