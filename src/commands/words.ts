// Undoes what Slack and people's keyboards do to a command, and splits it into words.
import { split } from "shlex";
import { Refusal } from "./refusal.js";

const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };
/** Stand-ins from the private use area, for characters that a shell would read as syntax and people do not. */
const [APOSTROPHE, BACKSLASH] = ["\uE000", "\uE001"];

export function asTyped(text: string): string {
  return text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => label ?? target)
    .replace(/&(amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity)
    .replace(/[`\u00AD\u200B\u200E\u200F\u2060\uFEFF\uE000\uE001]/g, "")
    .replace(/[“”„‟«»]/g, '"')
    .replace(/[‘’‚‛]/g, "'")
    .replace(/\s/g, " ")
    .replace(/(^| )[—–]-?(?=[a-z])/gi, "$1--")
    .replace(/^ *\/rollout\b/i, "")
    .trim();
}

export function wordsOf(text: string): string[] {
  const plain = asTyped(text)
    .replace(/(?<=[\p{L}\d])'(?=\p{L})/gu, APOSTROPHE)
    .replaceAll("\\", BACKSLASH);
  try {
    return split(plain).map((word) => word.replaceAll(APOSTROPHE, "'").replaceAll(BACKSLASH, "\\"));
  } catch {
    throw new Refusal(
      "syntax",
      "A quote is opened and never closed. Close it, or put the whole value in double quotes.",
    );
  }
}
