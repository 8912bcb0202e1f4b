// Builds the bot's objects from a rollout's record.
import { isClusterScoped, typeOf } from "../../kube/kinds.js";
import type { KubeObject, Overriders, OverrideRule, PlaintextOverrider, WorkloadObject } from "../../kube/types.js";
import type { DesiredWorkload } from "../../planner/model/cluster-status.js";
import {
  carriesDependencies,
  generationIsRestored,
  isGuarded,
  revisionFor,
  type Rollout,
  sequenceOf,
} from "../../planner/model/rollout.js";
import type { BotObject } from "../../planner/model/status.js";
import { desiredWorkloads, placementOf } from "../../planner/output/objects.js";
import { routeOf } from "../../planner/traffic/goal.js";
import { GENERATION_ANNOTATION } from "../cache/transforms.js";
import { CANARY_LABEL, kindOf, namesOf, NAMESPACE_ANNOTATION, ROLLOUT_LABEL, SEQUENCE_ANNOTATION } from "../names.js";
import { replayFor, type TargetCluster } from "../observe/placement.js";
import { canaryServiceSpec, routeOverrideSpec, serviceOverrideSpec } from "../traffic/policies.js";
import type { SourcesIn } from "../traffic/sources.js";
import type { Fields } from "../workloads/adapter.js";
import { adapterOf } from "../workloads/index.js";
import { canaryMetadata, canaryOverriders, canarySpec } from "./canary.js";
import { rulesBy, set } from "./rules.js";

const HIGHEST_PRIORITY = 2 ** 31 - 1;

export interface Built extends KubeObject {
  spec: object;
}

/** `workload` is missing only once it was deleted, when nothing but empty policies is written. */
export function build(
  object: BotObject,
  rollout: Rollout,
  workload: WorkloadObject | undefined,
  targetClusters: TargetCluster[],
  sourcesIn?: SourcesIn,
): Built {
  const names = namesOf(rollout);
  const { namespace, name } = rollout.workload;
  const kind = kindOf(object, rollout.workload);
  const selecting = (selected: string, ...others: object[]): object => ({
    resourceSelectors: [{ ...typeOf(adapterOf(rollout.workload).kind), name: selected }, ...others],
  });
  const route = routeOf(rollout);
  const services = route ? [{ ...typeOf("Service"), name: names.canaryService }] : [];
  const specs: Record<BotObject, () => object> = {
    canary: () => canarySpec(rollout, workload),
    placement: () => ({ ...selecting(names.canary, ...services), ...placementSpec(rollout) }),
    canaryOverride: () => ({
      ...selecting(names.canary),
      overrideRules: canaryRules(rollout, workload, targetClusters),
    }),
    stableOverride: () => ({ ...selecting(name), overrideRules: stableRules(rollout, targetClusters) }),
    canaryService: () => canaryServiceSpec(rollout, route!),
    serviceOverride: () => serviceOverrideSpec(rollout, route!),
    routeOverride: () => routeOverrideSpec(rollout, route!, targetClusters, sourcesIn),
  };
  const inherited = object === "canary" ? canaryMetadata(workload, targetClusters) : {};
  return {
    ...typeOf(kind),
    metadata: {
      name: names[object],
      namespace: isClusterScoped(kind) ? undefined : namespace,
      labels: { ...inherited.labels, [ROLLOUT_LABEL]: rollout.id },
      annotations: {
        ...inherited.annotations,
        [SEQUENCE_ANNOTATION]: String(sequenceOf(rollout, object)),
        ...(isClusterScoped(kind) && { [NAMESPACE_ANNOTATION]: namespace }),
      },
    },
    spec: specs[object](),
  };
}

/** An OverridePolicy as it is first created: without rules, and older than any revision. */
export function inert(built: Built): Built {
  if (!built.kind.endsWith("OverridePolicy")) return built;
  const metadata = { ...built.metadata, annotations: { ...built.metadata.annotations, [SEQUENCE_ANNOTATION]: "0" } };
  return { ...built, metadata, spec: { ...built.spec, overrideRules: [] } };
}

function placementSpec(rollout: Rollout): object {
  const { clusters, pick } = placementOf(rollout);
  return { ...confinedTo(clusters, pick), propagateDeps: carriesDependencies(rollout) };
}

/** For a PropagationPolicy that outranks the user's. With `pick`, the scheduler chooses that many of the clusters. */
export function confinedTo(clusters: string[], pick?: number): object {
  return {
    priority: HIGHEST_PRIORITY,
    placement: {
      clusterAffinity: { clusterNames: clusters },
      // These clusters run the app already, whatever their taints.
      clusterTolerations: [{ operator: "Exists" }],
      replicaScheduling: { replicaSchedulingType: "Duplicated" },
      spreadConstraints:
        pick === undefined ? undefined : [{ spreadByField: "cluster", minGroups: pick, maxGroups: pick }],
    },
  };
}

