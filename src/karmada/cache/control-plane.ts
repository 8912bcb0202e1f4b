import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { KarmadaClient } from "../../kube/client.js";
import { Informer, type Source } from "../../kube/informer.js";
import { type AnyKind, isClusterScoped, type Kind, kindName, pathOf } from "../../kube/kinds.js";
import { joined, type Lister } from "../../kube/lister.js";
import { referencesOf } from "../../kube/pod-template.js";
import type { Cluster, ConfigMap, Metadata, OverridePolicy } from "../../kube/types.js";
import type { Workload } from "../../planner/model/rollout.js";
import { isBots, NAMESPACE_ANNOTATION, ROLLOUT_LABEL, stemOf } from "../names.js";
import { adaptersOf } from "../workloads/index.js";
import { Autoscalers } from "./autoscalers.js";
import { ConfigMapFilter } from "./config-maps.js";
import { MemberWatches } from "./member-watches.js";
import { concernedBy } from "./mentions.js";
import { RolloutWatches } from "./rollout-watches.js";
import * as transforms from "./transforms.js";
import { WorkloadIndex } from "./workload-index.js";

/** Without a name, anything in the namespace may be affected; without a namespace, anything at all. */
export type ChangeListener = (namespace?: string, name?: string) => void;

const BOTS_NAME = /-(rollout|guard)-\w{6}(-\w{4,7})?$/;

type Indexing<Raw, Value> = Omit<Source<Raw, Value>, "path">;

/**
 * One Karmada: its client, and the watches that all rollouts share. What belongs to a workload without a namespace is
 * filed under its app's.
 */
export class ControlPlane {
  readonly workloads: Lister<transforms.CachedWorkload>;
  readonly bindings: Lister<transforms.CachedBinding>;
  /** Grouped by "namespace/name" of the workload or the check's Job, keyed by cluster. */
  readonly works: Lister<transforms.CachedWork | transforms.CachedJob>;
  /** The bot's own PropagationPolicies. */
  readonly placements: Informer<{ metadata: Metadata }, { metadata: Metadata }>;
  /** With the bot's own ClusterOverridePolicies. */
  readonly overrides: Lister<OverridePolicy>;
  /** The user's, in the group "". */
  readonly clusterOverrides: Informer<OverridePolicy, OverridePolicy>;
  readonly clusters: Informer<Cluster, transforms.CachedCluster>;
  /** Watched only for a guard. Otherwise it has those that were read directly. */
  readonly configMaps: Informer<ConfigMap, transforms.CachedConfigMap>;
  readonly configMapFilter: ConfigMapFilter;
  readonly autoscalers: Autoscalers;
  /** By kind, for those that Karmada does not reflect. */
  readonly members = new Map<string, MemberWatches>();
  readonly rolloutWatches: RolloutWatches;
  /** Every watch on the control plane, in a fixed order. */
  readonly informers: Informer<{ metadata: Metadata }, unknown>[] = [];

  /** The watches that only some kinds of workload need. */
  private readonly onlyFor = new Map<unknown, (workload: Workload) => boolean>();
  private readonly index: WorkloadIndex;
  private readonly usersByNamespace = new Map<string, OverridePolicy[]>();
  private readonly stop = new AbortController();
  private running: Promise<unknown> = Promise.resolve();
  private listener: ChangeListener = () => {};

