// Builds the bot's four objects from a rollout's record.
import { type BotObject, currentRelease, type Order, type Rollout } from "../rollout/model.js";
import { ordersOf, placementOf, tokensAreDropped } from "../rollout/writes.js";
import { copyMetadata, copyOverriders, copySpec } from "./copy.js";
import {
  COPY_LABEL,
  isClusterScoped,
  kindOf,
  NAMESPACE_ANNOTATION,
  namesOf,
  REVISION_ANNOTATION,
  ROLLOUT_LABEL,
  typeOf,
} from "./names.js";
import type { KubeObject, OverrideRule, PlaintextOverrider, WorkloadObject } from "./objects.js";
import { snapshotFor } from "./observe.js";
import type { Site } from "./placement.js";
import type { Fields } from "./workloads/adapter.js";
import { adapterOf } from "./workloads/index.js";

const HIGHEST_PRIORITY = 2 ** 31 - 1;

export interface Built extends KubeObject {
  spec: object;
}

/** `workload` is missing only once it was deleted, when nothing but empty policies is written. */
export function build(object: BotObject, rollout: Rollout, workload: WorkloadObject | undefined, sites: Site[]): Built {
  const names = namesOf(rollout);
  const { namespace, name } = rollout.workload;
  const kind = kindOf(object, rollout.workload);
  const selecting = (selected: string): object => ({
    resourceSelectors: [{ ...typeOf(adapterOf(rollout.workload).kind), name: selected }],
  });
  const specs: Record<BotObject, () => object> = {
    copy: () => copySpec(rollout, workload),
    placement: () => ({ ...selecting(names.copy), ...placementSpec(rollout) }),
    copyOverride: () => ({ ...selecting(names.copy), overrideRules: copyRules(rollout, workload, sites) }),
    baseOverride: () => ({ ...selecting(name), overrideRules: baseRules(rollout, sites) }),
  };
  const inherited = object === "copy" ? copyMetadata(workload, sites) : {};
  return {
    ...typeOf(kind),
    metadata: {
      name: names[object],
      namespace: isClusterScoped(kind) ? undefined : namespace,
      labels: { ...inherited.labels, [ROLLOUT_LABEL]: rollout.id },
      annotations: {
        ...inherited.annotations,
        [REVISION_ANNOTATION]: String(rollout.revisions[object]),
        ...(isClusterScoped(kind) && { [NAMESPACE_ANNOTATION]: namespace }),
      },
    },
    spec: specs[object](),
  };
}

/** An OverridePolicy as it is first created: without rules, and older than any revision. */
export function inert(built: Built): Built {
  if (!built.kind.endsWith("OverridePolicy")) return built;
  const metadata = { ...built.metadata, annotations: { ...built.metadata.annotations, [REVISION_ANNOTATION]: "0" } };
  return { ...built, metadata, spec: { ...built.spec, overrideRules: [] } };
}

function placementSpec(rollout: Rollout): object {
  const { clusters, pick } = placementOf(rollout);
  return { ...confinedTo(clusters, pick), propagateDeps: currentRelease(rollout).carries.length > 0 };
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

function set(path: string, value: unknown): PlaintextOverrider {
  return { path, operator: "add", value };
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

/** One rule for all clusters whose `key` is the same, which keeps a policy small in a large fleet. */
function rulesBy<T>(
  orders: [string, T][],
  key: (name: string, order: T) => unknown,
  overriders: (name: string, order: T) => OverrideRule["overriders"][],
): OverrideRule[] {
  const groups = new Map<string, [string, T][]>();
  for (const entry of orders) {
    const id = JSON.stringify(key(...entry));
    groups.set(id, [...(groups.get(id) ?? []), entry]);
  }
  return [...groups.values()].flatMap((group) => {
    const targetCluster = { clusterNames: group.map(([name]) => name) };
    return group
      .slice(0, 1)
      .flatMap((first) => overriders(...first).map((each) => ({ targetCluster, overriders: each })));
  });
}

/** Replacing the whole template and replaying the user's overriders gives the pods that finalize will leave. */
function templateRules(rollout: Rollout, orders: [string, Order][], sites: Site[]): OverrideRule[] {
  const overlays = new Map(sites.map(({ cluster, overlay }) => [cluster.metadata.name, overlay]));
  const { template } = adapterOf(rollout.workload);
  return [
    ...rulesBy(
      orders,
      (_, { release }) => release,
      (_, order) => [{ plaintext: [set(template.path, template.write(snapshotFor(rollout, order).template))] }],
    ),
    ...rulesBy(
      orders,
      (name) => overlays.get(name)?.fingerprint ?? "",
      (name) => overlays.get(name)?.replay.map(({ overriders }) => overriders) ?? [],
    ),
  ];
}

function orderRules(
  rollout: Rollout,
  orders: [string, Order][],
  sites: Site[],
  always: PlaintextOverrider[] = [],
): OverrideRule[] {
  const adapter = adapterOf(rollout.workload);
  const specs = new Map(sites.map(({ cluster, overlay }) => [cluster.metadata.name, overlay.object.spec]));
  const plaintext = (name: string, { token, pinned, replicas, limits, partition }: Order): PlaintextOverrider[] => [
    ...always,
    // Karmada stamps this on the member's object, which reports it back with its status.
    set("/metadata/generation", token),
    ...setAll(
      { spec: specs.get(name) ?? {} },
      {
        ...(pinned && { "/spec/replicas": replicas }),
        ...(limits && adapter.limitFields?.(limits)),
        ...(partition && adapter.partition && { [adapter.partition]: partition }),
      },
    ),
  ];
  return rulesBy(orders, plaintext, (name, order) => [{ plaintext: plaintext(name, order) }]);
}

function baseRules(rollout: Rollout, sites: Site[]): OverrideRule[] {
  const orders = ordersOf(rollout, "base");
  const onRelease = orders.filter(([, { release }]) => release > 0);
  return [
    ...templateRules(rollout, onRelease, sites),
    ...(tokensAreDropped(rollout) ? [] : orderRules(rollout, orders, sites)),
  ];
}

function copyRules(rollout: Rollout, workload: WorkloadObject | undefined, sites: Site[]): OverrideRule[] {
  const orders = ordersOf(rollout, "copy");
  const label = set(`/spec/template/metadata/labels/${COPY_LABEL.replace("/", "~1")}`, rollout.id);
  return [
    // For every cluster, because a selector cannot change once the member has the copy.
    ...rulesBy(
      sites.map(({ cluster, overlay }) => [cluster.metadata.name, overlay]),
      (_, { outside }) => outside,
      (_, overlay) => copyOverriders(rollout, workload, overlay),
    ),
    { overriders: { plaintext: [set("/spec/replicas", 0)] } },
    ...templateRules(rollout, orders, sites),
    ...orderRules(rollout, orders, sites, [label, set("/spec/paused", false)]),
  ];
}
