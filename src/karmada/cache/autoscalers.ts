// Which Deployments an HPA or a FederatedHPA scales. No plan waits for these watches, so no abort depends on them.
import type { Logger } from "pino";
import type { KarmadaClient } from "../../kube/client.js";
import { Informer } from "../../kube/informer.js";
import { pathOf } from "../../kube/kinds.js";
import type { List, Metadata } from "../../kube/types.js";
import type { Workload } from "../../planner/model/rollout.js";

const KINDS = ["HorizontalPodAutoscaler", "FederatedHPA"] as const;

export interface Autoscaler {
  kind: (typeof KINDS)[number];
  name: string;
  /** The name of the Deployment that it scales, if it scales one. */
  target?: string;
}

interface AutoscalerObject {
  metadata: Metadata;
  spec: { scaleTargetRef: { kind: string; name: string } };
}

function autoscalerIn(kind: Autoscaler["kind"], { metadata, spec: { scaleTargetRef } }: AutoscalerObject): Autoscaler {
  return { kind, name: metadata.name, target: scaleTargetRef.kind === "Deployment" ? scaleTargetRef.name : undefined };
}

export class Autoscalers {
  private readonly informers: Informer<AutoscalerObject, Autoscaler>[];
  private readonly listed = new Set<unknown>();

  constructor(
    private readonly client: KarmadaClient,
    namespaces: Set<string>,
    onChange: (namespace: string) => void,
    log: Logger,
  ) {
    // The role of an earlier release may not watch them. `doctor` says so once, where the log would every few seconds.
    const quiet = log.child({}, { level: "silent" });
    this.informers = KINDS.map((kind) => {
      const transform = (raw: AutoscalerObject): { group: string; key: string; value: Autoscaler } | undefined => {
        const { namespace: group = "", name: key } = raw.metadata;
        return namespaces.has(group) ? { group, key, value: autoscalerIn(kind, raw) } : undefined;
      };
      return new Informer(client, { path: pathOf(kind), transform, onChange }, quiet);
    });
  }

  /** Until both have been listed, an autoscaler that is not here may exist all the same. */
  get areKnown(): boolean {
    return this.listed.size === KINDS.length;
  }

  of({ namespace, name }: Workload): Autoscaler | undefined {
    return this.informers.flatMap((informer) => informer.values(namespace)).find(({ target }) => target === name);
  }

  /** The same without the watches. */
  async read({ namespace, name }: Workload): Promise<Autoscaler | undefined> {
    const lists = KINDS.map(async (kind) => {
      const list = await this.client.find<List<AutoscalerObject>>({ path: pathOf(kind, namespace) });
      return (list?.items ?? []).map((raw) => autoscalerIn(kind, raw));
    });
    return (await Promise.all(lists)).flat().find(({ target }) => target === name);
  }

  /** Resolves once each watch is live or has failed. They keep trying until `stop`. */
  async start(stop: AbortSignal): Promise<void> {
    const run = (informer: Informer<AutoscalerObject, Autoscaler>): Promise<void> =>
      new Promise((settled) => {
        const onState = (live: boolean): void => {
          if (live) this.listed.add(informer);
          settled();
        };
        void informer.run(stop, onState).then(settled);
      });
    await Promise.all(this.informers.map(run));
  }
}