  constructor(
    readonly client: KarmadaClient,
    private readonly namespaces: Set<string>,
    private readonly log: Logger,
    workloads: Workload[] = [],
    guarded: Workload[] = [],
  ) {
    this.index = new WorkloadIndex(namespaces, workloads);
    const adapters = adaptersOf(workloads.length > 0 ? workloads : [{ kind: "Deployment" }]);
    const kinds = adapters.map(({ kind }) => kindName(kind));
    const bindingKinds: Kind[] = ["ResourceBinding"];
    if (kinds.some(isClusterScoped)) bindingKinds.push("ClusterResourceBinding");

    this.rolloutWatches = new RolloutWatches(client, log);
    this.placements = this.informer("PropagationPolicy", {
      ...this.namespaced(({ metadata }: { metadata: Metadata }) => ({
        metadata: transforms.transformMetadata(metadata),
      })),
      labelSelector: ROLLOUT_LABEL,
    });
    const overrides = this.informer("OverridePolicy", {
      ...this.namespaced(transforms.transformPolicy),
      onChange: (namespace, name) => {
        this.usersByNamespace.delete(namespace);
        this.changed(namespace, BOTS_NAME.test(name) ? name : undefined);
      },
    });
    this.clusterOverrides = this.informer("ClusterOverridePolicy", {
      transform: (policy: OverridePolicy) => {
        const { namespace, name: key, annotations } = policy.metadata;
        const group = isBots(policy.metadata) ? (annotations?.[NAMESPACE_ANNOTATION] ?? "") : "";
        return namespace ? undefined : { group, key, value: transforms.transformPolicy(policy) };
      },
      onChange: (namespace, name) => (namespace ? this.changed(namespace, name) : this.changed()),
    });
    this.overrides = joined(overrides, this.clusterOverrides);
    this.clusters = this.informer("Cluster", {
      transform: (cluster: Cluster) => ({
        group: "",
        key: cluster.metadata.name,
        value: transforms.transformCluster(cluster),
      }),
      onChange: () => this.changed(),
    });
    const usersOf = (kind: Kind): ((workload: Workload) => boolean) | undefined =>
      isClusterScoped(kind) ? (workload) => isClusterScoped(workload.kind) : undefined;
    const bindings = { ...this.index.bindings(), onChange: this.bindingChanged.bind(this) };
    this.bindings = joined(...bindingKinds.map((kind) => this.informer(kind, bindings, usersOf(kind))));
    this.works = joined(
      ...bindingKinds.map((kind) =>
        this.informer("Work", { ...this.index.works(kind), onChange: this.workChanged.bind(this) }, usersOf(kind)),
      ),
    );
    this.workloads = joined(
      ...adapters.map((adapter) =>
        this.informer(
          adapter.kind,
          { ...this.index.workloads(adapter), onChange: this.workloadChanged.bind(this) },
          ({ kind }) => kind === kindName(adapter.kind),
        ),
      ),
    );
    const held = new Set(guarded.map(({ namespace, name }) => `${namespace}/${name}`));
    this.configMapFilter = new ConfigMapFilter(client, () => this.configMaps, this.stop.signal);
    const { transform } = this.namespaced(transforms.transformConfigMap);
    const configMaps: Indexing<ConfigMap, transforms.CachedConfigMap> = {
      transform: (raw) =>
        namespaces.has(raw.metadata.namespace ?? "") && this.configMapFilter.admits(raw) ? transform(raw) : undefined,
      onChange: (namespace, name) => this.dependencyChanged(namespace, name),
    };
    this.configMaps =
      held.size > 0
        ? this.informer("ConfigMap", configMaps, ({ namespace, name }) => held.has(`${namespace}/${name}`))
        : new Informer(client, { ...configMaps, path: pathOf("ConfigMap") }, log);
    this.autoscalers = new Autoscalers(client, namespaces, (namespace) => this.changed(namespace), log);
    for (const adapter of adapters.filter(({ unreflected }) => unreflected)) {
      const own = workloads.filter(({ kind }) => kind === adapter.kind);
      this.members.set(kindName(adapter.kind), new MemberWatches(client, adapter, own, this.changed.bind(this), log));
    }
  }

  /** Why the watches that these workloads need are not all live, if so. Without any, all watches count. */
  problemFor(...workloads: Workload[]): string | undefined {
    const broken = this.informers.filter(
      (informer) => !informer.live && (workloads.length === 0 || this.serves(informer, workloads)),
    );
    return broken.length > 0 ? (broken.find(({ lastError }) => lastError)?.lastError ?? "still connecting") : undefined;
  }

  serves(informer: unknown, workloads: Workload[]): boolean {
    return workloads.some((workload) => this.onlyFor.get(informer)?.(workload) ?? true);
  }

