import { z } from "zod";
import type { PrometheusCheck } from "../config/checks.js";
import { PODS } from "../config/placeholders.js";
import { judgeValues, requireNumbers } from "./bounds.js";
import { fillQuery, fillUrl, podPatterns } from "./placeholders.js";
import type { CheckContext, Judgement } from "./provider.js";
import { causeOf, fetchFor } from "./request.js";

const sample = z.tuple([z.number(), z.string()]);
const answer = z.union([
  z.object({ status: z.literal("error"), error: z.string() }),
  z.object({
    status: z.literal("success"),
    warnings: z.array(z.string()).optional(),
    isPartial: z.boolean().optional(),
    data: z.union([
      z.object({ resultType: z.literal("scalar"), result: sample.transform((value) => [{ value }]) }),
      z.object({ resultType: z.literal("vector"), result: z.array(z.object({ value: sample })) }),
    ]),
  }),
]);

export async function checkPrometheus(check: PrometheusCheck, context: CheckContext): Promise<Judgement> {
  const { minRatio, maxRatio } = check;
  const pods = PODS.test(check.query) ? podPatterns(context) : undefined;
  const [values, old] = await Promise.all([
    query(check, context, pods?.new ?? ""),
    pods
      ? query(check, context, pods.old, pods.oldAt)
          .then(requireNumbers)
          .catch((error: Error) => error)
      : [],
  ]);
  const bounded = judgeValues(check, values, old instanceof Error ? [] : old);
  if (bounded.verdict === "fail" || (minRatio ?? maxRatio) === undefined) return bounded;

  if (old instanceof Error) throw new Error(`old pods: ${causeOf(old)}`);
  const [baseline] = old;
  if (baseline === undefined || old.length > 1 || values.length > 1)
    throw new Error("a comparison needs one series; aggregate the query");
  const { value, detail } = bounded;
  if (maxRatio !== undefined && value > baseline * maxRatio)
    return { verdict: "fail", value, detail: `${detail}, over ${maxRatio} times` };
  if (minRatio !== undefined && value < baseline * minRatio)
    return { verdict: "fail", value, detail: `${detail}, under ${minRatio} times` };
  return bounded;
}

async function query(check: PrometheusCheck, context: CheckContext, pods: string, at?: number): Promise<number[]> {
  const url = `${fillUrl(check.prometheus, context).replace(/\/$/, "")}/api/v1/query`;
  const body = new URLSearchParams({
    query: fillQuery(check.query, context, pods),
    ...(at && { time: String(at / 1000) }),
  });
  const response = await fetchFor(check, context, url, { method: "POST", body });
  const parsed = answer.safeParse(await response.json().catch(() => undefined));
  if (!parsed.success) throw new Error(`Prometheus answered HTTP ${response.status} with no instant vector`);
  if (parsed.data.status === "error") throw new Error(`Prometheus: ${parsed.data.error}`);
  // Thanos and Mimir warn, and VictoriaMetrics sets a flag, when part of the data was out of reach.
  if (parsed.data.isPartial) throw new Error("the answer is partial: some of the data was out of reach");
  // Thanos sends notices about the query's style among its warnings.
  const warning = parsed.data.warnings?.find((each) => !each.startsWith("PromQL info:"));
  if (warning) throw new Error(`Prometheus warns: ${warning}`);
  return parsed.data.data.result.map(({ value: [, text] }) => Number(text));
}
