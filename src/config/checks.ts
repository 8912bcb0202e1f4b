// A schema for each provider of checks. The key `prometheus`, `http` or `job` chooses it.
import { z } from "zod";
import { duration } from "../common/values.js";
import type { JobManifest } from "./job.js";
import { PLACEHOLDER, PODS, queryText, requestText } from "./placeholders.js";

const url = requestText.refine(
  (text) => /^https?:\/\/[^\s@/]+(\/\S*)?$/.test(text.replace(PLACEHOLDER, "x")),
  "expected an http or https URL without credentials; use tokenEnv or basicAuth",
);
const headerName = z.string().regex(/^[\w-]+$/, "expected the name of a header");
/** Messages name the variable, so a secret that was put here by mistake must not pass for one. */
const variable = z.string().regex(/^[A-Z_][A-Z\d_]*$/, "expected the upper-case name of an environment variable");

const common = z.strictObject({
  name: z.string().regex(/^[\w .-]{1,40}$/, "expected up to 40 letters, digits, spaces, dots or dashes"),
  initialDelay: duration.optional(),
});

/** A check that asks a server, again and again. */
const request = common
  .extend({
    failureLimit: z.int().min(0).max(100).default(0),
    min: z.number().optional(),
    max: z.number().optional(),
    tokenEnv: z.string().optional(),
    basicAuth: z.strictObject({ usernameEnv: variable, passwordEnv: variable }).optional(),
    headers: z.record(headerName, requestText.regex(/^[ -~]*$/, "expected one line of ASCII text")).default({}),
    headersEnv: z.record(headerName, variable).default({}),
  })
  .superRefine(({ min = -Infinity, max = Infinity, tokenEnv, basicAuth, headers, headersEnv }, context) => {
    if (min > max) context.addIssue("its minimum is above its maximum, so it could never pass");
    const credentials = [tokenEnv, basicAuth].filter(Boolean).map(() => "authorization");
    const names = [...Object.keys(headers), ...Object.keys(headersEnv), ...credentials].map((name) =>
      name.toLowerCase(),
    );
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice) context.addIssue(`it sets the header ${twice} twice`);
  });

const prometheus = request
  .safeExtend({
    prometheus: url,
    query: queryText.min(1),
    minRatio: z.number().positive().optional(),
    maxRatio: z.number().positive().optional(),
  })
  .superRefine(({ query, min, max, minRatio, maxRatio }, context) => {
    const compares = (minRatio ?? maxRatio) !== undefined;
    if (!compares && (min ?? max) === undefined)
      context.addIssue("a query needs `min`, `max`, `minRatio` or `maxRatio`");
    if ((minRatio ?? 0) > (maxRatio ?? Infinity))
      context.addIssue("its minRatio is above its maxRatio, so it could never pass");
    if (/(?<![=!]~\s*)["']\{\{\s*pods/.test(query)) context.addIssue('{{pods}} is a pattern: write pod=~"{{pods}}"');
    if (compares && !PODS.test(query)) context.addIssue("to compare new pods with old, the query must use {{pods}}");
  })
  .transform((given) => ({ ...given, provider: "prometheus" as const }));

/** Structure and not text, so that no placeholder's value can change it. */
const body = z
  .union([z.record(z.string(), z.unknown()), z.array(z.unknown())], "expected keys with values, or a list, not text")
  .superRefine((given, context) => {
    JSON.stringify(given, (key, value: unknown) => {
      if (key.includes("{{")) context.addIssue("a placeholder stands in a value, not in a key");
      if (typeof value === "string")
        for (const { message } of requestText.safeParse(value).error?.issues ?? []) context.addIssue(message);
      return value;
    });
  });

const http = request
  .safeExtend({
    http: url,
    method: z.enum(["GET", "HEAD", "POST", "PUT"], "expected GET, HEAD, POST or PUT").optional(),
    body: body.optional(),
    status: z.int().min(100).max(599).default(200),
    jsonPath: z.string().regex(/^\$/, "expected a JSONPath such as $.data.value").optional(),
    equals: z
      .union([z.boolean(), z.string()], "expected true, false or text; bound a number with min and max")
      .optional(),
  })
  .superRefine(({ method, body, jsonPath, min, max, equals }, context) => {
    const expectations = [min ?? max, equals].filter((each) => each !== undefined).length;
    if (body && (method === "GET" || method === "HEAD")) context.addIssue(`a ${method} has no body`);
    if (jsonPath && method === "HEAD") context.addIssue("the answer to a HEAD has no JSON");
    if (jsonPath && expectations !== 1) context.addIssue("`jsonPath` needs either `min` or `max`, or `equals`");
    if (!jsonPath && expectations > 0) context.addIssue("`min`, `max` and `equals` need a `jsonPath` to the value");
  })
  .transform(({ method, ...given }) => ({
    ...given,
    method: method ?? (given.body ? "POST" : "GET"),
    provider: "http" as const,
  }));

/** A Job runs once, and tolerates failures by its own `backoffLimit`. */
const job = common
  .extend({ job: z.string().min(1) })
  .transform((given) => ({ ...given, failureLimit: 0, provider: "job" as const }));

const SCHEMAS = { prometheus, http, job };

export type RequestCheck = z.output<typeof request>;
export type PrometheusCheck = z.output<typeof prometheus>;
export type HttpCheck = z.output<typeof http>;
/** `manifest` is the content of a `job`'s file. */
export type Check = (PrometheusCheck | HttpCheck | z.output<typeof job>) & { manifest?: JobManifest };

/** A union would report every provider's objections. Editors get one all the same. */
export const check = z
  .looseObject({})
  .meta({ anyOf: z.toJSONSchema(z.union([prometheus, http, job]), { io: "input", target: "draft-7" }).anyOf })
  .transform((given, context): Check => {
    const [chosen, another] = Object.entries(SCHEMAS).filter(([key]) => key in given);
    const parsed = another ? undefined : chosen?.[1].safeParse(given, { reportInput: true });
    if (!parsed) context.addIssue("a check needs one of `prometheus`, `http` and `job`");
    for (const issue of parsed?.error?.issues ?? []) context.addIssue({ ...issue });
    return parsed?.data ?? z.NEVER;
  });
