// Builds the bot's four objects from a rollout's record.
import { type BotObject, currentRelease, type Order, type Rollout } from "../rollout/model.js";
import { ordersOf, placementOf, tokensAreDropped } from "../rollout/writes.js";
import { COPY_LABEL, KIND_OF, namesOf, REVISION_ANNOTATION, ROLLOUT_LABEL, typeOf } from "./names.js";
import type { Deployment, KubeObject, OverrideRule, PlaintextOverrider } from "./objects.js";
import { snapshotFor, withCopyLabel } from "./observe.js";
import { withoutTracking } from "./owners.js";
import type { Site } from "./placement.js";

const HIGHEST_PRIORITY = 2 ** 31 - 1;

export interface Built extends KubeObject {
  spec: object;
}

/** `workload` is missing only once it was deleted, when nothing but empty policies is written. */
export function build(object: BotObject, rollout: Rollout, workload: Deployment | undefined, sites: Site[]): Built {
  const names = namesOf(rollout);
  const selecting = (name: string): object => ({ resourceSelectors: [{ ...typeOf("Deployment"), name }] });
  const specs: Record<BotObject, () => object> = {
    copy: () => copySpec(rollout, workload),
    placement: () => ({ ...selecting(names.copy), ...placementSpec(rollout) }),
    copyOverride: () => ({ ...selecting(names.copy), overrideRules: copyRules(rollout, sites) }),
    baseOverride: () => ({ ...selecting(rollout.workload.name), overrideRules: baseRules(rollout, sites) }),
  };
  const inherited = object === "copy" ? withoutTracking(workload?.metadata.labels) : {};
  return {
    ...typeOf(KIND_OF[object]),
    metadata: {
      name: names[object],
      namespace: rollout.workload.namespace,
      labels: { ...inherited, [ROLLOUT_LABEL]: rollout.id },
      annotations: { [REVISION_ANNOTATION]: String(rollout.revisions[object]) },
    },
    spec: specs[object](),
  };
}

/** An OverridePolicy as it is first created: without rules, and older than any revision. */
export function inert(built: Built): Built {
  if (built.kind !== "OverridePolicy") return built;
  const metadata = { ...built.metadata, annotations: { ...built.metadata.annotations, [REVISION_ANNOTATION]: "0" } };
  return { ...built, metadata, spec: { ...built.spec, overrideRules: [] } };
}

/**
 * A paused Deployment starts no pod, so wherever the copy lands, it runs only where its override unpauses it.
 * It asks for one replica because Karmada schedules none nowhere.
 */
function copySpec(rollout: Rollout, workload: Deployment | undefined): object {
  const { selector = {}, minReadySeconds } = workload?.spec ?? {};
  return {
    paused: true,
    replicas: 1,
    minReadySeconds,
    selector: { ...selector, matchLabels: { ...selector.matchLabels, [COPY_LABEL]: rollout.id } },
    template: withCopyLabel(currentRelease(rollout).template, rollout.id),
  };
}

function placementSpec(rollout: Rollout): object {
  const { clusters, pick } = placementOf(rollout);
  return {
    priority: HIGHEST_PRIORITY,
    propagateDeps: currentRelease(rollout).carries.length > 0,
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

/** One rule for all clusters whose `key` is the same, which keeps a policy small in a large fleet. */
function rulesBy(
  orders: [string, Order][],
  key: (name: string, order: Order) => unknown,
  overriders: (name: string, order: Order) => OverrideRule["overriders"][],
): OverrideRule[] {
  const groups = new Map<string, [string, Order][]>();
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
  return [
    ...rulesBy(
      orders,
      (_, { release }) => release,
      (_, order) => [{ plaintext: [set("/spec/template", snapshotFor(rollout, order).template)] }],
    ),
    ...rulesBy(
      orders,
      (name) => overlays.get(name)?.fingerprint ?? "",
      (name) => overlays.get(name)?.replay.map(({ overriders }) => overriders) ?? [],
    ),
  ];
}

function orderRules(orders: [string, Order][], always: PlaintextOverrider[]): OverrideRule[] {
  const plaintext = (_: string, { token, pinned, replicas, limits }: Order): PlaintextOverrider[] => [
    ...always,
    // Karmada stamps this on the member's object, which reports it back with its status.
    set("/metadata/generation", token),
    ...(pinned ? [set("/spec/replicas", replicas)] : []),
    ...(limits
      ? [
          set("/spec/strategy", {
            type: "RollingUpdate",
            rollingUpdate: { maxSurge: limits.surge, maxUnavailable: limits.unavailable },
          }),
        ]
      : []),
  ];
  return rulesBy(orders, plaintext, (name, order) => [{ plaintext: plaintext(name, order) }]);
}

function baseRules(rollout: Rollout, sites: Site[]): OverrideRule[] {
  const orders = ordersOf(rollout, "base");
  const onRelease = orders.filter(([, { release }]) => release > 0);
  return [...templateRules(rollout, onRelease, sites), ...(tokensAreDropped(rollout) ? [] : orderRules(orders, []))];
}

function copyRules(rollout: Rollout, sites: Site[]): OverrideRule[] {
  const orders = ordersOf(rollout, "copy");
  const label = set(`/spec/template/metadata/labels/${COPY_LABEL.replace("/", "~1")}`, rollout.id);
  return [
    { overriders: { plaintext: [set("/spec/replicas", 0)] } },
    ...templateRules(rollout, orders, sites),
    ...orderRules(orders, [label, set("/spec/paused", false)]),
  ];
}
