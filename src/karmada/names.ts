// Names, labels and API paths of what the bot reads and writes.
import { hash } from "node:crypto";
import { apiKind, isClusterScoped, type Kind, pathOf } from "../kube/kinds.js";
import type { Metadata } from "../kube/types.js";
import type { Rollout, Workload } from "../planner/model/rollout.js";
import type { BotObject } from "../planner/model/status.js";

/** On each object of the bot's: the id of its rollout. */
export const ROLLOUT_LABEL = "rollout-bot/rollout";
/** On what outlives any rollout. The label has it watched. */
export const KEPT_LABELS = { [ROLLOUT_LABEL]: "none" };
/** On the canary workload's pods, and the one way in which they differ from the stable workload's. */
export const CANARY_LABEL = "rollout-bot/copy";
/** On a policy of the bot's that has no namespace: that of its app. */
export const NAMESPACE_ANNOTATION = "rollout-bot/namespace";
export const SEQUENCE_ANNOTATION = "rollout-bot/revision";
/** On a member's route and Service: the generation of the bot's override of it. */
export const TRAFFIC_ANNOTATION = "rollout-bot/generation";
export const RECORD_ANNOTATION = "rollout-bot/record";

/** On a guard, with its record. */
export const GUARD_LABEL = "rollout-bot/guard";
export const GUARD_ANNOTATION = "rollout-bot/guard";

/** On a copy of a ConfigMap: the `guardName` of the workload whose pods read it. */
export const READER_LABEL = "rollout-bot/reader";

export const FIELD_MANAGER = "rollout-bot";

/** Of overrides that select by name, the last in the alphabet wins. */
const SORTS_LAST = "zzzzzz";
const STEM_LENGTH = 40;

export const KIND_OF = {
  canary: "Deployment",
  placement: "PropagationPolicy",
  canaryOverride: "OverridePolicy",
  stableOverride: "OverridePolicy",
  canaryService: "Service",
  serviceOverride: "OverridePolicy",
  routeOverride: "OverridePolicy",
} as const satisfies Record<BotObject, Kind>;

/** Only a ClusterOverridePolicy reaches a workload that has no namespace. */
export function kindOf(object: BotObject, workload: Pick<Workload, "kind">): Kind {
  return object === "stableOverride" && isClusterScoped(workload.kind) ? "ClusterOverridePolicy" : KIND_OF[object];
}

export function proxied(cluster: string, path: string): string {
  return `${pathOf("Cluster", undefined, cluster)}/proxy${path}`;
}

export function bindingName(kind: string, name: string): string {
  return `${name}-${apiKind(kind)}`.toLowerCase();
}

export function namesOf({ id, workload }: Pick<Rollout, "id" | "workload">): Record<BotObject, string> {
  const own = workload.sharesPrefix ? hash("sha1", `${id}/${workload.name}`).slice(0, 6) : id;
  const canary = `${workload.name.slice(0, STEM_LENGTH).replace(/\.$/, "")}-rollout-${own}`;
  return {
    canary,
    placement: canary,
    canaryOverride: `${SORTS_LAST}-${canary}-copy`,
    stableOverride: `${SORTS_LAST}-${canary}`,
    // Unlike a Deployment's, a Service's name starts with a letter and has no dot.
    canaryService: canary.replaceAll(".", "-").replace(/^\d/, "s$&"),
    serviceOverride: `${SORTS_LAST}-${canary}-service`,
    routeOverride: `${SORTS_LAST}-${canary}-route`,
  };
}

/** It sorts after the user's overrides and before a rollout's. The hash keeps apart names that are shortened alike. */
export function guardName({ kind, name }: Pick<Workload, "kind" | "name">): string {
  return `${SORTS_LAST}-${name.slice(0, STEM_LENGTH).replace(/\.$/, "")}-guard-${hash("sha1", `${kind}/${name}`).slice(0, 6)}`;
}

export function finalizerOf(workload: Pick<Workload, "kind" | "name">): string {
  return `rollout-bot/in-use-${guardName(workload).slice(-6)}`;
}

export function isBots({ labels }: Metadata): boolean {
  return (labels?.[ROLLOUT_LABEL] ?? labels?.[GUARD_LABEL]) !== undefined;
}

export function leaseName(rollout: Pick<Rollout, "id" | "workload">): string {
  return `${namesOf(rollout).canary}-aborted`;
}

/** The same for a workload and all that the bot names after it. Other workloads may share it, so it is no identity. */
export function stemOf(name: string): string {
  const stem = name.replace(`${SORTS_LAST}-`, "").replace(/(-(rollout|guard)-[a-z0-9]{6}(-[a-z0-9]{4,7})?)+$/, "");
  return stem.slice(0, STEM_LENGTH).replace(/\.$/, "");
}
