// What a workload's pods need in their clusters, beside what Karmada's template would bring there.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { sourceOf } from "../../kube/config-map.js";
import { isClusterScoped } from "../../kube/kinds.js";
import { referencesOf } from "../../kube/pod-template.js";
import type { ClusterAffinity } from "../../kube/types.js";
import type { ConfigMapContent } from "../../planner/model/revision.js";
import type { Rollout, Workload } from "../../planner/model/rollout.js";
import { namesIn } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import type { CachedBinding } from "../cache/transforms.js";
import { bindingName, guardName } from "../names.js";
import { isPropagated, ROOT_CA } from "./config-maps.js";
import { approvedRevision, guardOf, hasRevision, podsOf } from "./guard.js";
import { clusterMatches } from "./overrides.js";
import { type TargetCluster, targetClustersOf } from "./placement.js";

export const KEEPS_ANNOTATION = "rollout-bot/keeps";
export const SETTLED_ANNOTATION = "rollout-bot/settled";

/** The objects that one PropagationPolicy of the bot's selects, as "Kind/name", and where it sends them. */
export interface Kept {
  names: string[];
  /** Those of them that only some clusters' overrides name. They go where the user's own policy has put them. */
  local?: string[];
  affinity: ClusterAffinity;
}

export interface Needs {
  copies: Kept;
  originals: Kept;
  /** Under a guard, a finalizer keeps the originals through a prune. */
  withFinalizer: boolean;
  /** By the name that the pods read: the data that it has to have. */
  contents: Map<string, ConfigMapContent>;
}

export function keeperName(workload: Workload, of: "copies" | "originals"): string {
  return `${guardName(workload)}-${of === "copies" ? "copies" : "keep"}`;
}

export function holdName(workload: Workload, configMap: string): string {
  return `${guardName(workload)}-${hash("sha1", configMap).slice(0, 7)}`;
}

export function keptBy(plane: ControlPlane, workload: Workload, of: "copies" | "originals"): string[] {
  const list = plane.placements.get(workload.namespace, keeperName(workload, of))?.metadata.annotations?.[
    KEEPS_ANNOTATION
  ];
  return list ? list.split(",") : [];
}

/** Under a guard, no pod starts before what it names is safe from a prune. */
export function keepsAllOf(plane: ControlPlane, rollout: Rollout): boolean {
  const { workload } = rollout;
  const kept = keptBy(plane, workload, "originals");
  const { names } = needsOf(plane, workload, [], rollout).originals;
  const policy = plane.placements.get(workload.namespace, keeperName(workload, "originals"));
  return (
    names.length === 0 ||
    (Boolean(policy?.metadata.annotations?.[SETTLED_ANNOTATION]) && names.every((id) => kept.includes(id)))
  );
}

/** `siblings` are the app's workloads: one policy claims an object that several of them read. */
export function needsOf(plane: ControlPlane, workload: Workload, siblings: Workload[], rollout?: Rollout): Needs {
  const object = plane.workloads.get(workload.namespace, workload.name);
  const guard = guardOf(plane, workload);
  const revisions = [
    ...(object ? [approvedRevision(plane, workload, object)] : []),
    ...(rollout?.spec.releases.flatMap((release) => [release.approved, release]) ?? []),
  ];
  const contents = new Map<string, ConfigMapContent>();
  const [copies, originals] = [new Set<string>(), new Set<string>()];
  for (const { template, configMaps = {} } of isClusterScoped(workload.kind) ? [] : revisions) {
    const references = referencesOf(template);
    for (const [name, content] of Object.entries(configMaps)) {
      const read = content.copy ?? name;
      if (references.has(`ConfigMap/${read}`) && !contents.has(read)) contents.set(read, content);
    }
    for (const [id, { kind, name }] of references) {
      const source = kind === "ConfigMap" ? sourceOf(name) : name;
      if (source !== name) copies.add(id);
      // Without a guard, the next release goes back to the ConfigMap itself.
      const isNeeded = guard ? source === name && name !== ROOT_CA : source !== name;
      if (isNeeded && isPropagated(plane, workload, { kind, name: source })) originals.add(`${kind}/${source}`);
    }
  }

  const overridden = revisions.filter(({ overrides }) => overrides?.length && !isClusterScoped(workload.kind));
  const local = new Set<string>();
  const targets = overridden.length > 0 ? targetClustersOf(plane, workload) : [];
  for (const pods of new Set(overridden.flatMap((each) => targets.map((target) => podsOf(each, target))))) {
    for (const [id, { kind, name }] of referencesOf(pods))
      if (!originals.has(id) && !copies.has(id) && plane.bindings.get(workload.namespace, bindingName(kind, name)))
        local.add(id);
  }

  const bindings = siblings.flatMap(
    ({ namespace, kind, name }) => plane.bindings.get(namespace, bindingName(kind, name)) ?? [],
  );
  const scheduled = [...new Set(bindings.flatMap(({ clusters }) => namesIn(clusters)))].toSorted();
  return {
    copies: { names: [...copies].toSorted(), affinity: copies.size > 0 ? eligible(plane, bindings, scheduled) : {} },
    // A Secret goes to no cluster that does not run the app.
    originals: { names: [...originals, ...local].toSorted(), local: [...local], affinity: { clusterNames: scheduled } },
    withFinalizer: guard !== undefined,
    contents,
  };
}

/** Wherever the scheduler may put the app, so that a failover needs no bot. */
function eligible(plane: ControlPlane, bindings: CachedBinding[], scheduled: string[]): ClusterAffinity {
  const [first = {}, ...others] = bindings.flatMap(({ affinities = [] }) => affinities);
  const matching = plane.clusters
    .values("")
    .filter((cluster) => [first, ...others].some((each) => clusterMatches(cluster, each)));
  const names = matching.map(({ metadata }) => metadata.name);
  const isOne =
    others.every((other) => isDeepStrictEqual(other, first)) && scheduled.every((name) => names.includes(name));
  return isOne ? first : { clusterNames: [...new Set([...names, ...scheduled])].toSorted() };
}

/** No pod is left that could name something which the approved revision does not. */
export function runsOnlyApproved(plane: ControlPlane, workload: Workload): boolean {
  const object = plane.workloads.get(workload.namespace, workload.name);
  if (!object) return plane.works.values(`${workload.namespace}/${workload.name}`).length === 0;
  const approved = approvedRevision(plane, workload, object);
  return (
    !plane.bindings.get(workload.namespace, bindingName(workload.kind, workload.name))?.evictions.length &&
    targetClustersOf(plane, workload).every((target) => {
      const work = plane.workOf(workload, nameOfCluster(target));
      if (!work) return true;
      const isAtRest =
        work.observedGeneration === work.dispatchedGeneration && work.updated >= work.replicas && !work.hasJobs;
      return isAtRest && hasRevision(work, approved, target);
    })
  );
}

const nameOfCluster = ({ cluster }: TargetCluster): string => cluster.metadata.name;
