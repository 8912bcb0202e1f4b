// Keeps what looks like a secret out of Slack, the audit log and the process log.
import { escape } from "node:querystring";

export const HIDDEN = "[hidden]";

const SECRET_WORD =
  /(secrets?|token|passw(or)?d|passphrase|credentials?|(api|access|private|secret)keys?)$|^(pass|pwd|dsn|auth|authorization|cookie|webhook|salt)$/;
/** `TOKEN_TTL` and `SECRET_NAME` are about a secret, and hold none. */
const ABOUT_ONE = /^(name|file|path|dir|ttl|timeout|expiry|length|size|limit|enabled|mode|type|prefix|issuer|host)$/;
const PLAIN_KEY = /^(cache|sort|partition|routing|primary|public|topology|label)$/;

const KNOWN_FORMS = new RegExp(
  [
    /\b(?:xox[a-z]|xapp|glpat)-[\w-]+/,
    /\b(?:gh[pousr]_|github_pat_|[sr]k_live_)\w{16,}/,
    /\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*/,
    /(?<=hooks\.slack\.com\/)[\w/]+/,
    /(?<=\bBearer )(?![a-z]+\b)[\w.~+/=-]{8,}/,
    /(?<=[Aa]uthorization: Basic )[\w+/=]+/,
    /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*-----|$)/,
    /(?<=:\/\/[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const NAME = String.raw`(?<![\w.-])[\w.-]{1,100}`;
const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?`;
/** Where a value may start, and how far it then runs. */
const ASSIGNMENTS: [lead: RegExp, value: RegExp][] = [
  [new RegExp(`(?<=")(${NAME})=`, "g"), /(?:\\.|[^"\\\n])*/y],
  [new RegExp(`(?<=')(${NAME})=`, "g"), /[^'\n]*/y],
  [new RegExp(`(?<!["'])(${NAME})=`, "g"), new RegExp(`${QUOTED}|[^\\s\`]+`, "y")],
  [new RegExp(`"(${NAME})": ?(?=")`, "g"), new RegExp(QUOTED, "y")],
  [new RegExp(`(${NAME}): (?=(?:\\S+|"[^"\\n]*"|'[^'\\n]*')$)`, "gm"), /.+/y],
  [new RegExp(`(?<=^|[\\s"'])--([\\w.-]{1,100}) +(?=[^\\s<-])`, "g"), new RegExp(`${QUOTED}|[^\\s"'\`]+`, "y")],
  [/(?<=")([\w-]{1,100}): (?=[^"\n]{1,500}")/g, /[^"\n]+/y],
];

export function isSecretName(name: string): boolean {
  const words = name
    .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
  if (ABOUT_ONE.test(words.at(-1) ?? "")) return false;
  return words.some((word, index) =>
    /^keys?$/.test(word) ? name !== "key" && !PLAIN_KEY.test(words[index - 1] ?? "") : SECRET_WORD.test(word),
  );
}

export function redactValue(name: string, value: string): string {
  return isSecretName(name) ? HIDDEN : redactText(value);
}

/** The lines of a file of settings, in any of the usual formats, each with its secret hidden. */
export function redactFile(name: string, text: string): string[] {
  let [secretIndent, inKey] = [Infinity, false];
  return text.split("\n").map((line) => {
    const indent = line.search(/\S|$/);
    // A value may go on in the lines below: a block or a list in YAML, or a key in PEM.
    const goesOn = inKey || indent > secretIndent || (indent === secretIndent && /^\s*(- |value\b)/.test(line));
    inKey = (inKey || /-----BEGIN [A-Z ]*PRIVATE KEY/.test(line)) && !line.includes("-----END");
    if (isSecretName(name) || goesOn || inKey) return HIDDEN;
    const lead = [...line.matchAll(/([\w.-]{1,100})["']?\s*[:=>]?\s*/g)].find(
      ([, word = ""]) => isSecretName(word.replace(/s$/, "")) || isSecretName(word),
    );
    if (line.trim()) secretIndent = lead ? indent : Infinity;
    const end = lead ? lead.index + lead[0].length : line.length;
    return redactText(line.slice(0, end)) + (end < line.length ? HIDDEN : "");
  });
}

export function redactText(text: string): string {
  return ASSIGNMENTS.reduce(hideValues, text.replace(KNOWN_FORMS, HIDDEN));
}

function hideValues(text: string, [lead, value]: [RegExp, RegExp]): string {
  let [result, hasCanaryWorkload] = ["", 0];
  for (const { 0: found, 1: name = "", index } of text.matchAll(lead)) {
    if (index < hasCanaryWorkload || !isSecretName(name)) continue;
    const start = (value.lastIndex = index + found.length);
    if (!value.exec(text)?.[0]) continue;
    result += text.slice(hasCanaryWorkload, start) + HIDDEN;
    hasCanaryWorkload = value.lastIndex;
  }
  return result + text.slice(hasCanaryWorkload);
}

/** For JSON.stringify: hides the values of variables, annotations and arguments that look secret. */
function redactingReplacer(this: unknown, key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (Array.isArray(this)) {
    const [, flag = ""] = /^--?([\w.-]+)$/.exec(String(this[Number(key) - 1])) ?? [];
    const [, name = ""] = /^([\w.-]+)=/.exec(value) ?? [];
    return isSecretName(name) ? `${name}=${HIDDEN}` : redactValue(value.startsWith("--") ? "" : flag, value);
  }
  const { name, path, subPath } = this as Record<string, unknown>;
  const label = key === "value" ? (name ?? path ?? subPath) : key;
  return redactValue(typeof label === "string" ? label : "", value);
}

/** Shorter values are too likely to be ordinary words or numbers somewhere else. */
const SHORTEST_SECRET = 6;
const REFERENCE = /^\$[({]?\w+[)}]?$/;

export type Redactor = (text: string) => string;

/** A copy with every secret hidden where it stands, and wherever else `hide` finds its value. */
export function redactObject<T>(object: T, hide: Redactor = redactorFor(object)): T {
  const json = JSON.stringify(object, function (key, value: unknown) {
    const shown = redactingReplacer.call(this, key, value);
    return typeof shown === "string" ? hide(shown) : shown;
  });
  return JSON.parse(json) as T;
}

/**
 * Also hides the secrets of these objects where nothing says that they are secret: in an error that quotes one, in a
 * log line, or in an override that names a variable by its index.
 */
export function redactorFor(...objects: unknown[]): Redactor {
  const secrets = new Set<string>();
  JSON.stringify(objects, function (key, value: unknown) {
    if (typeof value !== "string") return value;
    for (const secret of hiddenParts(value, redactingReplacer.call(this, key, value) as string)) secrets.add(secret);
    return value;
  });
  const spellings = [...secrets]
    .filter((secret) => secret.length >= SHORTEST_SECRET && !REFERENCE.test(secret))
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), escape(secret)])
    .sort((a, b) => b.length - a.length);
  return (text) => redactText(spellings.reduce((result, secret) => result.replaceAll(secret, HIDDEN), text));
}

function hiddenParts(text: string, shown: string): string[] {
  const [start = "", ...kept] = shown.split(HIDDEN);
  let from = start.length;
  return kept.map((next, index) => {
    const to = index === kept.length - 1 ? text.length - next.length : text.indexOf(next, from + 1);
    const part = text.slice(from, Math.max(from, to));
    from = to + next.length;
    return part.replace(/^(["'])(.*)\1$/s, "$2");
  });
}
