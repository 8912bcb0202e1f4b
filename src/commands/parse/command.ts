import { parseArgs } from "node:util";
import { isSecretName } from "../../common/redact.js";
import { Refusal } from "../../common/refusal.js";
import { didYouMean, looksLikeTag, UNIT } from "../../common/values.js";
import { isZero } from "../../planner/model/amounts.js";
import { checkOptions, type Option, OPTIONS, type Options } from "./options.js";
import { asRecorded, wordsOf } from "./text.js";

export const COMMAND_LIMITS = { length: 2000, steps: 20 };
const DEFAULT_STEPS = [25, 50, 100];

const SWITCHES: string[] = ["across-fleet", "emergency", "all", "policies"];
const GOING_ON: Option[] = ["wait", "deadline", "surge", "unavailable", "emergency"];
const STARTING: Option[] = ["tag", "image", "env", "container", ...GOING_ON, "policies"];

/** For each verb: whether it takes CLUSTERS, and its options beside --app and --reason. */
const GRAMMAR = {
  canary: ["required", [...STARTING, "replicas", "weight", "header"]],
  bluegreen: ["required", [...STARTING, "header"]],
  rolling: ["required", STARTING],
  wave: ["required", [...STARTING, "across-fleet"]],
  start: ["none", ["tag", "image", "env", "container", "at", "emergency", "policies"]],
  restart: ["optional", GOING_ON],
  promote: ["optional", GOING_ON],
  finalize: ["none", GOING_ON],
  abort: ["optional", ["surge", "unavailable"]],
  skip: ["required", []],
  pause: ["none", []],
  resume: ["none", ["emergency"]],
  retry: ["none", ["emergency"]],
  approve: ["none", []],
  rollback: ["optional", ["wait", "deadline", "surge", "unavailable"]],
  freeze: ["none", ["for", "all"]],
  unfreeze: ["none", ["all"]],
  status: ["none", []],
  history: ["none", ["page", "all", "since"]],
  clusters: ["none", []],
  logs: ["required", []],
  help: ["none", []],
} satisfies Record<string, ["required" | "optional" | "none", Option[]]>;

export type TypedVerb = keyof typeof GRAMMAR;
/** `guard` has only a button. */
export type Verb = TypedVerb | "guard";

/** What other tools call them. They are offered, never run. */
const OTHER_NAMES = new Map([
  ["undo", "`abort` for an open rollout, or `rollback` for a finalized one"],
  ["revert", "`abort` for an open rollout, or `rollback` for a finalized one"],
  ["stop", "`pause`, or `abort`"],
  ["cancel", "`abort`"],
  ["deploy", "`start`, `canary`, `rolling` or `wave`"],

  ["continue", "`promote`, or `resume`"],
]);

/** What other tools call these options. They are offered, never taken. */
const OTHER_OPTIONS = new Map([
  ...["version", "ver", "release", "revision", "sha", "digest"].map((name) => [name, "`--tag`"] as const),
  ...["preview", "diff"].map((name) => [name, "`plan` before the verb"] as const),
  ["timeout", "`--deadline`"],
]);

export interface Command {
  verb: Verb;
  /** `plan` stood before the verb. */
  preview: boolean;
  /** Names, groups or selector terms, as typed. */
  clusters: string[];
  percentages: number[];
  options: Options;
  /** The verb that `help` is asked about. */
  topic?: TypedVerb;
}

export function optionsOf(verb: TypedVerb): Option[] {
  return [...GRAMMAR[verb][1], "app", "reason"];
}

function help(topic = ""): Command {
  return bare("help", {
    topic: Object.keys(GRAMMAR).find((verb) => verb === topic.toLowerCase()) as TypedVerb | undefined,
  });
}

export function isStrategy(verb: string | undefined): verb is "canary" | "bluegreen" | "rolling" | "wave" {
  return verb === "canary" || verb === "bluegreen" || verb === "rolling" || verb === "wave";
}

export function bare(verb: Verb, more: Partial<Command> = {}): Command {
  return { verb, preview: false, clusters: [], percentages: [], options: {}, ...more };
}

function refuse(message: string): never {
  throw new Refusal("syntax", message);
}