  /** By cluster. With the member's own report, for a kind that Karmada does not reflect. */
  worksOf(workload: Workload): (cluster: string) => transforms.CachedWork | undefined {
    const [group, members] = [`${workload.namespace}/${workload.name}`, this.members.get(workload.kind)];
    return (cluster) => {
      const work = this.works.get(group, cluster);
      if (!work || !("dispatchedGeneration" in work)) return undefined;
      const report = members?.get(cluster, workload);
      return report ? { ...work, ...report } : work;
    };
  }

  workOf(workload: Workload, cluster: string): transforms.CachedWork | undefined {
    return this.worksOf(workload)(cluster);
  }

  /** The OverridePolicies that are not the bot's. */
  userOverrides(namespace: string): OverridePolicy[] {
    const policies =
      this.usersByNamespace.get(namespace) ??
      this.overrides.values(namespace).filter(({ metadata }) => !isBots(metadata));
    this.usersByNamespace.set(namespace, policies);
    return policies;
  }

  /** Resolves once each watch is live or has failed; they keep trying either way. */
  async start(listener: ChangeListener): Promise<void> {
    this.listener = listener;
    setMaxListeners(0, this.stop.signal);
    const autoscalers = this.autoscalers.start(this.stop.signal);
    await new Promise<void>((settled) => {
      const running = this.informers.map((informer) =>
        informer.run(this.stop.signal, (live) => {
          if (this.informers.every((each) => each.live || each.lastError)) settled();
          if (live) this.changed();
        }),
      );
      this.running = Promise.all(running);
    });
    await autoscalers;
  }

  async close(): Promise<void> {
    this.stop.abort();
    for (const watches of this.members.values()) watches.close();
    this.rolloutWatches.close();
    this.client.close();
    await this.running;
  }

  changed(namespace?: string, name?: string): void {
    if (this.isListening) this.listener(namespace, name);
  }

  private get isListening(): boolean {
    return this.informers.every((informer) => informer.live || this.onlyFor.has(informer));
  }

  private dependencyChanged(namespace: string, name: string): void {
    if (!this.isListening) return;
    const policies = [...this.userOverrides(namespace), ...this.clusterOverrides.values("")];
    const objects = [this.workloads, this.overrides, this.placements].map((lister) => lister.values(namespace));
    for (const each of concernedBy(name, policies, objects)) this.changed(namespace, each);
  }

  private namespaced<Raw extends { metadata: Metadata }, Value>(transform: (raw: Raw) => Value): Indexing<Raw, Value> {
    return {
      transform: (raw) => {
        const { namespace: group = "", name: key } = raw.metadata;
        return this.namespaces.has(group) ? { group, key, value: transform(raw) } : undefined;
      },
      onChange: (namespace, name) => this.changed(namespace, name),
    };
  }

  private workloadChanged(namespace: string, name: string): void {
    const template = this.workloads.get(namespace, name)?.spec.template;
    for (const reference of template ? referencesOf(template).values() : [])
      if (reference.kind === "ConfigMap") void this.configMapFilter.keep(namespace, reference.name);
    this.changed(namespace, name);
  }

  private bindingChanged(namespace: string, key: string): void {
    const { name, of } = this.index.boundBy(key);
    if (of === "workload") this.changed(namespace, name);
    // No workload names its Service.
    else if (of === "service") this.changed(namespace);
    else this.dependencyChanged(namespace, name);
  }

  private workChanged(group: string, cluster: string): void {
    for (const watches of this.stop.signal.aborted ? [] : this.members.values()) {
      if (watches.workloads.some((workload) => this.workOf(workload, cluster))) watches.follow(cluster);
      else watches.drop(cluster);
    }
    this.changed(...(group.split("/") as [string, string]));
  }

  private informer<Raw extends { metadata: Metadata }, Value>(
    kind: AnyKind,
    indexing: Indexing<Raw, Value>,
    onlyFor?: (workload: Workload) => boolean,
  ): Informer<Raw, Value> {
    const informer = new Informer(
      this.client,
      { ...indexing, path: pathOf(kind), indexOf: kind === "Work" ? undefined : stemOf },
      this.log,
    );
    this.informers.push(informer);
    if (onlyFor) this.onlyFor.set(informer, onlyFor);
    return informer;
  }
}
