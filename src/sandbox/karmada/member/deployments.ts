import type { Clock } from "../clock.js";
import type { Deployment, ReplicaSet, Resource } from "../kinds.js";
import { digest, header, omitZero, ownedBy, stamped, sum, withCondition } from "../objects.js";
import { keyText, type Key, type Store } from "../store.js";
import { syncReplicaSet } from "./replica-sets.js";
import { limitsOf, rescale, roll, type Sized } from "./sizing.js";

const HASH = "pod-template-hash";
const REVISION = "deployment.kubernetes.io/revision";
const DESIRED = "deployment.kubernetes.io/desired-replicas";
const MAX = "deployment.kubernetes.io/max-replicas";

/** A member's own controllers are close to their API server, so they lag less than Karmada's. */
const LAG_SCALE = 0.25;

const numberIn = ({ metadata }: Resource, annotation: string): number =>
  Number(metadata.annotations?.[annotation] ?? 0);

function ownerOf({ metadata }: Resource): Key {
  return { namespace: metadata.namespace, name: metadata.ownerReferences?.[0]?.name ?? "" };
}

/** A member's Deployment and ReplicaSet controllers, and their garbage collection. */
export function runDeployments(store: Store, clock: Clock): void {
  const setsOf = store.index("ReplicaSet", (set) => [keyText(ownerOf(set))]);
  const podsOf = store.index("Pod", (pod) => [keyText(ownerOf(pod))]);

  const enqueue = clock.queue((key) => {
    const deployment = store.get("Deployment", key);
    for (const set of setsOf(keyText(key))) {
      if (key.name && set.metadata.ownerReferences?.[0]?.uid !== deployment?.metadata.uid) collect(set);
    }
    if (!deployment) return;
    const sets = advance(store, deployment, setsOf(keyText(key)));
    const growth = (set: ReplicaSet): number => set.spec.replicas - (set.status?.replicas ?? 0);
    for (const set of sets.toSorted((a, b) => growth(a) - growth(b))) {
      const wait = syncReplicaSet(store, set, podsOf(keyText(set.metadata)), deployment.spec.minReadySeconds ?? 0);
      if (Number.isFinite(wait)) clock.after(wait, () => enqueue(key));
    }
    const retired = sets
      .filter((set) => set.spec.replicas === 0)
      .sort((a, b) => numberIn(b, REVISION) - numberIn(a, REVISION));
    retired
      .slice((deployment.spec.revisionHistoryLimit ?? 0) + Number(retired.length === sets.length))
      .forEach(collect);
  }, LAG_SCALE);

  function collect({ metadata }: ReplicaSet): void {
    for (const pod of podsOf(keyText(metadata))) store.remove("Pod", pod.metadata);
    store.remove("ReplicaSet", metadata);
  }

  store.on("Deployment", ({ object, old, latest }) => {
    if (object?.metadata.generation !== old?.metadata.generation) enqueue(latest.metadata);
  });
  store.on("ReplicaSet", ({ latest }) => enqueue(ownerOf(latest)));
  store.on("Pod", ({ latest }) => {
    const set = store.get("ReplicaSet", ownerOf(latest));
    if (set) enqueue(ownerOf(set));
  });
}

type Sizing = Sized & { set: ReplicaSet };

function sizingOf(set: ReplicaSet): Sizing {
  const size = set.spec.replicas;
  const available = Math.min(size, set.status?.availableReplicas ?? 0);
  return { set, size, available, desired: numberIn(set, DESIRED), max: numberIn(set, MAX) };
}

/** Takes the Deployment one step on, and returns its ReplicaSets. */
function advance(store: Store, deployment: Deployment, sets: ReplicaSet[]): ReplicaSet[] {
  const limits = limitsOf(deployment);
  const hash = digest(deployment.spec.template);
  const all = sets.map(sizingOf);
  const old = all.filter(({ set }) => set.metadata.labels?.[HASH] !== hash);
  let current = all.find((sizing) => !old.includes(sizing));

  if (deployment.spec.paused || all.some(({ size, desired }) => size > 0 && desired !== limits.replicas)) {
    rescale(current, all, limits);
  } else if (limits.recreate && old.some(({ size, set }) => size > 0 || set.status?.replicas)) {
    for (const sizing of old) sizing.size = 0;
  } else {
    if (!current) all.push((current = sizingOf(newReplicaSet(deployment, hash))));
    if (limits.recreate) current.size = limits.replicas;
    else roll(current, old, limits);
  }

  const nextRevision = Math.max(0, ...old.map(({ set }) => numberIn(set, REVISION))) + 1;
  const revision = current && String(Math.max(nextRevision, numberIn(current.set, REVISION)));
  const stored = all.map(({ set, size }) => {
    const scaled =
      size > 0 ? { [DESIRED]: String(limits.replicas), [MAX]: String(limits.replicas + limits.surge) } : {};
    const annotations =
      set === current?.set ? { ...deployment.metadata.annotations, ...scaled, [REVISION]: revision } : scaled;
    return store.put(stamped({ ...set, spec: { ...set.spec, replicas: size } }, {}, annotations));
  });

  // As in Kubernetes, the new generation is reported with the pod counts from before this step.
  const available = sum(stored, (set) => set.status?.availableReplicas);
  const enough = available >= limits.replicas - limits.unavailable;
  const status = {
    observedGeneration: deployment.metadata.generation,
    replicas: omitZero(sum(stored, (set) => set.status?.replicas)),
    updatedReplicas: omitZero(current?.set.status?.replicas),
    readyReplicas: omitZero(sum(stored, (set) => set.status?.readyReplicas)),
    availableReplicas: omitZero(available),
    unavailableReplicas: omitZero(Math.max(0, sum(all, ({ size }) => size) - available)),
    conditions: withCondition(deployment.status?.conditions, {
      type: "Available",
      status: enough ? "True" : "False",
      reason: enough ? "MinimumReplicasAvailable" : "MinimumReplicasUnavailable",
    }),
  };
  store.putStatus({ ...stamped(deployment, {}, revision ? { [REVISION]: revision } : {}), status });
  return stored;
}

function newReplicaSet(deployment: Deployment, hash: string): ReplicaSet {
  const { template, selector } = deployment.spec;
  const { namespace, name } = deployment.metadata;
  const labels = { ...template.metadata?.labels, [HASH]: hash };
  return {
    ...header("ReplicaSet"),
    metadata: { namespace, name: `${name}-${hash}`, labels, ownerReferences: ownedBy(deployment) },
    spec: {
      replicas: 0,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, [HASH]: hash } },
      template: { ...template, metadata: { ...template.metadata, labels } },
    },
  };
}
