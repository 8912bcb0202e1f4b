// The options of all verbs, and their values.
import { z } from "zod";
import { isSecretName, redactText } from "../../common/redact.js";
import { Refusal } from "../../common/refusal.js";
import { amount, duration } from "../../common/values.js";

const text = z.string().min(1, "expected a value");
const whole = (most: number): z.ZodType<number, string> =>
  z
    .string()
    .regex(/^\d+$/, "expected a whole number")
    .transform(Number)
    .pipe(z.number().min(1, "expected at least 1").max(most, `expected at most ${most}`));

const header = z
  .string()
  .regex(
    /^[\w-]{1,100}=[\w.:/+@-]{1,100}$/,
    "expected NAME=VALUE, such as x-canary=1, of letters, digits and . : / + @ _ -",
  )
  .transform((pair) => ({ name: pair.split("=")[0]!.toLowerCase(), value: pair.split("=")[1]! }))
  .refine(({ name }) => !isSecretName(name), "the channel sees it, so it cannot be a secret");

const options = z
  .object({
    app: text.toLowerCase(),
    tag: text,
    image: text,
    container: text,
    env: z.array(z.string().regex(/^[A-Za-z_][\w.-]*=/, "expected NAME=VALUE")),
    replicas: whole(1000),
    weight: z
      .string()
      .transform((value) => value.replace(/%$/, ""))
      .pipe(whole(100)),
    header,
    wait: duration,
    deadline: duration.refine((value) => value >= 1000, "expected at least 1s"),
    surge: amount,
    unavailable: amount,
    reason: text.trim().min(1, "expected a value").max(300, "expected at most 300 characters").transform(redactText),
    for: duration.refine((value) => value >= 1000, "expected at least 1s"),
    page: whole(100_000),
    since: duration.refine((value) => value >= 1000, "expected at least 1s"),
    at: z.string().regex(/^([01]?\d|2[0-3]):[0-5]\d$/, "expected a time of day on the 24-hour clock, such as 02:00"),
    "across-fleet": z.boolean(),
    emergency: z.boolean(),
    all: z.boolean(),
    policies: z.boolean(),
  })
  .partial();

export type Options = z.output<typeof options>;
export type Option = keyof Options;

export const OPTIONS = Object.keys(options.shape) as Option[];

/** Forms and the HTTP API bring options too. */
export function checkOptions(given: object): Options {
  const parsed = options.safeParse(given);
  const [issue] = parsed.error?.issues ?? [];
  if (!parsed.success) throw new Refusal("syntax", `\`--${String(issue?.path[0])}\`: ${issue?.message}.`);
  const { emergency, reason, env = [] } = parsed.data;
  if (emergency && !reason) throw new Refusal("syntax", "`--emergency` needs a `--reason`.");
  const names = [...new Set(env)].map((assignment) => assignment.split("=")[0]);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new Refusal("syntax", `\`--env ${twice}\` is given twice, with different values.`);
  return parsed.data;
}