export function parseCommand(input: string): Command {
  if (input.length > COMMAND_LIMITS.length) {
    throw new Refusal(
      "limit",
      `That command has ${input.length} characters; the limit is ${COMMAND_LIMITS.length}. Put a large change in the app's manifest file.`,
    );
  }
  const { positionals, given } = separate(wordsOf(input));
  const hasPlan = positionals[0]?.toLowerCase() === "plan";
  const preview = given.delete("dry-run") || hasPlan;
  const [typedVerb, ...rest] = positionals.slice(hasPlan ? 1 : 0);
  const verb = typedVerb?.toLowerCase() ?? "help";
  if (given.has("help")) return help(verb);
  if (preview && !isStrategy(verb) && verb !== "start" && verb !== "restart") {
    const near = typedVerb ? didYouMean(verb, ["canary", "rolling", "wave"]) : "";
    if (!hasPlan)
      refuse(
        "`--dry-run` is for `start`, `restart`, `canary`, `bluegreen`, `rolling` and `wave`. Nothing was changed.",
      );
    refuse(`\`plan\` goes before \`canary\`, \`rolling\` or \`wave\`, as in \`/rollout plan canary CLUSTERS\`.${near}`);
  }
  if (verb === "help") return help(rest[0]);
  if (!Object.hasOwn(GRAMMAR, verb)) {
    const other = OTHER_NAMES.get(verb);
    const near = other ? ` Did you mean ${other}?` : didYouMean(verb, [...Object.keys(GRAMMAR), "plan"]);
    refuse(`There is no command \`${typedVerb}\`.${near} \`/rollout help\` lists them all.`);
  }

  const [takesClusters] = GRAMMAR[verb as TypedVerb];
  for (const name of ["cluster", "clusters"]) {
    if (given.get(name)?.some((value) => !value)) refuse(`\`--${name}\` needs a value.`);
    rest.push(...(given.get(name) ?? []).map(String));
    given.delete(name);
  }
  // First, because the value of a mistyped option would pass for a cluster or a step.
  const checked = parseOptions(verb, optionsOf(verb as TypedVerb), given);
  if (checked.policies && !preview) refuse("`--policies` goes with `plan`, so nothing was started.");
  const terms = rest
    .join(" ")
    .replace(/ ?(!=|==|=) ?/g, "$1")
    .replace(/(?<=\d) %/g, "%")
    .replace(/(?<=(?:^|[ ,/])\d{1,3}%?) ?\/ ?(?=\d)/g, ",")
    .split(/[ ,]+/)
    .filter((term) => term && !/^(and|&)$/i.test(term));
  const isStep = (term: string): boolean => verb === "wave" && /^-?[\d.]+%?$/.test(term);
  const clusters = terms.filter((term) => !isStep(term));
  if (verb === "finalize" && clusters.length > 0)
    throw new Refusal(
      "syntax",
      "`finalize` takes every cluster, and `promote` some of them. To name an app, use `--app`.",
    ).correcting(/finalize/, "promote");
  if (verb === "start" && clusters.length > 0) {
    const refusal = new Refusal(
      "syntax",
      "`start` runs the app's steps, which name their own clusters. A release is given with `--tag`.",
    );
    throw clusters.length === 1 && looksLikeTag(clusters[0] ?? "")
      ? refusal.correcting(clusters[0] ?? "", `--tag ${clusters[0]}`)
      : refusal;
  }
  if (takesClusters === "none" && clusters.length > 0)
    refuse(`\`${verb}\` takes no \`${clusters[0]}\`. To name an app, use \`--app\`.`);
  if ((takesClusters === "required" || rest.length > 0) && takesClusters !== "none" && clusters.length === 0) {
    // The person's own line, or the hint would drop `plan` and the release.
    const line = asRecorded(input).replace(new RegExp(`(^| )${verb}(?= |$)`, "i"), "$& CLUSTERS");
    refuse(`Name the clusters: \`/rollout ${line}\`. \`/rollout clusters\` lists them.`);
  }
  const percentages = verb === "wave" ? parseSteps(terms.filter(isStep)) : [];
  return { verb: verb as Verb, preview, clusters, percentages, options: checked };
}

