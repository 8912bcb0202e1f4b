import { admit } from "../api/admission.js";
import { Clock } from "../clock.js";
import type { Labels } from "../kinds.js";
import { runDeployments } from "../member/deployments.js";
import { runKubelet, type PodTiming } from "../member/kubelet.js";
import { runNetwork } from "../member/network.js";
import { header, holds, withCondition } from "../objects.js";
import { keyText, Store, type Key } from "../store.js";
import { runAggregation } from "./aggregation.js";
import { runDependencies } from "./dependencies.js";
import { runDetector } from "./detector.js";
import { runExecution } from "./execution.js";
import { bindingKeyOfWork, clusterOf, executionSpace } from "./names.js";
import { runScheduler } from "./scheduler.js";
import { runWorks } from "./works.js";

const NOT_READY = "cluster.karmada.io/not-ready";

interface Member {
  store: Store;
  clock: Clock;
  dispatch: (work: Key) => void;
  syncNamespace: (namespace: Key) => void;
}

/** Karmada's store and controllers, and the members that they drive. */
export class ControlPlane {
  readonly store = new Store();
  readonly members = new Map<string, Member>();
  private readonly clock: Clock;

  constructor(
    lagMs: number,
    private readonly random: () => number,
    private readonly timing: PodTiming,
  ) {
    const { store, members } = this;
    const clock = (this.clock = new Clock(lagMs, random));
    const worksOf = store.index("Work", (work) => [keyText(bindingKeyOfWork(work))]);
    runDetector(store, clock);
    runScheduler(store, clock);
    runDependencies(store, clock);
    runWorks(store, clock, worksOf);
    runAggregation(store, clock, worksOf);

    store.on("Work", ({ object, old }) => {
      if (object && (object.metadata.generation !== old?.metadata.generation || object.metadata.deletionTimestamp)) {
        members.get(clusterOf(object))?.dispatch(object.metadata);
      }
    });
    store.on("Cluster", ({ object, old, latest: { metadata } }) => {
      if (!holds(object, "Ready") || holds(old, "Ready")) return;
      for (const work of store.list("Work", executionSpace(metadata.name)))
        members.get(metadata.name)?.dispatch(work.metadata);
    });
    store.on("Namespace", ({ latest: { metadata } }) => {
      if (!metadata.name.startsWith("karmada-")) for (const member of members.values()) member.syncNamespace(metadata);
    });
    addNamespace(store, "default");
  }

  addCluster(name: string, labels?: Labels): void {
    if (this.members.has(name)) throw new Error(`The sandbox already has a cluster named ${name}`);
    const store = new Store();
    const clock = new Clock(this.clock.lagMs, this.random);
    const mirror = (namespace: Key): void => {
      if (this.store.get("Namespace", namespace)) addNamespace(store, namespace.name);
      else store.remove("Namespace", namespace);
    };
    runDeployments(store, clock);
    runNetwork(store, clock);
    runKubelet(name, store, clock, this.timing);
    const dispatch = runExecution(this.store, name, store, clock);
    this.members.set(name, { store, clock, dispatch, syncNamespace: clock.queue(mirror) });
    for (const { metadata } of this.store.list("Namespace"))
      if (!metadata.name.startsWith("karmada-")) mirror(metadata);
    addNamespace(this.store, executionSpace(name));
    const status = { conditions: withCondition([], { type: "Ready", status: "True", reason: "ClusterReady" }) };
    this.store.put(
      admit({ ...header("Cluster"), metadata: { name, labels }, spec: { syncMode: "Push" }, status }, undefined),
    );
  }

  member(name: string): Member {
    const member = this.members.get(name);
    if (!member) throw new Error(`The sandbox has no cluster named ${name}`);
    return member;
  }

  setReady(name: string, ready: boolean): void {
    const cluster = this.store.get("Cluster", { name });
    if (!cluster) throw new Error(`The sandbox has no cluster named ${name}`);
    const taints = (cluster.spec.taints ?? []).filter(({ key }) => key !== NOT_READY);
    if (!ready) taints.push({ key: NOT_READY, effect: "NoSchedule" });
    const conditions = withCondition(cluster.status?.conditions, {
      type: "Ready",
      status: ready ? "True" : "False",
      reason: ready ? "ClusterReady" : "ClusterNotReachable",
    });
    this.store.put({
      ...cluster,
      spec: { ...cluster.spec, taints: taints.length > 0 ? taints : undefined },
      status: { conditions },
    });
  }

  stop(): void {
    this.clock.stop();
    for (const { clock } of this.members.values()) clock.stop();
  }
}

function addNamespace(store: Store, name: string): void {
  store.put(admit({ ...header("Namespace"), metadata: { name } }, undefined));
}
