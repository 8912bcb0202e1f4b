// Undoes what Slack and people's keyboards do to a command, and splits it into words.
import { split } from "shlex";
import { HIDDEN, isSecretName, redactText } from "../../common/redact.js";
import { Refusal } from "../../common/refusal.js";

const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">" };
/** Characters that a shell would read as syntax and people do not, with stand-ins from the private use area. */
const LITERALS = { "'": "\uE000", "\\": "\uE001", '"': "\uE002", $: "\uE003" };

/** What keyboards and pasting do, in a command or a form. */
export function tidy(text: string): string {
  return text
    .replace(/[`\u00AD\u200B\u200E\u200F\u2060\uFEFF\uE000-\uE003]/g, "")
    .replace(/[“”„‟«»]/g, '"')
    .replace(/[‘’‚‛]/g, "'")
    .replace(/[\u2010\u2011]/g, "-")
    .replace(/\s/g, " ")
    .trim();
}

function asTyped(text: string): string {
  const unwrapped = text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => label ?? target)
    .replace(/&(amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);
  return tidy(unwrapped)
    .replace(/(^| )-?[—–][-–]?(?=[a-z])/gi, "$1--")
    .replace(/^\/rollout\b */i, "");
}

export function wordsOf(text: string): string[] {
  const plain = asTyped(text)
    .replace(/[\\$]/g, (character) => LITERALS[character as "$"])
    .replace(/(?<=[\p{L}\d])'(?=\p{L})/gu, LITERALS["'"])
    .replace(/=[{[]\S*[}\]]/g, (json) => json.replaceAll('"', LITERALS['"']));
  // Where quotes do not pair up, one at the end of a word is an apostrophe.
  const words = splitOrNot(plain) ?? splitOrNot(plain.replace(/(?<=\p{L})'/gu, LITERALS["'"]));
  if (!words)
    throw new Refusal(
      "syntax",
      "A quote is opened and never closed. Close it, or put the whole value in double quotes.",
    );
  return words.map((word) =>
    Object.entries(LITERALS).reduce((result, [character, standIn]) => result.split(standIn).join(character), word),
  );
}

function splitOrNot(text: string): string[] | undefined {
  try {
    return split(text);
  } catch {
    return undefined;
  }
}

/** A command as the record shows it. A mistyped secret may lack its quotes or its `=`, so all up to the next option goes. */
export function asRecorded(text: string): string {
  const options = asTyped(text)
    .replace(/ +/g, " ")
    .match(/(?:"[^"]*"?|(?<![\p{L}\d])'[^']*'?|(?! --\w).)+| /gu);
  return (options ?? [])
    .map((option) => {
      const [lead, name = ""] = /^--env[ =]["']?([\w.-]+)(?=[ =:].)/i.exec(option) ?? [];
      return lead && isSecretName(name) ? `${lead.replace(/["']/, "")}=${HIDDEN}` : redactText(option);
    })
    .join("");
}
