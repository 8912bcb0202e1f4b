import { dump } from "js-yaml";
import { BOT_OBJECTS } from "../karmada/observe.js";
import { build } from "../karmada/policies.js";
import { redactorOf } from "../karmada/secrets.js";
import { redactObject } from "../redact.js";
import type { Rollout } from "../rollout/model.js";
import { previewSteps, recordAfter } from "../rollout/preview.js";
import { ordersOf, placementOf } from "../rollout/writes.js";
import type { Preview } from "./context.js";
import type { Itinerary } from "./moves.js";
import type { Survey } from "./situation.js";

/** The policies are those in force once the first step is done. */
export function previewOf(
  { plane, fleet, rules, workload, sites }: Survey,
  rollout: Rollout,
  { moves, queued }: Itinerary,
  withPolicies = false,
): Preview {
  const steps = previewSteps(rollout, moves, queued, fleet, rules);
  if (moves[0]?.kind === "replace") return { steps };
  if (!withPolicies) return { steps, policies: true };
  const after = moves[0] ? recordAfter(rollout, moves[0], fleet) : rollout;
  const isUsed = (object: string): boolean =>
    object !== "copy" && (object === "baseOverride" ? ordersOf(after, "base") : placementOf(after).clusters).length > 0;
  const hide = redactorOf(plane, rollout.workload, rollout.releases);
  const policies = BOT_OBJECTS.filter(isUsed).map((object) =>
    redactObject(build(object, after, workload, sites), hide),
  );
  return {
    steps,
    policies: policies.map((policy) => dump(policy, { lineWidth: -1 })).join("---\n"),
  };
}
