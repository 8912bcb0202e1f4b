// What a workload's pods need in their clusters, beside what Karmada's template would bring there.
import { hash } from "node:crypto";
import { isCopy, sourceOf } from "../../kube/config-map.js";
import { isClusterScoped } from "../../kube/kinds.js";
import { referencesOf } from "../../kube/pod-template.js";
import type { ClusterAffinity } from "../../kube/types.js";
import type { ConfigMapContent, Dependency } from "../../planner/model/revision.js";
import type { Rollout, Workload } from "../../planner/model/rollout.js";
import { namesIn } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { bindingName, guardName } from "../names.js";
import { isPropagated, ROOT_CA } from "./config-maps.js";
import { approvedRevision, guardPolicyOf, hasRevision, podsOf } from "./guard.js";
import { clusterMatches } from "./overrides.js";
import { targetClustersOf } from "./placement.js";

/** On each PropagationPolicy that keeps an object: its "Kind/name", and a hash of all that has been done for it. */
export const KEEPS_ANNOTATION = "rollout-bot/keeps";
export const SETTLED_ANNOTATION = "rollout-bot/settled";

export interface Need extends Dependency {
  /** The data that a ConfigMap has to have. */
  content?: ConfigMapContent;
  /** Only some clusters' overrides name it, so it stays where the user's own policy has put it. */
  isLocal?: boolean;
}

export function idOf({ kind, name }: Dependency): string {
  return `${kind}/${name}`;
}

/** Of the PropagationPolicy that keeps it, and of the OverridePolicy that holds its data. */
export function keeperName(workload: Workload, dependency: Dependency): string {
  return `${guardName(workload)}-${hash("sha1", idOf(dependency)).slice(0, 7)}`;
}

export function keptBy(plane: ControlPlane, workload: Workload): Dependency[] {
  return plane.placements.indexed(workload.namespace, guardName(workload)).flatMap(({ metadata }) => {
    const [kind = "", name = ""] = metadata.annotations?.[KEEPS_ANNOTATION]?.split("/") ?? [];
    return kind && !metadata.deletionTimestamp && metadata.name === keeperName(workload, { kind, name })
      ? [{ kind, name }]
      : [];
  });
}

/** By "Kind/name": those of the approved revision, and of the workload's view of an open rollout. */
export function needsOf(plane: ControlPlane, workload: Workload, rollout?: Rollout): Map<string, Need> {
  const object = plane.workloads.get(workload.namespace, workload.name);
  const isHeld = guardPolicyOf(plane, workload) !== undefined;
  const needs = new Map<string, Need>();
  const add = (need: Need): void =>
    void needs.set(idOf(need), { ...need, content: needs.get(idOf(need))?.content ?? need.content });
  if (isClusterScoped(workload.kind)) return needs;
  const revisions = [
    ...(object ? [approvedRevision(plane, workload, object)] : []),
    ...(rollout?.spec.releases.flatMap((release) => [release.approved, release]) ?? []),
  ];
  for (const { template, configMaps = {} } of revisions) {
    const contents = new Map(Object.entries(configMaps).map(([name, content]) => [content.copy ?? name, content]));
    for (const { kind, name } of referencesOf(template).values()) {
      const [source, content] = kind === "ConfigMap" ? [sourceOf(name), contents.get(name)] : [name];

      const isSent = source !== ROOT_CA && isPropagated(plane, workload, { kind, name: source });
      if (source !== name || (isSent && (isHeld || content))) add({ kind, name, content });
      // Without a guard, the next release goes back to the ConfigMap itself.
      if (source !== name && isSent && !isHeld) add({ kind, name: source });
    }
  }
  const overridden = revisions.filter(({ overrides }) => overrides?.length);
  const targets = overridden.length > 0 ? targetClustersOf(plane, workload) : [];
  for (const pods of new Set(overridden.flatMap((each) => targets.map((target) => podsOf(each, target))))) {
    for (const [id, { kind, name }] of referencesOf(pods))
      if (!needs.has(id) && plane.bindings.get(workload.namespace, bindingName(kind, name)))
        add({ kind, name, isLocal: true });
  }
  return needs;
}

/** Under a guard, no pod starts before what it names is safe from a prune. */
export function keepsAllOf(plane: ControlPlane, rollout: Rollout): boolean {
  const { workload } = rollout;
  const isSettled = (need: Need): unknown =>
    plane.placements.get(workload.namespace, keeperName(workload, need))?.metadata.annotations?.[SETTLED_ANNOTATION];
  return [...needsOf(plane, workload, rollout).values()].every(isSettled);
}

/**
 * A copy goes wherever the scheduler may put its workload, so that a failover needs no bot. The user's own object goes
 * only where its `readers` run, all of them, because one policy claims it.
 */
export function affinityFor(plane: ControlPlane, need: Need, readers: Workload[]): ClusterAffinity {
  const bindings = readers.flatMap(
    ({ namespace, kind, name }) => plane.bindings.get(namespace, bindingName(kind, name)) ?? [],
  );
  const scheduled = bindings.flatMap(({ clusters }) => namesIn(clusters));
  const affinities = isCopy(need) ? bindings.flatMap(({ affinities = [] }) => affinities) : [];
  const eligible = plane.clusters
    .values("")
    .filter((cluster) => affinities.some((each) => clusterMatches(cluster, each)))
    .map(({ metadata }) => metadata.name);
  const [only] = affinities.length === 1 && scheduled.every((name) => eligible.includes(name)) ? affinities : [];
  return only ?? { clusterNames: [...new Set([...eligible, ...scheduled])].toSorted() };
}

/** No pod is left that could name something which the approved revision does not. */
export function runsOnlyApproved(plane: ControlPlane, workload: Workload): boolean {
  const object = plane.workloads.get(workload.namespace, workload.name);
  if (!object) return plane.works.values(`${workload.namespace}/${workload.name}`).length === 0;
  const approved = approvedRevision(plane, workload, object);
  return (
    !plane.bindings.get(workload.namespace, bindingName(workload.kind, workload.name))?.evictions.length &&
    targetClustersOf(plane, workload).every((target) => {
      const work = plane.workOf(workload, target.cluster.metadata.name);
      if (!work) return true;
      const isAtRest =
        work.observedGeneration === work.dispatchedGeneration && work.updated >= work.replicas && !work.hasJobs;
      return isAtRest && hasRevision(work, approved, target);
    })
  );
}
