// Holds numbers to a check's `min` and `max`.
import type { RequestCheck } from "../config/checks.js";
import type { Judgement } from "./provider.js";

type Bounds = Pick<RequestCheck, "min" | "max">;

function show(value: number): string {
  return String(Number(value.toPrecision(4)));
}

export function requireNumbers(values: number[]): number[] {
  if (values.length === 0) throw new Error("no data");
  if (!values.every(Number.isFinite)) throw new Error("the value is NaN or infinite");
  return values;
}

/** Every value has to hold, so the one shown is the one nearest to failing. */
function worstOf(values: number[], { min = -Infinity, max }: Bounds): number {
  // One that is out of bounds fails, whatever the others are.
  const failing = values.find((each) => Number.isFinite(each) && (each < min || each > (max ?? Infinity)));
  return failing ?? (max === undefined ? Math.min : Math.max)(...requireNumbers(values));
}

/** The old pods' values are only shown, and left out where there are none. */
export function judgeValues(bounds: Bounds, values: number[], old: number[]): Judgement & { value: number } {
  const { min = -Infinity, max = Infinity } = bounds;
  const value = worstOf(values, bounds);
  const known = old.filter(Number.isFinite);
  const against = known.length > 0 ? ` against ${show(worstOf(known, bounds))} on old pods` : "";
  if (value >= min && value <= max) return { verdict: "pass", value, detail: show(value) + against };
  const breach = value > max ? `above ${show(max)}` : `below ${show(min)}`;
  return { verdict: "fail", value, detail: `${show(value)} is ${breach}${against && `,${against}`}` };
}
