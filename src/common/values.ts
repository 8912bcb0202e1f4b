// Values that people write both in commands and in the configuration.
import { closest, distance } from "fastest-levenshtein";
import parseDuration from "parse-duration";
import { z } from "zod";
import type { LabelSelector } from "../planner/model/labels.js";

const LONGEST = 90 * 24 * 3_600_000;
const DURATION_HELP = "expected a duration such as 30s, 10m or 1h30m, of at most 90 days";
export const UNIT = /ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?/.source;

/** The library skips what it does not know, so the form is checked first. A bare number is seconds. */
export const duration = z
  .union([z.number(), z.string()], DURATION_HELP)
  .transform(String)
  .pipe(z.string().regex(new RegExp(String.raw`^(\d+(\.\d+)?|(\d+(\.\d+)? ?(${UNIT}) ?)+)$`, "i"), DURATION_HELP))
  .transform((text) => Math.round((parseDuration(text, "s") ?? 0) * 1000))
  .pipe(z.number().max(LONGEST, DURATION_HELP));

const AMOUNT_HELP = "expected a whole number or a percentage up to 100%";

export const amount = z
  .union([z.number(), z.string()], AMOUNT_HELP)
  .transform(String)
  .pipe(z.string().regex(/^(\d{1,6}|(100|\d{1,2})%)$/, AMOUNT_HELP))
  .transform((text) => (text.endsWith("%") ? text : Number(text)));

const TERM = /^([\w./-]+)(!=|==|=)([\w.-]*)$/;

/** `region=eu,tier!=dev`. Undefined if any term is something else. */
export function parseSelector(text: string): LabelSelector | undefined {
  const terms = text.split(",").map((term) => TERM.exec(term.replaceAll(" ", "")));
  if (!terms.every((term) => term !== null)) return undefined;
  return {
    matchExpressions: terms.map(([, key = "", sign, value = ""]) => ({
      key,
      operator: sign === "!=" ? "NotIn" : "In",
      values: [value],
    })),
  };
}

/** `v2`, `1.42.0` or a commit's hash. */
export function looksLikeTag(word: string): boolean {
  return /^(v?\d[\w.-]*|[\da-f]{7,40})$/i.test(word);
}

/** A sentence to append to an error, with its leading space; empty when nothing is near. */
export function didYouMean(typed: string, known: readonly string[]): string {
  const match = nearest(typed, known);
  return match ? ` Did you mean \`${match}\`?` : "";
}

/** People take a hint without reading it, so only a slip of the fingers gets one, never another word. */
function nearest(typed: string, known: readonly string[]): string | undefined {
  const match = known.length > 0 ? closest(typed, known) : undefined;
  if (match === undefined) return undefined;
  const letters = (word: string): string => word.split("").sort().join("");
  const slips = distance(typed, match);
  const isSwap = slips <= 2 && letters(typed) === letters(match);
  return isSwap || slips <= Math.max(1, match.length / 4.5) || (typed.length > 2 && match.startsWith(typed))
    ? match
    : undefined;
}
