// The placeholders that a check may use.
import { z } from "zod";
import { duration } from "../common/values.js";

export const PLACEHOLDER = /\{\{\s*([^{}]*?)\s*\}\}/g;
export const PODS = /\{\{\s*pods\s*\}\}/;
export const POD_NAMES = /\{\{\s*podNames\s*\}\}/;
export const KNOWN = /^(app|namespace|workload|cluster|pods|labels\.[\w./-]+)$/;
const EVERYWHERE = "{{app}}, {{namespace}}, {{workload}}, {{cluster}}, {{labels.KEY}}";

/** `now` and `now-5m` in seconds since 1970, `nowMs` and `nowMs-5m` in milliseconds. Undefined for any other name. */
export function timeOf(name: string, now: number): number | undefined {
  const [, clock, ago = "0"] = /^(now|nowMs)(?:\s*-\s*(.+))?$/.exec(name) ?? [];
  const { data: back } = duration.safeParse(ago);
  if (!clock || back === undefined) return undefined;
  return clock === "now" ? Math.floor((now - back) / 1000) : now - back;
}

function usesOnly(text: string, isAllowed: (name: string) => boolean): boolean {
  return [...text.matchAll(PLACEHOLDER)].every(([, name = ""]) => isAllowed(name));
}

export const queryText = z
  .string()
  .refine((text) => usesOnly(text, (name) => KNOWN.test(name)), `the placeholders are ${EVERYWHERE} and {{pods}}`);

/** In a URL, a header or a body. */
export const requestText = z
  .string()
  .refine((text) => !PODS.test(text), "{{pods}} is for a query; {{podNames}} lists the pods")
  .refine(
    (text) => usesOnly(text, (name) => KNOWN.test(name) || name === "podNames" || timeOf(name, 0) !== undefined),
    `the placeholders are ${EVERYWHERE}, {{podNames}}, and times such as {{now}} and {{nowMs-5m}}`,
  );
