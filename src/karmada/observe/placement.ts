// Where an app runs, and what its owner's own overrides make of it there.
import jsonPatch from "fast-json-patch";
import { apiKind, isClusterScoped, kindName } from "../../kube/kinds.js";
import { differencesOf, fieldName, fingerprintOf, keyedByName, valueAt } from "../../kube/pod-template.js";
import type { KubeObject, Overriders, WorkloadObject, WorkloadSpec } from "../../kube/types.js";
import type { Amount } from "../../planner/model/amounts.js";
import type { PodTemplate } from "../../planner/model/pod-template.js";
import type { Revision } from "../../planner/model/revision.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedCluster, CachedWorkload } from "../cache/transforms.js";
import { bindingName, guardName } from "../names.js";
import type { Adapter } from "../workloads/adapter.js";
import { templateAt } from "../workloads/custom.js";
import { adapterOf } from "../workloads/index.js";
import { applyOverriders, clusterMatches, type MatchedOverriders, matchingOverriders } from "./overrides.js";

/** What an overrider does depends on the kind that it is applied to. Only a custom resource has `templatePath`. */
export type Replayed = MatchedOverriders & { kind: string; templatePath?: string };

/** The user's overrides in one cluster. Clusters with the same overrides share one. */
export interface UserOverrides {
  /** The overriders that touch the pod template, in Karmada's order. */
  replay: Replayed[];
  /** The others, which a canary workload gets too. */
  outside: Overriders[];
  /** The workload with all of the user's overriders applied. */
  object: WorkloadObject;
  fingerprint: string;
  /** Set where an override fixes the count, whatever the scheduler says. */
  replicas?: number;
  surge: Amount;
  unavailable: Amount;
  problem?: string;
}

export interface TargetCluster {
  cluster: CachedCluster;
  scheduled: number;
  userOverrides: UserOverrides;
}

export function userRules(plane: ControlPlane, namespace: string, object: KubeObject): MatchedOverriders[] {
  const inReach = isClusterScoped(object.kind) ? [] : plane.userOverrides(namespace);
  return matchingOverriders(object, plane.clusterOverrides.values(""), inReach);
}

function insideOf({ kind, template }: Adapter, rules: MatchedOverriders[]): Replayed[] {
  const target = typeof kind === "string" ? { kind } : { kind: kind.kind, templatePath: template.path };
  return rules.flatMap((rule) => {
    const { inside } = split(template.path, rule.overriders);
    return inside ? [{ ...rule, overriders: inside, ...target }] : [];
  });
}

/** The user's overrides of the pod template, each under its own selector of clusters. */
export function podOverridesOf(plane: ControlPlane, workload: Workload, object: CachedWorkload): Replayed[] {
  return insideOf(adapterOf(workload), userRules(plane, workload.namespace, object));
}

/** Under a guard, a revision has overrides of its own. Otherwise the user's count as they are now. */
export function replayFor({ overrides }: Revision, { cluster, userOverrides }: TargetCluster): Replayed[] {
  const own = overrides as Replayed[] | undefined;
  return own?.filter(({ targetCluster }) => clusterMatches(cluster, targetCluster)) ?? userOverrides.replay;
}

export function targetClustersOf(plane: ControlPlane, workload: Workload): TargetCluster[] {
  const { namespace, kind, name } = workload;
  const template = plane.workloads.get(namespace, name);
  const binding = plane.bindings.get(namespace, bindingName(kind, name));
  if (!template || !binding) return [];
  const rules = userRules(plane, namespace, template);
  const overridesByCluster = new Map<string, UserOverrides>();
  return binding.clusters.map(({ name: clusterName, replicas }) => {
    const cluster = plane.clusters.get("", clusterName) ?? { metadata: { name: clusterName }, ready: false };
    const matched = rules.filter(({ targetCluster }) => clusterMatches(cluster, targetCluster));
    const key = matched.map((rule) => rules.indexOf(rule)).join();
    const userOverrides = overridesByCluster.get(key) ?? userOverridesOf(adapterOf(workload), template, matched);
    overridesByCluster.set(key, userOverrides);
    return { cluster, scheduled: replicas, userOverrides };
  });
}

