// The guard's policy, which lies beneath the rollout's override, and the bot's writes to it.
import type { Write } from "../../../src/planner/context.js";
import { newGuard, planGuard } from "../../../src/planner/guard.js";
import { approving, type Guard, mayOverwrite, newlyRejected, rejecting } from "../../../src/planner/model/guard.js";
import type { Revision } from "../../../src/planner/model/revision.js";
import { currentRelease, type Rollout } from "../../../src/planner/model/rollout.js";
import type { World } from "./world.js";

/** The template and the guard as the bot's cache has them. Both are replaced, never changed, so identity is a precondition. */
export interface Basis {
  template: { version: number; generation: number };
  guard?: Guard;
}

const APP = { app: "app", workload: { namespace: "a", kind: "Deployment", name: "app" } };

export const versionIn = (fingerprint: string) => Number(fingerprint.slice(1));

export function revisionOf(version: number): Revision {
  return { template: { spec: { containers: [{ name: "app", image: `v${version}` }] } }, fingerprint: `v${version}` };
}

const liveIn = ({ template }: Basis) => ({ ...revisionOf(template.version), generation: template.generation });

export const firstGuard = (template: Basis["template"]) => newGuard(APP, liveIn({ template }));

/** What a cluster gets where no rollout overrides it. */
export function baselineOf({ template, guard }: Basis) {
  return guard ? { version: versionIn(guard.approved.fingerprint), generation: guard.generation } : template;
}

/** The template that the release is to be written over once it is approved. */
function overwritten({ setup }: World, basis: Basis, rollout: Rollout) {
  const live = liveIn(basis).fingerprint;
  const differs = live !== currentRelease(rollout).fingerprint;
  return differs && !setup.gitops && mayOverwrite(basis.guard!, rollout, live) ? live : undefined;
}

export function guardAfter(world: World, { action }: Write, rollout: Rollout, basis: Basis) {
  const guard = basis.guard!;
  return action === "approve"
    ? approving(guard, rollout, liveIn(basis), overwritten(world, basis, rollout))
    : rejecting(guard, newlyRejected(guard, rollout));
}

/** What the guard's own job would write. The user's overrides are the same in every revision. */
export function guardDue({ bot, members, karmada }: World) {
  const { seen } = karmada;
  if (!seen.guard) return undefined;
  return planGuard({
    ...APP,
    wanted: true,
    hasOpenRollout: bot.rollout !== undefined && bot.rollout.status.phase !== "closed",
    guard: seen.guard,
    live: liveIn(seen),
    clusters: members.filter(({ size }) => size > 0).map(({ name }) => ({ name, runsLive: false, isUnaffected: true })),
    age: 0,
  }).next;
}
