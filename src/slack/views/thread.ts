// Audit entries as messages.
import type { App } from "../../config/schema.js";
import { currentRelease, type Rollout } from "../../planner/model/rollout.js";
import type { AuditEntry } from "../../store/commit.js";
import { LIMITS } from "../limits.js";
import { buttons, clip, escape, link, mention, type Message, sections, time } from "./kit.js";
import { offersFor } from "./offers.js";

/** Leaves room in a section for the mentions that follow. */
const LONGEST_ENTRY = 2400;

/** These also reach the channel. */
export function isLoud({ kind }: AuditEntry): boolean {
  return kind === "alert" || kind === "ending" || kind === "approval-request";
}

/** Whoever brought the release is called to alerts. A person who merely acted is named, as Slack has no way to do that without a mention. */
export function entriesMessage(entries: AuditEntry[], app: App | undefined, rollout?: Rollout): Message {
  const owner = rollout && currentRelease(rollout).by;
  const lines = entries.map((entry) => {
    const { at, kind, by, text } = entry;
    const sentence = `${by ? `${mention(by)} ` : ""}${clip(escape(text), LONGEST_ENTRY)}${entry.link ? `\n${link(entry.link.url, entry.link.label)}` : ""}`;
    if (!isLoud(entry)) return `${time(at, "{time_secs}")}  ${sentence}`;
    const called =
      kind === "approval-request"
        ? (app?.approvers.slice(0, 20) ?? [])
        : kind === "alert" && owner && owner !== by
          ? [owner]
          : [];
    const icon = { alert: "🚨", ending: "🏁" }[kind as string] ?? "✋";
    return [icon, ...(entry.app ? [`*${escape(entry.app)}:*`] : []), sentence, ...called.map(mention)].join(" ");
  });
  // By then the card may be far up the channel.
  const isRelapse = rollout?.status.degraded && entries.some(({ kind }) => kind === "alert");
  const offers = isRelapse ? offersFor(rollout) : entries.flatMap(({ offer }) => offer ?? []);
  return { text: clip(lines.join("\n"), LIMITS.fallback), blocks: [...sections(lines), ...buttons(offers)] };
}
