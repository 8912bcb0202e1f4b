import { z } from "zod";
import type { JobManifest } from "./job.js";

export const PLACEHOLDER = /\{\{\s*([^{}]*?)\s*\}\}/g;
export const PODS = /\{\{\s*pods\s*\}\}/;
export const KNOWN = /^(app|namespace|workload|cluster|pods|labels\.[\w./-]+)$/;

const templated = z
  .string()
  .min(1)
  .refine(
    (text) => [...text.matchAll(PLACEHOLDER)].every(([, name = ""]) => KNOWN.test(name)),
    "the placeholders are {{app}}, {{namespace}}, {{workload}}, {{cluster}}, {{pods}} and {{labels.KEY}}",
  );
const url = templated
  .refine(
    (text) => /^https?:\/\/[^\s@/]+(\/\S*)?$/.test(text.replace(PLACEHOLDER, "x")),
    "expected an http or https URL without credentials; use tokenEnv",
  )
  .refine((text) => !PODS.test(text), "{{pods}} is for a query");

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
    job: z.string().min(1).optional(),
    status: z.int().min(100).max(599).default(200),
    tokenEnv: z.string().optional(),
  })
  .superRefine(({ prometheus, query, http, job, tokenEnv, min, max, maxRatio, minRatio }, context) => {
    const fail = (message: string): void => context.addIssue({ code: "custom", message });
    const compares = (maxRatio ?? minRatio) !== undefined;
    const judges = compares || (min ?? max) !== undefined;
    if (job)
      return prometheus || query || http || tokenEnv || judges ? fail("a `job` check takes only a name") : undefined;
    if (http)
      return prometheus || query || judges ? fail("an `http` check takes no query and no thresholds") : undefined;
    if (!prometheus || !query) return fail("a check needs `prometheus` and `query`, or `http`, or `job`");
    if (!judges) return fail("a query needs `min`, `max`, `minRatio` or `maxRatio`");
    if ((min ?? -Infinity) > (max ?? Infinity) || (minRatio ?? 0) > (maxRatio ?? Infinity))
      fail("its minimum is above its maximum, so it could never pass");
    if (/(?<![=!]~\s*)["']\{\{\s*pods/.test(query)) fail('{{pods}} is a pattern: write pod=~"{{pods}}"');
    if (compares && !PODS.test(query)) fail("to compare new pods with old, the query must use {{pods}}");
  })
  .transform((given) => ({ ...given, provider: given.job ? "job" : given.http ? "http" : "prometheus" }) as const);

export type Check = z.output<typeof check> & { manifest?: JobManifest };