function separate(words: string[]): { positionals: string[]; given: Map<string, (string | undefined)[]> } {
  const args = words
    // A bare `--` would turn the options after it into clusters.
    .filter((word) => word !== "--")
    .map((word) => word.replace(/^--[^=]+/, (name) => name.toLowerCase()));
  const types = [...OPTIONS, "cluster", "clusters"].map(
    (name) => [name, { type: SWITCHES.includes(name) ? "boolean" : "string" }] as const,
  );
  const { tokens } = parseArgs({ args, options: Object.fromEntries(types), strict: false, tokens: true });
  const positionals: string[] = [];
  const given = new Map<string, (string | undefined)[]>();
  // People do not quote a reason, so one of a single word runs on to the next option.
  let reason: (string | undefined)[] | undefined;
  let secret: string | undefined;
  for (const [place, token] of tokens.entries()) {
    const word = args[token.index] ?? "";
    if (reason && !/^--\w/.test(word)) {
      // `-abc` comes as three tokens.
      if (token.index !== tokens[place - 1]?.index) reason.push(`${reason.pop()} ${word}`);
    } else if (token.kind === "option") {
      if (!word.startsWith("--"))
        refuse(
          `Options start with two dashes, unlike \`${word}\`.${didYouMean(
            `-${word}`,
            OPTIONS.map((name) => `--${name}`),
          )}`,
        );
      if (!token.inlineValue && token.value?.startsWith("--")) refuse(`\`--${token.name}\` needs a value.`);
      given.set(token.name, [...(given.get(token.name) ?? []), token.value]);
      reason = token.name === "reason" && !token.value?.includes(" ") ? given.get("reason") : undefined;
      const variable = token.name === "env" ? token.value?.split(/[=: ]/)[0] : undefined;
      secret = variable && isSecretName(variable) ? variable : undefined;
    } else if (token.kind === "positional") {
      // It may be the rest of the secret, and a later refusal would quote it.
      if (secret) refuse(`Write \`--env ${secret}\` as NAME=VALUE, with any spaces in quotes, after the clusters.`);
      const before = tokens[place - 1];
      const number =
        before?.kind === "option" && /^(wait|deadline|for|since)$/.test(before.name) && /\d$/.test(before.value ?? "");
      const values = number && new RegExp(`^(${UNIT})$`, "i").test(token.value) ? given.get(before.name) : undefined;
      if (values) values.push(`${values.pop()}${token.value}`);
      else positionals.push(token.value);
    }
  }
  return { positionals, given };
}

function parseOptions(verb: string, allowed: string[], given: Map<string, (string | undefined)[]>): Options {
  const entries = [...given].map(([name, values]) => {
    if (!allowed.includes(name)) {
      const listed = allowed.map((option) => `--${option}`);
      const other = OTHER_OPTIONS.get(name);
      const hint = other && allowed.includes("tag") ? ` Did you mean ${other}?` : didYouMean(`--${name}`, listed);
      refuse(
        `\`${verb}\` has no option \`--${name}\`.${hint || ` It takes ${listed.map((option) => `\`${option}\``).join(", ")}.`}`,
      );
    }
    if (SWITCHES.includes(name))
      return values.some((value) => value !== undefined) ? refuse(`\`--${name}\` takes no value.`) : [name, true];
    if (values.includes(undefined)) refuse(`\`--${name}\` needs a value.`);
    if (name !== "env" && new Set(values).size > 1) refuse(`\`--${name}\` is given twice, with different values.`);
    return [name, name === "env" ? values : values[0]];
  });
  const checked = checkOptions(Object.fromEntries(entries) as object);
  const limits = [checked.surge, checked.unavailable];
  if (limits.every((limit) => limit !== undefined && isZero(limit)) && verb !== "abort" && verb !== "rollback")
    refuse("`--surge` and `--unavailable` cannot both be 0: no pod could ever be replaced.");
  return checked;
}

function parseSteps(terms: string[]): number[] {
  if (terms.length > COMMAND_LIMITS.steps)
    throw new Refusal("limit", `A wave has at most ${COMMAND_LIMITS.steps} steps.`);
  const steps = terms.map((term) => Number(term.replace("%", "")));
  const rising = steps.every((step, index) => Number.isInteger(step) && step > (steps[index - 1] ?? 0) && step <= 100);
  if (!rising)
    refuse(`Steps are rising whole percentages from 1 to 100, such as \`25,50,100\`, not \`${terms.join()}\`.`);
  return steps.length > 0 ? steps : DEFAULT_STEPS;
}
