import type { Source } from "../../kube/informer.js";
import { isClusterScoped, isOfKind, type Kind, kindName } from "../../kube/kinds.js";
import type { ResourceBinding, Work, WorkloadObject } from "../../kube/types.js";
import type { Workload } from "../../planner/model/rollout.js";
import { isBots } from "../names.js";
import type { Adapter } from "../workloads/adapter.js";
import { adapterOf } from "../workloads/index.js";
import * as transforms from "./transforms.js";

type Filing<Raw, Value> = Pick<Source<Raw, Value>, "transform" | "labelSelector">;

const OF_DEPENDENCY = /^(.*)-(service|configmap|secret|serviceaccount|persistentvolumeclaim)$/;

/** Which workloads, bindings and Works the cache keeps, and under which names. */
export class WorkloadIndex {
  private readonly named: Map<string, Workload>;
  private readonly ofWorkload: RegExp;

  constructor(
    private readonly namespaces: Set<string>,
    workloads: Workload[],
  ) {
    const scopeOf = ({ kind, namespace }: Workload): string => (isClusterScoped(kind) ? "" : namespace);
    this.named = new Map(workloads.map((workload) => [`${scopeOf(workload)}/${workload.name}`, workload]));
    const custom = workloads.flatMap(({ custom }) => custom?.kind.toLowerCase() ?? []);
    const suffixes = new Set(["deployment", "(stateful|daemon|clone|sidecar)set", "(broadcast|cron)?job", ...custom]);
    this.ofWorkload = new RegExp(`^(.*)-(${[...suffixes].join("|")})$`);
  }

  /** What a binding is for, by its name alone: a workload, or the kind of a dependency in lower case. */
  boundBy(binding: string): { name: string; of?: string } {
    const workload = this.ofWorkload.exec(binding);
    const [, name = "", kind] = workload ?? OF_DEPENDENCY.exec(binding) ?? [];
    return { name, of: workload ? "workload" : kind };
  }

  workloads(adapter: Adapter): Filing<WorkloadObject, transforms.CachedWorkload> {
    return {
      transform: (object) => {
        const workload = this.workloadAt(object.metadata.namespace, object.metadata.name);
        if (workload?.kind !== kindName(adapter.kind)) return undefined;
        // Its plural finds it even if `kinds` misspells the kind, but no policy would select it.
        if (workload.custom && object.kind !== workload.kind) return undefined;
        return { group: workload.namespace, key: workload.name, value: transforms.transformWorkload(adapter, object) };
      },
    };
  }

  bindings(): Filing<ResourceBinding, transforms.CachedBinding> {
    return {
      transform: (binding) => {
        const { namespace, name: key } = binding.metadata;
        const group = namespace ?? this.workloadAt("", binding.spec.resource.name)?.namespace ?? "";
        const { of } = this.boundBy(key);
        const isWorkload = of === "workload";
        const isNeeded = isWorkload ? this.workloadAt(namespace, binding.spec.resource.name) : of;
        if (!this.namespaces.has(group) || !isNeeded) return undefined;
        return { group, key, value: transforms.transformBinding(binding, isWorkload) };
      },
    };
  }

  works(binding: Kind): Filing<Work, transforms.CachedWork | transforms.CachedJob> {
    return {
      labelSelector: `${binding.toLowerCase()}.karmada.io/permanent-id`,
      transform: (work) => {
        const manifest = work.spec.workload?.manifests?.[0];
        const workload = manifest && this.workloadAt(manifest.metadata.namespace, manifest.metadata.name);
        if (!workload) return undefined;
        const adapter = adapterOf(workload);
        const isCheck = manifest.kind.endsWith("Job") && isBots(manifest.metadata);
        if (!isCheck && !isOfKind(manifest, adapter.kind)) return undefined;
        return {
          group: `${workload.namespace}/${workload.name}`,
          key: (work.metadata.namespace ?? "").replace("karmada-es-", ""),
          value: isCheck
            ? transforms.transformJob(work)
            : transforms.transformWork(adapter, work, manifest as WorkloadObject),
        };
      },
    };
  }

  /** The workload that a name stands for: an app's own, or a canary workload or Job of the bot's. No other is kept. */
  private workloadAt(namespace = "", name: string): Workload | undefined {
    const isOurs = this.namespaces.has(namespace) && /-rollout-\w{6}(-\w{7})?$/.test(name);
    return this.named.get(`${namespace}/${name}`) ?? (isOurs ? { namespace, name, kind: "Deployment" } : undefined);
  }
}
