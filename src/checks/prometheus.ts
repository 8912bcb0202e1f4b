import { z } from "zod";
import { type Check, PODS } from "../config/checks.js";
import { fillQuery, fillUrl, podPatterns } from "./placeholders.js";
import { causeOf, type CheckContext, fetchFor, type Judgement } from "./provider.js";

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

export async function checkPrometheus(check: Check, context: CheckContext): Promise<Judgement> {
  const { min = -Infinity, max = Infinity, minRatio, maxRatio } = check;
  const pods = PODS.test(check.query ?? "") ? podPatterns(context) : { new: "", old: "" };
  const values = await query(check, context, pods.new);
  // A series that is out of bounds fails, whatever the others are.
  if (!values.some((each) => Number.isFinite(each) && (each < min || each > max))) requireNumbers(values);
  // Every series has to hold, so the one shown is the one nearest to failing.
  const value =
    values.find((each) => each < min || each > max) ??
    (check.max === undefined ? Math.min(...values) : Math.max(...values));
  if (value > max) return { verdict: "fail", value, detail: `${show(value)} is above ${show(max)}` };
  if (value < min) return { verdict: "fail", value, detail: `${show(value)} is below ${show(min)}` };
  if ((minRatio ?? maxRatio) === undefined) return { verdict: "pass", value, detail: show(value) };

  const old = await query(check, context, pods.old, pods.oldAt)
    .then(requireNumbers)
    .catch((error: Error) => {
      throw new Error(`old pods: ${causeOf(error)}`);
    });
  const [baseline] = old;
  if (baseline === undefined || old.length > 1 || values.length > 1)
    throw new Error("a comparison needs one series; aggregate the query");
  const detail = `${show(value)} against ${show(baseline)} on old pods`;
  if (maxRatio !== undefined && value > baseline * maxRatio)
    return { verdict: "fail", value, detail: `${detail}, over ${maxRatio} times` };
  if (minRatio !== undefined && value < baseline * minRatio)
    return { verdict: "fail", value, detail: `${detail}, under ${minRatio} times` };
  return { verdict: "pass", value, detail };
}

async function query(check: Check, context: CheckContext, pods: string, at?: number): Promise<number[]> {
  const url = `${fillUrl(check.prometheus ?? "", context).replace(/\/$/, "")}/api/v1/query`;
  const body = new URLSearchParams({
    query: fillQuery(check.query ?? "", context, pods),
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

function requireNumbers(values: number[]): number[] {
  if (values.length === 0) throw new Error("no data");
  if (!values.every(Number.isFinite)) throw new Error("the value is NaN or infinite");
  return values;
}

function show(value: number): string {
  return String(Number(value.toPrecision(4)));
}
