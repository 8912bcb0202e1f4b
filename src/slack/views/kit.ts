// Block Kit parts that are always within Slack's limits, and the escaping that keeps text from becoming markup.
import type { types } from "@slack/bolt";
import { redactValue } from "../../common/redact.js";
import type { Change } from "../../planner/model/release.js";
import { listOf } from "../../planner/model/words.js";
import { LIMITS } from "../limits.js";

export type Block = types.KnownBlock;

export interface Message {
  /** For notifications and screen readers. */
  text: string;
  blocks: Block[];
}

export function escape(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function clip(text: string, most: number): string {
  // Never ends inside an entity, a link or a surrogate pair.
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/&\w*$|<[^>]*$|[\uD800-\uDBFF]$/, "")}…`;
}

export function code(text: string, most = 200): string {
  return `\`${escape(clip(text.replaceAll("`", "'").replace(/\s/g, " "), most)) || '""'}\``;
}

export function mention(id: string): string {
  if (id.startsWith("S")) return `<!subteam^${id}>`;
  return /^[UW][A-Z0-9]+$/.test(id) ? `<@${id}>` : escape(id);
}

export function link(url: string | undefined, label: string): string {
  return url ? `<${escape(url).replaceAll("|", "%7C")}|${escape(label)}>` : escape(label);
}

/** Shown in each reader's own time zone. */
export function time(at: number, format = "{date_short_pretty} {time}"): string {
  if (Number.isNaN(new Date(at).getTime())) return "an unknown time";
  return `<!date^${Math.floor(at / 1000)}^${format}|${new Date(at).toISOString().slice(0, 19).replace("T", " ")} UTC>`;
}

function mrkdwn(text: string): types.MrkdwnElement {
  return { type: "mrkdwn", text: clip(text, LIMITS.section), verbatim: true };
}

export function plain(text: string, most: number): types.PlainTextElement {
  return { type: "plain_text", text: clip(text, most), emoji: false };
}

export function header(text: string): Block {
  return { type: "header", text: { ...plain(text, LIMITS.header), emoji: true } };
}

export function section(text: string): Block {
  return { type: "section", text: mrkdwn(text) };
}

/** As many sections as the lines need. */
export function sections(lines: string[], wrap = (text: string): string => text): Block[] {
  const room = LIMITS.section - wrap("").length;
  const chunks: string[] = [];
  for (const line of lines.map((each) => clip(each, room))) {
    const last = chunks.at(-1);
    if (last !== undefined && last.length + line.length < room) chunks[chunks.length - 1] = `${last}\n${line}`;
    else chunks.push(line);
  }
  return chunks.filter((chunk) => chunk.trim()).map((chunk) => section(wrap(chunk)));
}

export function codeSections(text: string): Block[] {
  return sections(escape(text.trimEnd()).replaceAll("```", "'''").split("\n"), (chunk) => `\`\`\`${chunk}\`\`\``);
}

export function context(...items: (string | false | undefined)[]): Block[] {
  const text = items.filter(Boolean).join("  ·  ");
  return text ? [{ type: "context", elements: [mrkdwn(text)] }] : [];
}

export interface ButtonSpec {
  action: string;
  label: string;
  value: unknown;
  style?: "primary" | "danger";
  confirm?: string;
}

export function buttons(specs: ButtonSpec[]): Block[] {
  const elements = specs.map(({ action, label, value, style, confirm }): types.Button => ({
    type: "button",
    action_id: action,
    text: plain(label, LIMITS.buttonText),
    value: JSON.stringify(value),
    style,
    confirm: confirm
      ? {
          title: plain(`${label}?`, LIMITS.confirmTitle),
          text: plain(confirm, LIMITS.confirmText),
          confirm: plain(label.split(" ")[0] ?? label, 30),
          deny: plain("Not now", 30),
          style,
        }
      : undefined,
  }));
  return elements.length > 0 ? [{ type: "actions", elements }] : [];
}

export function sizeOf(blocks: Block[]): number {
  return JSON.stringify(blocks).length;
}

/** Cuts `body` from its end, and says so, until it fits in a message with `foot`, which has the buttons. */
export function fit(body: Block[], foot: Block[] = [], most = LIMITS.messageBlocks, size = LIMITS.message): Block[] {
  if (body.length + foot.length <= most && sizeOf([...body, ...foot]) <= size) return [...body, ...foot];
  const end = [...context("The rest does not fit in a Slack message."), ...foot];
  let room = size - sizeOf(end);
  return [...body.slice(0, most - end.length).filter((block) => (room -= sizeOf([block])) >= 0), ...end];
}

/** Earlier releases stored the value of an init container's variable, under a field of this form. */
const STORED_IN_CLEAR = /^initContainers\.[^.]+\.env\.(.+?)(\.value)?$/;

export function changeLine(change: Change): string {
  const { field } = change;
  const variable = STORED_IN_CLEAR.exec(field)?.[1] ?? "";
  const [from, to] = [change.from, change.to].map((value) => value && redactValue(variable, value));
  // Of two images from one repository, only what differs is worth reading.
  const repository = field.endsWith("image") ? /^.*\/[^:@]*[:@]|^[^:@]*[:@]/.exec(from ?? "")?.[0] : undefined;
  const short = (value: string): string =>
    code(repository && to?.startsWith(repository) ? value.slice(repository.length) : value, 120);
  const values =
    from === undefined
      ? `added ${short(to ?? "")}`
      : to === undefined
        ? `removed ${short(from)}`
        : `${short(from)} → ${short(to)}`;
  return `${escape(clip(field, 100))} ${values}${change.workloads ? ` (${listOf(change.workloads, 4)})` : ""}`;
}

export function changeLines(changes: Change[], most = 8): string[] {
  const more = changes.length > most ? [`and ${changes.length - most} more changes`] : [];
  return [...changes.slice(0, most).map(changeLine), ...more];
}
