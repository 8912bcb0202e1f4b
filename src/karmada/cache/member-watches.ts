// Where Karmada reflects no generation, the proof of arrival comes from the member's own object, through the cluster proxy.
import type { Logger } from "pino";
import type { KarmadaClient } from "../../kube/client.js";
import { Informer } from "../../kube/informer.js";
import { pathOf } from "../../kube/kinds.js";
import type { WorkloadObject } from "../../kube/types.js";
import type { Workload } from "../../planner/model/rollout.js";
import { proxied } from "../names.js";
import type { Adapter } from "../workloads/adapter.js";
import { type Report, transformMember } from "./transforms.js";

/** One kind, in each member that runs one of the workloads. */
export class MemberWatches {
  private readonly watches = new Map<string, { informer: Informer<WorkloadObject, Report>; stop: AbortController }>();

  constructor(
    private readonly client: KarmadaClient,
    private readonly adapter: Adapter,
    readonly workloads: Workload[],
    private readonly onChange: (namespace: string, name: string) => void,
    private readonly log: Logger,
  ) {}

  /** What a broken watch last saw proves nothing. */
  get(cluster: string, { namespace, name }: Workload): Report | undefined {
    const informer = this.watches.get(cluster)?.informer;
    return informer?.live ? informer.get(namespace, name) : undefined;
  }

  follow(cluster: string): void {
    if (this.watches.has(cluster)) return;
    const source = {
      path: proxied(cluster, pathOf(this.adapter.kind)),
      transform: (object: WorkloadObject) => {
        const workload = this.workloads.find(({ name }) => name === object.metadata.name);
        return (
          workload && { group: workload.namespace, key: workload.name, value: transformMember(this.adapter, object) }
        );
      },
      onChange: this.onChange,
    };
    // A member that is away is the card's to report.
    const informer = new Informer(this.client, source, this.log.child({}, { level: "silent" }));
    const stop = new AbortController();
    this.watches.set(cluster, { informer, stop });
    void informer.run(stop.signal, () => {
      for (const { namespace, name } of this.workloads) this.onChange(namespace, name);
    });
  }

  drop(cluster: string): void {
    this.watches.get(cluster)?.stop.abort();
    this.watches.delete(cluster);
  }

  close(): void {
    for (const cluster of this.watches.keys()) this.drop(cluster);
  }
}
