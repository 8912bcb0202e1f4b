// Runs an app's checks for one cluster. Whatever leaves the answer unknown is inconclusive, never a pass.
import { z } from "zod";
import { type Check, PODS } from "../config/checks.js";
import { type JobContext, runJob } from "../karmada/check-jobs.js";
import { redactorFor } from "../redact.js";
import type { CheckResult } from "../rollout/model.js";
import { fillManifest, fillQuery, fillUrl, podPatterns, type Subject } from "./placeholders.js";

const TIMEOUT_MS = 5000;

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

type Judgement = Omit<CheckResult, "name">;

export function runChecks(
  checks: Check[],
  subject: Subject,
  environment: Record<string, string | undefined>,
  jobs?: JobContext,
): Promise<CheckResult[]> {
  const run = async (check: Check): Promise<Judgement> => {
    if (check.manifest && jobs)
      return runJob(jobs, subject.rollout, subject.cluster, check.name, fillManifest(check.manifest, subject));
    const token = check.tokenEnv && environment[check.tokenEnv]?.trim();
    if (check.tokenEnv && !token) throw new Error(`the variable ${check.tokenEnv} is not set`);
    const request: RequestInit = {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      // A login page that answers 200 is no sign of health.
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    return check.http ? probe(check, fillUrl(check.http, subject), request) : measure(check, subject, request);
  };
  // A server may quote the token that it refuses, and an admission webhook a Job's variables.
  const unknown = ({ tokenEnv = "", manifest }: Check, error: Error): Judgement => ({
    verdict: "inconclusive",
    detail: redactorFor({ token: environment[tokenEnv]?.trim() }, manifest)(causeOf(error)).slice(0, 200),
  });
  return Promise.all(
    checks.map(async (check) => ({
      name: check.name,
      ...(await run(check).catch((error: Error) => unknown(check, error))),
    })),
  );
}

function causeOf(error: Error): string {
  if (error.name === "TimeoutError") return `no answer within ${TIMEOUT_MS / 1000}s`;
  // Errors from fetch can quote the request, token and all.
  if (error instanceof TypeError)
    return `no answer (${(error.cause as NodeJS.ErrnoException | undefined)?.code ?? "request failed"})`;
  return error.message;
}

async function probe(check: Check, url: string, request: RequestInit): Promise<Judgement> {
  const response = await fetch(url, request);
  await response.body?.cancel();
  const passed = response.status === check.status;
  return {
    verdict: passed ? "pass" : "fail",
    detail: `HTTP ${response.status}${passed ? "" : `, expected ${check.status}`}`,
  };
}

async function measure(check: Check, subject: Subject, request: RequestInit): Promise<Judgement> {
  const { min = -Infinity, max = Infinity, minRatio, maxRatio } = check;
  const pods = PODS.test(check.query ?? "") ? podPatterns(subject) : { new: "", old: "" };
  const values = await query(check, subject, pods.new, request);
  // A series that is out of bounds fails, whatever the others are.
  if (!values.some((each) => Number.isFinite(each) && (each < min || each > max))) requireNumbers(values);
  // Every series has to hold, so the one shown is the one nearest to failing.
  const value =
    values.find((each) => each < min || each > max) ??
    (check.max === undefined ? Math.min(...values) : Math.max(...values));
  if (value > max) return { verdict: "fail", value, detail: `${show(value)} is above ${show(max)}` };
  if (value < min) return { verdict: "fail", value, detail: `${show(value)} is below ${show(min)}` };
  if ((minRatio ?? maxRatio) === undefined) return { verdict: "pass", value, detail: show(value) };

  const old = await query(check, subject, pods.old, request, pods.oldAt)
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

async function query(
  check: Check,
  subject: Subject,
  pods: string,
  request: RequestInit,
  at?: number,
): Promise<number[]> {
  const url = `${fillUrl(check.prometheus ?? "", subject).replace(/\/$/, "")}/api/v1/query`;
  const body = new URLSearchParams({
    query: fillQuery(check.query ?? "", subject, pods),
    ...(at && { time: String(at / 1000) }),
  });
  const response = await fetch(url, { ...request, method: "POST", body });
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
