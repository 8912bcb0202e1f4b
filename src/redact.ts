// Keeps what looks like a secret out of Slack, the audit log and the process log.
const HIDDEN = "[hidden]";
const SECRET_WORDS = String.raw`secret|token|passw|pwd|credential|(?:api|access|private|[\W_]|\b)key(?![a-z])|dsn(?![a-z])`;
const SECRET_NAME = new RegExp(SECRET_WORDS, "i");
// A value may be quoted, or the whole assignment, so all up to the next option is hidden.
const SECRET_ASSIGNMENT = new RegExp(String.raw`((?:${SECRET_WORDS})[\w.-]{0,100}=).*?(?=\s+(?:--|—|–)\w|$)`, "gim");

export function redactValue(name: string, value: string): string {
  return SECRET_NAME.test(name) ? HIDDEN : redactText(value);
}

export function redactText(text: string): string {
  return text
    .replace(/(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,500}@/g, `$1${HIDDEN}@`)
    .replace(/\b(?:xox[a-z]|xapp)-[\w-]+|(?<=\bBearer )[\w.~+/=-]{8,}/g, HIDDEN)
    .replace(SECRET_ASSIGNMENT, `$1${HIDDEN}`);
}

/** For JSON.stringify: hides the values of variables, and of arguments, that look secret. */
export function redactingReplacer(this: unknown, key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  const { name } = this as { name?: unknown };
  return key === "value" && typeof name === "string" ? redactValue(name, value) : redactText(value);
}
