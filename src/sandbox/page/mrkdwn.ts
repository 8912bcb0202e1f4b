import type { Text } from "../slack/blocks.js";
import { type Child, el } from "./dom.js";
import { setup } from "./session.js";

const STYLES = { "*": "strong", _: "em", "~": "s" } as const;

// A style mark counts only at the edge of a word, so snake_case and 2*3*4 stay as they are.
const INLINE = new RegExp(
  [
    "`(?<code>[^`\\n]+)`",
    "<(?<token>[^<>\\n]+)>",
    "(?<![\\p{L}\\p{N}])(?<mark>[*_~])(?=\\S)(?<styled>(?:`[^`\\n]+`|<[^<>\\n]+>|[^`<\\n])+?)(?<=\\S)\\k<mark>(?![\\p{L}\\p{N}])",
  ].join("|"),
  "gu",
);

const unescape = (text: string): string =>
  text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

function ago(date: Date): string {
  const minutes = Math.round((date.getTime() - Date.now()) / 60_000);
  if (minutes === 0) return "just now";
  const format = new Intl.RelativeTimeFormat();
  return Math.abs(minutes) < 120 ? format.format(minutes, "minute") : format.format(Math.round(minutes / 60), "hour");
}

function datePart(date: Date, name: string): string {
  if (name === "ago") return ago(date);
  if (name.startsWith("time")) return date.toLocaleTimeString([], { timeStyle: name === "time" ? "short" : "medium" });
  if (name === "date_num") return date.toLocaleDateString("sv");
  if (name.endsWith("_pretty") && date.toDateString() === new Date().toDateString()) return "today";
  return date.toLocaleDateString([], { dateStyle: name.includes("short") ? "medium" : "long" });
}

/** Opens web addresses in a new tab and permalinks in this page. Any other scheme is not followed. */
export function link(url: string, label: string, className = ""): HTMLElement {
  const permalink = /\/archives\/\w+\/p(\d+)(\d{6})/.exec(url);
  if (permalink) return el("a", { className, href: `#${permalink[1]}.${permalink[2]}` }, label);
  if (!/^(https?|mailto):/.test(url)) return el("span", className, label);
  return el("a", { className, href: url, target: "_blank", rel: "noreferrer" }, label);
}

function token(source: string): Child {
  const [target = "", ...rest] = unescape(source).split("|");
  const label = rest.join("|");
  const id = target.slice(1);
  if (target.startsWith("!date^")) {
    const [, seconds, format = ""] = target.split("^");
    return format.replace(/\{(\w+)\}/g, (_, name: string) => datePart(new Date(Number(seconds) * 1000), name));
  }
  switch (target[0]) {
    case "@":
      return el("span", "mention", `@${setup.users.find((user) => user.id === id)?.name ?? id}`);
    case "#":
      return el("span", "mention", `#${id === setup.channel.id ? setup.channel.name : label || id}`);
    case "!":
      return el("span", "mention", label || `@${id.replace("subteam^", "")}`);
    default:
      return link(target, label || target);
  }
}

function inline(text: string): Child[] {
  const nodes: Child[] = [];
  let position = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, token: source, mark, styled = "" } = match.groups ?? {};
    nodes.push(unescape(text.slice(position, match.index)));
    if (code) nodes.push(el("code", {}, unescape(code)));
    else if (source) nodes.push(token(source));
    else nodes.push(el(STYLES[mark as keyof typeof STYLES], {}, ...inline(styled)));
    position = match.index + match[0].length;
  }
  return [...nodes, unescape(text.slice(position))];
}

/** Splitting on a pattern with one group leaves what it captured at the odd places. */
function alternate(
  text: string,
  pattern: RegExp,
  outside: (part: string) => Child[],
  inside: (part: string) => Child,
): Child[] {
  return text.split(pattern).flatMap((part, index) => (index % 2 ? [inside(part)] : outside(part)));
}

function quotes(text: string): Child[] {
  return alternate(text, /((?:^(?:>|&gt;).*\n?)+)/m, inline, (quote) =>
    el("blockquote", {}, ...inline(quote.replace(/^(?:>|&gt;) ?/gm, "").trimEnd())),
  );
}

export function drawText({ type, text }: Text): Child[] {
  if (type === "plain_text") return [unescape(text)];
  return alternate(text, /```\n?([^]+?)\n?```\n?/, quotes, (code) => el("pre", {}, unescape(code)));
}
