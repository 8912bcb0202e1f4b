import { readFileSync, statSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { boolYaml11Tag, CORE_SCHEMA, defineScalarTag, loadAll, NOT_RESOLVED } from "js-yaml";

export const YAML_LIMITS = { bytes: 1_048_576, depth: 64, values: 200_000, characters: 8 * 1_048_576 };

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|\d+)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** As Go reads them: `0644` is octal, `089` and `1_000` are decimal, and `12:30` is text. */
const kubectlNumber = defineScalarTag<number>("tag:yaml.org,2002:int", {
  implicit: true,
  identify: () => false,
  resolve(source) {
    const text = source.replace(/(?<!^)_/g, "");
    const [, sign, digits] = INTEGER.exec(text) ?? [];
    if (digits) return Number(digits.replace(/^0(?=[0-7]+$)/, "0o")) * (sign === "-" ? -1 : 1);
    return FLOAT.test(text) && Number.isFinite(Number(text)) ? Number(text) : NOT_RESOLVED;
  },
});

/** kubectl reads most of YAML 1.1, so `yes` is true. Dates stay text. */
const KUBECTL_SCHEMA = CORE_SCHEMA.withTags(kubectlNumber, boolYaml11Tag);

/** The documents that are not empty. */
export function parseYaml(text: string, schema = KUBECTL_SCHEMA): unknown[] {
  const documents = load(text, schema).filter((document) => document != null);
  const left = { ...YAML_LIMITS };

  // Aliases share their value, so a small text can stand for a huge or endless one.
  function unfold(value: unknown, depth: number): unknown {
    if (typeof value === "string") left.characters -= value.length;
    if (--left.values < 0 || left.characters < 0) throw new Error("it is too large once its aliases are expanded");
    if (depth > YAML_LIMITS.depth) throw new Error(`its aliases nest deeper than ${YAML_LIMITS.depth} levels`);
    if (typeof value === "number" && !Number.isFinite(value)) throw new Error("`.inf` and `.nan` are not allowed");
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => unfold(item, depth + 1));
    const entries = Object.entries(value).flatMap(([key, item]): [string, unknown][] => {
      left.characters -= key.length;
      // To YAML it is no indentation, so the key would land at another level.
      if (key.startsWith("\u00A0"))
        throw new Error(`\`${key.trim()}\` is indented with non-breaking spaces; type plain ones`);
      return key === "<<" ? merged(unfold(item, depth + 1)) : [[key, unfold(item, depth + 1)]];
    });
    return Object.fromEntries(entries);
  }
  return documents.map((document) => unfold(document, 0));
}

/** What comes along when text is pasted from a page or a chat. The parser's own message names none of them. */
const PASTED: [RegExp, string][] = [
  [/^[ -]*\u00A0|:\u00A0/, "has a non-breaking space; type a plain one"],
  [/^```/, "is a Markdown fence; take it out"],
  [/^\/\//, "is a comment with //; YAML's begin with #"],
];

function load(text: string, schema: typeof KUBECTL_SCHEMA): unknown[] {
  try {
    return loadAll(text, { schema, maxDepth: YAML_LIMITS.depth });
  } catch (error) {
    for (const [pattern, cause] of PASTED) {
      const line = text.split("\n").findIndex((each) => pattern.test(each)) + 1;
      if (line > 0) throw new Error(`line ${line} ${cause}`, { cause: error });
    }
    throw error;
  }
}

/** Unlike YAML's own merge, kubectl's also replaces the keys that stand before it. */
function merged(value: unknown): [string, unknown][] {
  return [value]
    .flat()
    .toReversed()
    .flatMap((source) => {
      if (typeof source !== "object" || source === null) throw new Error("`<<` needs a mapping, or a list of them");
      return Object.entries(source);
    });
}

export function readYaml(path: string, schema?: typeof KUBECTL_SCHEMA): unknown[] {
  if (statSync(path).size > YAML_LIMITS.bytes) throw new Error(`it is larger than ${YAML_LIMITS.bytes} bytes`);
  return parseYaml(decodeYaml(readFileSync(path)), schema);
}

/** By its byte order mark: PowerShell's `>` writes UTF-16, which kubectl reads too. */
export function decodeYaml(bytes: Buffer): string {
  const text = legacyHookDecode(bytes);
  if (text.includes("\uFFFD")) throw new Error("it is not UTF-8; save it in that encoding");
  return text;
}
