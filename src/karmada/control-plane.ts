import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { Workload } from "../rollout/model.js";
import type { KarmadaClient } from "./client.js";
import * as digests from "./digests.js";
import { MemberWatches } from "./member-watches.js";
import { Mirror, type Source } from "./mirror.js";
import { isClusterScoped, isOfKind, type Kind, NAMESPACE_ANNOTATION, pathOf, ROLLOUT_LABEL } from "./names.js";
import type { Cluster, Metadata, OverridePolicy, ResourceBinding, Work, WorkloadObject } from "./objects.js";
import { joined, type View } from "./views.js";
import type { Adapter } from "./workloads/adapter.js";
import { ADAPTERS, adapterOf } from "./workloads/index.js";

/** Without a name, anything in the namespace may be affected; without a namespace, anything at all. */
export type ChangeListener = (namespace?: string, name?: string) => void;

type Filing<Raw, Value> = Omit<Source<Raw, Value>, "path">;

const isBots = ({ labels }: Metadata): boolean => labels?.[ROLLOUT_LABEL] !== undefined;

/**
 * One Karmada: its client, and the watches that all rollouts share. What belongs to a workload without a namespace is
 * filed under its app's.
 */
export class ControlPlane {
  readonly workloads: View<digests.WorkloadDigest>;
  readonly bindings: View<digests.BindingDigest>;
  /** Grouped by "namespace/name" of the workload or the check's Job, keyed by cluster. */
  readonly works: View<digests.WorkDigest | digests.JobDigest>;
  /** The bot's own PropagationPolicies. */
  readonly placements: Mirror<{ metadata: Metadata }, { metadata: Metadata }>;
  /** With the bot's own ClusterOverridePolicies. */
  readonly overrides: View<OverridePolicy>;
  /** The user's, in the group "". */
  readonly clusterOverrides: Mirror<OverridePolicy, OverridePolicy>;
  readonly clusters: Mirror<Cluster, digests.ClusterDigest>;
  /** By kind, for those that Karmada does not reflect. */
  readonly members = new Map<string, MemberWatches>();
  /** Every watch on the control plane, in a fixed order. */
  readonly mirrors: Mirror<{ metadata: Metadata }, unknown>[] = [];

  /** The watches that only some kinds of workload need. */
  private readonly onlyFor = new Map<unknown, (kind: string) => boolean>();
  private readonly named: Map<string, Workload>;
  private readonly stop = new AbortController();
  private running: Promise<unknown> = Promise.resolve();
  private listener: ChangeListener = () => {};

  constructor(
    readonly client: KarmadaClient,
    private readonly namespaces: Set<string>,
    private readonly log: Logger,
    workloads: Workload[] = [],
  ) {
    const scopeOf = ({ kind, namespace }: Workload): string => (isClusterScoped(kind) ? "" : namespace);
    this.named = new Map(workloads.map((workload) => [`${scopeOf(workload)}/${workload.name}`, workload]));
    const kinds = new Set(workloads.length > 0 ? workloads.map(({ kind }) => kind) : ["Deployment"]);
    const adapters = ADAPTERS.filter(({ kind }) => kinds.has(kind));
    const bindingKinds: Kind[] = ["ResourceBinding"];
    if ([...kinds].some(isClusterScoped)) bindingKinds.push("ClusterResourceBinding");

    this.placements = this.mirror("PropagationPolicy", {
      ...this.namespaced(({ metadata }: { metadata: Metadata }) => ({ metadata: digests.digestMetadata(metadata) })),
      labelSelector: ROLLOUT_LABEL,
    });
    const overrides = this.mirror("OverridePolicy", {
      ...this.namespaced(digests.digestPolicy),
      onChange: (namespace, name) => this.changed(namespace, /-rollout-\w{6}(-copy)?$/.test(name) ? name : undefined),
    });
    this.clusterOverrides = this.mirror("ClusterOverridePolicy", {
      digest: (policy: OverridePolicy) => {
        const { namespace, name: key, annotations } = policy.metadata;
        const group = isBots(policy.metadata) ? (annotations?.[NAMESPACE_ANNOTATION] ?? "") : "";
        return namespace ? undefined : { group, key, value: digests.digestPolicy(policy) };
      },
      onChange: (namespace, name) => (namespace ? this.changed(namespace, name) : this.changed()),
    });
    this.overrides = joined(overrides, this.clusterOverrides);
    this.clusters = this.mirror("Cluster", {
      digest: (cluster: Cluster) => ({ group: "", key: cluster.metadata.name, value: digests.digestCluster(cluster) }),
      onChange: () => this.changed(),
    });
    const usersOf = (kind: Kind): typeof isClusterScoped | undefined =>
      isClusterScoped(kind) ? isClusterScoped : undefined;
    this.bindings = joined(...bindingKinds.map((kind) => this.mirror(kind, this.bindingFiling(), usersOf(kind))));
    this.works = joined(...bindingKinds.map((kind) => this.mirror("Work", this.workFiling(kind), usersOf(kind))));
    this.workloads = joined(
      ...adapters.map((adapter) =>
        this.mirror(adapter.kind, this.workloadFiling(adapter), (kind) => kind === adapter.kind),
      ),
    );
    for (const adapter of adapters.filter(({ unreflected }) => unreflected)) {
      const own = workloads.filter(({ kind }) => kind === adapter.kind);
      this.members.set(adapter.kind, new MemberWatches(client, adapter, own, this.changed.bind(this), log));
    }
  }

