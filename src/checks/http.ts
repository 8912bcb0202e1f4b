import type { Check } from "../config/checks.js";
import { fillUrl } from "./placeholders.js";
import { type CheckContext, fetchFor, type Judgement } from "./provider.js";

export async function checkHttp(check: Check, context: CheckContext): Promise<Judgement> {
  const { status, body } = await fetchFor(check, context, fillUrl(check.http ?? "", context));
  await body?.cancel();
  if (status === check.status) return { verdict: "pass", detail: `HTTP ${status}` };
  return { verdict: "fail", detail: `HTTP ${status}, expected ${check.status}` };
}