/** A JSON Patch cannot add below a field that is absent, so what `object` lacks is added first. */
function setAll(object: object, fields: Fields): PlaintextOverrider[] {
  const added = new Set<string>();
  return Object.entries(fields).flatMap(([path, value]) => {
    const keys = path.split("/").slice(1, -1);
    let node: unknown = object;
    const parents = keys.flatMap((key, depth) => {
      const parent = `/${keys.slice(0, depth + 1).join("/")}`;
      node = (node as Record<string, unknown> | undefined)?.[key];
      if (node || added.has(parent)) return [];
      added.add(parent);
      return [set(parent, {})];
    });
    return [...parents, set(path, value)];
  });
}

/** Replacing the whole template and replaying the user's overriders gives the pods that finalize will leave. */
function templateRules(
  rollout: Rollout,
  desiredByCluster: [string, DesiredWorkload][],
  targetClusters: TargetCluster[],
): OverrideRule[] {
  const byName = new Map(targetClusters.map((target) => [target.cluster.metadata.name, target]));
  const replayed = (name: string, desired: DesiredWorkload): Overriders[] => {
    const target = byName.get(name);
    return target ? replayFor(revisionFor(rollout, desired), target).map(({ overriders }) => overriders) : [];
  };
  const { template } = adapterOf(rollout.workload);
  return [
    ...rulesBy(
      desiredByCluster,
      (_, { revision }) => revision,
      (_, desired) => [{ plaintext: [set(template.path, template.write(revisionFor(rollout, desired).template))] }],
    ),
    ...rulesBy(desiredByCluster, replayed, replayed),
  ];
}

function replicaRules(
  rollout: Rollout,
  desiredByCluster: [string, DesiredWorkload][],
  targetClusters: TargetCluster[],
  always: PlaintextOverrider[] = [],
): OverrideRule[] {
  const adapter = adapterOf(rollout.workload);
  const isNegative = always.length === 0 && isGuarded(rollout);
  const specs = new Map(
    targetClusters.map(({ cluster, userOverrides }) => [cluster.metadata.name, userOverrides.object.spec]),
  );
  const plaintext = (
    name: string,
    { generation, pinned, replicas, limits, partition, paused }: DesiredWorkload,
  ): PlaintextOverrider[] => [
    ...always,
    // Karmada stamps this on the member's object, which reports it back with its status. It stamps no 0.
    set("/metadata/generation", isNegative ? 0 : generation),
    // A negative one keeps `kubectl rollout status` on Karmada waiting, where a high one would end it.
    ...(isNegative
      ? [set(`/metadata/annotations/${GENERATION_ANNOTATION.replace("/", "~1")}`, String(-generation))]
      : []),
    ...setAll(
      { spec: specs.get(name) ?? {} },
      {
        ...(pinned && { "/spec/replicas": replicas }),
        ...(paused && { "/spec/paused": true }),
        ...(limits && adapter.limitFields?.(limits)),
        ...(partition && adapter.partition && { [adapter.partition]: partition }),
      },
    ),
  ];
  return rulesBy(desiredByCluster, plaintext, (name, desired) => [{ plaintext: plaintext(name, desired) }]);
}

function stableRules(rollout: Rollout, targetClusters: TargetCluster[]): OverrideRule[] {
  const desiredByCluster = desiredWorkloads(rollout, "stable");
  const onRelease = desiredByCluster.filter(([, { revision }]) => revision > 0);
  return [
    ...templateRules(rollout, onRelease, targetClusters),
    ...(generationIsRestored(rollout) ? [] : replicaRules(rollout, desiredByCluster, targetClusters)),
  ];
}

function canaryRules(
  rollout: Rollout,
  workload: WorkloadObject | undefined,
  targetClusters: TargetCluster[],
): OverrideRule[] {
  const desiredByCluster = desiredWorkloads(rollout, "canary");
  const label = set(`/spec/template/metadata/labels/${CANARY_LABEL.replace("/", "~1")}`, rollout.id);
  return [
    // For every cluster, because a selector cannot change once the member has the canary workload.
    ...rulesBy(
      targetClusters.map(({ cluster, userOverrides }) => [cluster.metadata.name, userOverrides]),
      (_, { outside }) => outside,
      (_, userOverrides) => canaryOverriders(rollout, workload, userOverrides),
    ),
    { overriders: { plaintext: [set("/spec/replicas", 0)] } },
    ...templateRules(rollout, desiredByCluster, targetClusters),
    ...replicaRules(rollout, desiredByCluster, targetClusters, [label, set("/spec/paused", false)]),
  ];
}