  /** Why the watches that a workload needs are not all live, if so. Without one, all watches count. */
  problemFor(workload?: Pick<Workload, "kind">): string | undefined {
    const broken = this.mirrors.filter((mirror) => !mirror.live && (!workload || this.serves(mirror, workload)));
    return broken.length > 0 ? (broken.find(({ lastError }) => lastError)?.lastError ?? "still connecting") : undefined;
  }

  serves(mirror: unknown, { kind }: Pick<Workload, "kind">): boolean {
    return this.onlyFor.get(mirror)?.(kind) ?? true;
  }

  /** With the member's own report, for a kind that Karmada does not reflect. */
  workOf(workload: Workload, cluster: string): digests.WorkDigest | undefined {
    const work = this.works.get(`${workload.namespace}/${workload.name}`, cluster);
    if (!work || !("held" in work)) return undefined;
    return { ...work, ...this.members.get(workload.kind)?.get(cluster, workload) };
  }

  /** Resolves once each watch is live or has failed; they keep trying either way. */
  async start(listener: ChangeListener): Promise<void> {
    this.listener = listener;
    setMaxListeners(0, this.stop.signal);
    await new Promise<void>((settled) => {
      const running = this.mirrors.map((mirror) =>
        mirror.run(this.stop.signal, (live) => {
          if (this.mirrors.every((each) => each.live || each.lastError)) settled();
          if (live) this.changed();
        }),
      );
      this.running = Promise.all(running);
    });
  }

  async close(): Promise<void> {
    this.stop.abort();
    for (const watches of this.members.values()) watches.close();
    this.client.close();
    await this.running;
  }

  private changed(namespace?: string, name?: string): void {
    if (this.mirrors.every((mirror) => mirror.live || this.onlyFor.has(mirror))) this.listener(namespace, name);
  }

  /** The workload that a name stands for: an app's own, or a copy or Job of the bot's. No other is kept. */
  private workloadAt(namespace = "", name: string): Workload | undefined {
    const isOurs = this.namespaces.has(namespace) && /-rollout-\w{6}(-\w{7})?$/.test(name);
    return this.named.get(`${namespace}/${name}`) ?? (isOurs ? { namespace, name, kind: "Deployment" } : undefined);
  }

  private namespaced<Raw extends { metadata: Metadata }, Value>(digest: (raw: Raw) => Value): Filing<Raw, Value> {
    return {
      digest: (raw) => {
        const { namespace: group = "", name: key } = raw.metadata;
        return this.namespaces.has(group) ? { group, key, value: digest(raw) } : undefined;
      },
      onChange: (namespace, name) => this.changed(namespace, name),
    };
  }

  private workloadFiling(adapter: Adapter): Filing<WorkloadObject, digests.WorkloadDigest> {
    return {
      digest: (object) => {
        const workload = this.workloadAt(object.metadata.namespace, object.metadata.name);
        if (workload?.kind !== adapter.kind) return undefined;
        return { group: workload.namespace, key: workload.name, value: digests.digestWorkload(adapter, object) };
      },
      onChange: (namespace, name) => this.changed(namespace, name),
    };
  }

  private bindingFiling(): Filing<ResourceBinding, digests.BindingDigest> {
    const ofWorkload = /^(.*)-(deployment|(stateful|daemon|clone|sidecar)set|(broadcast)?job)$/;
    const ofDependency = /-(service|configmap|secret|serviceaccount|persistentvolumeclaim)$/;
    return {
      digest: (binding) => {
        const { namespace, name: key } = binding.metadata;
        const group = namespace ?? this.workloadAt("", binding.spec.resource.name)?.namespace ?? "";
        const isWorkload = ofWorkload.test(key);
        const isNeeded = isWorkload ? this.workloadAt(namespace, binding.spec.resource.name) : ofDependency.test(key);
        if (!this.namespaces.has(group) || !isNeeded) return undefined;
        return { group, key, value: digests.digestBinding(binding, isWorkload) };
      },
      // Any workload of the namespace may be waiting for a dependency.
      onChange: (namespace, name) => this.changed(namespace, ofWorkload.exec(name)?.[1]),
    };
  }

  private workFiling(binding: Kind): Filing<Work, digests.WorkDigest | digests.JobDigest> {
    return {
      labelSelector: `${binding.toLowerCase()}.karmada.io/permanent-id`,
      digest: (work) => {
        const manifest = work.spec.workload?.manifests?.[0];
        const workload = manifest && this.workloadAt(manifest.metadata.namespace, manifest.metadata.name);
        if (!workload) return undefined;
        const adapter = adapterOf(workload);
        const isCheck = manifest.kind.endsWith("Job") && isBots(manifest.metadata);
        if (!isCheck && !isOfKind(manifest, adapter.kind)) return undefined;
        return {
          group: `${workload.namespace}/${workload.name}`,
          key: (work.metadata.namespace ?? "").replace("karmada-es-", ""),
          value: isCheck ? digests.digestJob(work) : digests.digestWork(adapter, work, manifest as WorkloadObject),
        };
      },
      onChange: (group, cluster) => {
        for (const watches of this.stop.signal.aborted ? [] : this.members.values()) {
          if (watches.workloads.some((workload) => this.workOf(workload, cluster))) watches.follow(cluster);
          else watches.drop(cluster);
        }
        this.changed(...(group.split("/") as [string, string]));
      },
    };
  }

  private mirror<Raw extends { metadata: Metadata }, Value>(
    kind: Kind,
    filing: Filing<Raw, Value>,
    onlyFor?: (kind: string) => boolean,
  ): Mirror<Raw, Value> {
    const mirror = new Mirror(this.client, { ...filing, path: pathOf(kind) }, this.log);
    this.mirrors.push(mirror);
    if (onlyFor) this.onlyFor.set(mirror, onlyFor);
    return mirror;
  }
}
