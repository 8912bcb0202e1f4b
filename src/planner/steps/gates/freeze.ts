import type { PlanContext } from "../../context.js";
import { freezeFor } from "../../model/rules.js";
import type { Step } from "../../model/spec.js";
import type { Waiting } from "../../model/status.js";

export function freezeGate({ rules, now }: PlanContext, step?: Step): Waiting | undefined {
  const freeze = freezeFor({ freezes: rules.freezes.filter(({ until = Infinity }) => until > now) }, step?.passes);
  return freeze && { kind: "freeze", code: "Frozen", text: freeze.reason, until: freeze.until };
}