function userOverridesOf(adapter: Adapter, template: CachedWorkload, matched: MatchedOverriders[]): UserOverrides {
  const kind = kindName(adapter.kind);
  const replay = insideOf(adapter, matched);
  const outside = adapter.hasCanaryWorkload
    ? matched.flatMap(({ overriders }) => split(adapter.template.path, overriders).outside ?? [])
    : [];
  const { ownTemplate, ...cached } = template;
  const unscheduled = { ...cached, spec: { ...template.spec, template: ownTemplate, replicas: -1 } };
  const { object, problem } = tryOverriders(unscheduled, matched);
  const { spec } = object;
  const ours = guardName({ kind, name: template.metadata.name });
  const later = matched.find(({ scope, policy }) => (scope === "namespace" || isClusterScoped(kind)) && policy > ours);
  const obstacle = adapter.obstacle(spec);
  return {
    replay,
    outside,
    object,
    fingerprint: fingerprintOf([...replay.map(({ overriders }) => overriders), ...outside]),
    replicas: spec.replicas === -1 ? undefined : spec.replicas,
    ...adapter.ownLimits(spec),
    problem:
      problem ??
      (later && `${policyName(later)} sorts after the bot's and would have the last word; rename it`) ??
      (obstacle && `the ${adapter.title} ${obstacle}`),
  };
}

/** The overriders that touch the pod template at `root`, and the others but for the workload's name and count. */
function split(root: string, overriders: Overriders): { inside?: Overriders; outside?: Overriders } {
  const { imageOverrider, commandOverrider, argsOverrider, fieldOverrider, plaintext, ...ofMetadata } = overriders;
  const isInside = (path = root): boolean => `${path}/`.startsWith(`${root}/`) || root.startsWith(`${path}/`);
  const isOutside = (path = root): boolean =>
    !isInside(path) && !/^\/(metadata(\/name|\/namespace)?|spec\/(replicas|paused))$/.test(path);
  const part = (wanted: (path?: string) => boolean, whole: Overriders): Overriders | undefined => {
    const lists = Object.entries({
      imageOverrider: imageOverrider?.filter(({ predicate }) => wanted(predicate?.path)),
      ...whole,
      fieldOverrider: fieldOverrider?.filter(({ fieldPath }) => wanted(fieldPath)),
      plaintext: plaintext?.filter(({ path }) => wanted(path)),
    }).filter(([, list]) => list?.length);
    return lists.length > 0 ? Object.fromEntries(lists) : undefined;
  };
  return { inside: part(isInside, { commandOverrider, argsOverrider }), outside: part(isOutside, ofMetadata) };
}

function tryOverriders(
  start: WorkloadObject,
  matched: MatchedOverriders[],
): { object: WorkloadObject; problem?: string } {
  let object = start;
  for (const match of matched) {
    try {
      object = applyOverriders(object, match.overriders);
    } catch (error) {
      const path = error instanceof jsonPatch.JsonPatchError ? ` at ${error.operation?.path}` : "";
      return { object, problem: `${policyName(match)} cannot be applied${path}` };
    }
  }
  return { object };
}

function policyName({ scope, policy }: MatchedOverriders): string {
  return `${scope === "cluster" ? "ClusterOverridePolicy" : "OverridePolicy"} ${policy}`;
}

export function render(template: PodTemplate, replay: Replayed[]): { template: PodTemplate; problem?: string } {
  if (!replay[0]) return { template };
  const { kind, templatePath } = replay[0];
  const place = templatePath ? templateAt(templatePath) : adapterOf({ kind }).template;
  const spec = place.path
    .split("/")
    .slice(2)
    .reduceRight((value, key) => ({ [key]: value }), place.write(template));
  const shell = { apiVersion: "", kind: apiKind(kind), metadata: { name: "" }, spec: spec as WorkloadSpec };
  const { object, problem } = tryOverriders(shell, replay);
  return { template: place.read(object.spec), problem };
}

/** Why a release would not run as written under these overrides. */
export function conflictOf(stable: Revision, release: Revision, cluster: TargetCluster): string | undefined {
  if (cluster.userOverrides.problem) return cluster.userOverrides.problem;
  const replay = replayFor(release, cluster);
  const wanted = replay.length > 0 ? differencesOf(stable.template, release.template) : [];
  for (const [index, match] of replay.entries()) {
    const before = render(stable.template, replay.slice(0, index + 1));
    const after = render(release.template, replay.slice(0, index + 1));
    if (after.problem) return `with this release, ${after.problem}`;
    const trees = [keyedByName(before.template), keyedByName(after.template)];
    const masked = wanted.find(({ path }) => {
      const [from, to] = trees.map((tree) => valueAt(tree, path));
      return fingerprintOf([from]) === fingerprintOf([to]);
    });
    if (masked) return `${policyName(match)} sets ${fieldName(masked.path, true)} itself, which masks the release`;
  }
  return undefined;
}
