import { JSONPath } from "jsonpath-plus";
import { z } from "zod";
import type { HttpCheck } from "../config/checks.js";
import { POD_NAMES } from "../config/placeholders.js";
import { judgeValues } from "./bounds.js";
import { fillBody, fillUrl } from "./placeholders.js";
import type { CheckContext, Judgement } from "./provider.js";
import { fetchFor } from "./request.js";

/** Datadog says so with HTTP 200, beside whatever data it did find. */
const complaint = z.union([z.object({ error: z.string().min(1) }), z.object({ errors: z.string().min(1) })]);

/** An answer may hold anything, so only its status and its numbers are ever repeated. */
export async function checkHttp(check: HttpCheck, context: CheckContext): Promise<Judgement> {
  const { jsonPath, equals } = check;
  if (jsonPath === undefined) {
    const { status, body } = await send(check, context);
    await body?.cancel();
    if (status === check.status) return { verdict: "pass", detail: `HTTP ${status}` };
    return { verdict: "fail", detail: `HTTP ${status}, expected ${check.status}` };
  }
  const compares = equals === undefined && POD_NAMES.test(JSON.stringify([check.http, check.headers, check.body]));
  const [{ values, isPartial }, old] = await Promise.all([
    read(check, jsonPath, context),
    compares ? read(check, jsonPath, { ...context, pods: context.oldPods }).catch(() => undefined) : undefined,
  ]);
  const judgement =
    equals === undefined
      ? judgeValues(check, values.map(numberOf), old?.values.map(numberOf) ?? [])
      : judgeEquality(equals, values);
  if (isPartial && judgement.verdict === "pass") throw new Error("the answer reports an error beside its value");
  return judgement;
}

function send(check: HttpCheck, context: CheckContext): Promise<Response> {
  const { http, method, body } = check;
  const json = body && { body: fillBody(body, context), headers: { "content-type": "application/json" } };
  return fetchFor(check, context, fillUrl(http, context), { method, ...json });
}

async function read(
  check: HttpCheck,
  path: string,
  context: CheckContext,
): Promise<{ values: unknown[]; isPartial: boolean }> {
  const response = await send(check, context);
  const json = (await response.json().catch(() => undefined)) as object | undefined;
  // A refused key or a rate limit says nothing about the release.
  if (response.status !== check.status) throw new Error(`HTTP ${response.status}, expected ${check.status}`);
  if (json === undefined) throw new Error("the answer is not JSON");
  const values = select(json, path);
  if (values.every((value) => value === null)) throw new Error(`no data at ${path}`);
  return { values, isPartial: complaint.safeParse(json).success };
}

function select(json: object, path: string): unknown[] {
  try {
    // The library finds nothing in a document that is only 0 or false.
    return (path === "$" ? [json] : (JSONPath<unknown[] | undefined>({ path, json }) ?? [])).flat();
  } catch {
    throw new Error(`${path} cannot be applied to the answer`);
  }
}

/** To JavaScript, null and empty text are 0. */
function numberOf(value: unknown): number {
  return typeof value === "number" || (typeof value === "string" && value.trim()) ? Number(value) : NaN;
}

function judgeEquality(expected: boolean | string, values: unknown[]): Judgement {
  if (values.every((value) => value === expected)) return { verdict: "pass", detail: String(expected) };
  if (values.some((value) => typeof value === typeof expected && value !== expected))
    return { verdict: "fail", detail: `the value is not ${expected}` };
  throw new Error(`the value is not a ${typeof expected}`);
}
