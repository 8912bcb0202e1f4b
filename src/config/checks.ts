import { z } from "zod";

export const PLACEHOLDER = /\{\{\s*([^{}]*?)\s*\}\}/g;
const KNOWN = /^(app|namespace|workload|cluster|pods|labels\.[\w./-]+)$/;

const templated = z
  .string()
  .min(1)
  .refine(
    (text) => [...text.matchAll(PLACEHOLDER)].every(([, name = ""]) => KNOWN.test(name)),
    "the placeholders are {{app}}, {{namespace}}, {{workload}}, {{cluster}}, {{pods}} and {{labels.KEY}}",
  );
const url = templated.regex(
  /^https?:\/\/[^\s@/]+(\/\S*)?$/,
  "expected an http or https URL without credentials; use tokenEnv",
);

export const check = z
  .strictObject({
    name: z.string().regex(/^[\w .-]{1,40}$/, "expected up to 40 letters, digits, spaces, dots or dashes"),
    prometheus: url.optional(),
    query: templated.optional(),
    min: z.number().optional(),
    max: z.number().optional(),
    maxRatio: z.number().positive().optional(),
    minRatio: z.number().positive().optional(),
    http: url.optional(),
    status: z.int().min(100).max(599).default(200),
    tokenEnv: z.string().optional(),
  })
  .superRefine(({ prometheus, query, http, min, max, maxRatio, minRatio }, context) => {
    const fail = (message: string): void => context.addIssue({ code: "custom", message });
    const compares = (maxRatio ?? minRatio) !== undefined;
    const judges = compares || (min ?? max) !== undefined;
    if (http)
      return prometheus || query || judges ? fail("an `http` check takes no query and no thresholds") : undefined;
    if (!prometheus || !query) return fail("a check needs `prometheus` and `query`, or `http`");
    if (!judges) return fail("a query needs `min`, `max`, `minRatio` or `maxRatio`");
    if (compares && !/\{\{\s*pods\s*\}\}/.test(query))
      fail("to compare new pods with old, the query must use {{pods}}");
  });

export type Check = z.output<typeof check>;
