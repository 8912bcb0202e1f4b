import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { KarmadaClient } from "./client.js";
import * as digests from "./digests.js";
import { Mirror, type Source } from "./mirror.js";
import { type Kind, pathOf, ROLLOUT_LABEL } from "./names.js";
import type { Cluster, Deployment, Metadata, OverridePolicy, ResourceBinding, Work } from "./objects.js";

/** Without a name, anything in the namespace may be affected; without a namespace, anything at all. */
export type ChangeListener = (namespace?: string, name?: string) => void;

/** One Karmada: its client, and seven watches that all rollouts share. */
export class ControlPlane {
  readonly workloads: Mirror<Deployment, digests.WorkloadDigest>;
  readonly bindings: Mirror<ResourceBinding, digests.BindingDigest>;
  /** Grouped by "namespace/name" of the workload, keyed by cluster. */
  readonly works: Mirror<Work, digests.WorkDigest>;
  /** The bot's own PropagationPolicies. */
  readonly placements: Mirror<{ metadata: Metadata }, { metadata: Metadata }>;
  readonly overrides: Mirror<OverridePolicy, OverridePolicy>;
  readonly clusterOverrides: Mirror<OverridePolicy, OverridePolicy>;
  readonly clusters: Mirror<Cluster, digests.ClusterDigest>;

  private readonly mirrors: Pick<Mirror<never, unknown>, "run" | "live" | "lastError">[] = [];
  private readonly stop = new AbortController();
  private running: Promise<unknown> = Promise.resolve();
  private listener: ChangeListener = () => {};

  constructor(
    readonly client: KarmadaClient,
    namespaces: Set<string>,
    private readonly log: Logger,
  ) {
    const namespaced = <Raw extends { metadata: Metadata }, Value>(
      digest: (raw: Raw) => Value,
    ): Omit<Source<Raw, Value>, "path"> => ({
      digest: (raw) => {
        const { namespace: group = "", name: key } = raw.metadata;
        return namespaces.has(group) ? { group, key, value: digest(raw) } : undefined;
      },
      onChange: (namespace, name) => this.changed(namespace, name),
    });
    const global = <Raw extends { metadata: Metadata }, Value>(
      digest: (raw: Raw) => Value,
    ): Omit<Source<Raw, Value>, "path"> => ({
      digest: (raw) => ({ group: "", key: raw.metadata.name, value: digest(raw) }),
      onChange: () => this.changed(),
    });

    this.workloads = this.mirror("Deployment", namespaced(digests.digestWorkload));
    this.bindings = this.mirror("ResourceBinding", {
      ...namespaced(digests.digestBinding),
      // Any workload of the namespace may be waiting for a dependency.
      onChange: (namespace, name) => this.changed(namespace, name.endsWith("-deployment") ? name : undefined),
    });
    this.placements = this.mirror("PropagationPolicy", {
      ...namespaced(({ metadata }: { metadata: Metadata }) => ({ metadata: digests.digestMetadata(metadata) })),
      labelSelector: ROLLOUT_LABEL,
    });
    this.overrides = this.mirror("OverridePolicy", {
      ...namespaced(digests.digestPolicy),
      onChange: (namespace, name) => this.changed(namespace, /-rollout-\w{6}(-copy)?$/.test(name) ? name : undefined),
    });
    this.clusterOverrides = this.mirror("ClusterOverridePolicy", global(digests.digestPolicy));
    this.clusters = this.mirror("Cluster", global(digests.digestCluster));
    this.works = this.mirror("Work", {
      labelSelector: "resourcebinding.karmada.io/permanent-id",
      digest: (work: Work) => {
        const manifest = work.spec.workload?.manifests?.[0];
        if (manifest?.kind !== "Deployment" || !namespaces.has(manifest.metadata.namespace ?? "")) return undefined;
        return {
          group: `${manifest.metadata.namespace}/${manifest.metadata.name}`,
          key: (work.metadata.namespace ?? "").replace("karmada-es-", ""),
          value: digests.digestWork(work, manifest as Deployment),
        };
      },
      onChange: (group) => this.changed(...(group.split("/") as [string, string])),
    });
  }

  get live(): boolean {
    return this.mirrors.every((mirror) => mirror.live);
  }

  /** Why it is not live. */
  get problem(): string {
    return this.mirrors.find((mirror) => !mirror.live && mirror.lastError)?.lastError ?? "still connecting";
  }

  /** Resolves once every watch is live, or one has failed; they keep trying either way. */
  async start(listener: ChangeListener): Promise<void> {
    this.listener = listener;
    setMaxListeners(0, this.stop.signal);
    await new Promise<void>((settled) => {
      const onState = (live: boolean): void => {
        if (!live || this.live) settled();
        this.changed();
      };
      this.running = Promise.all(this.mirrors.map((mirror) => mirror.run(this.stop.signal, onState)));
    });
  }

  async close(): Promise<void> {
    this.stop.abort();
    this.client.close();
    await this.running;
  }

  private changed(namespace?: string, name?: string): void {
    if (this.live) this.listener(namespace, name);
  }

  private mirror<Raw extends { metadata: Metadata }, Value>(
    kind: Kind,
    source: Omit<Source<Raw, Value>, "path">,
  ): Mirror<Raw, Value> {
    const mirror = new Mirror(this.client, { ...source, path: pathOf(kind) }, this.log);
    this.mirrors.push(mirror);
    return mirror;
  }
}
