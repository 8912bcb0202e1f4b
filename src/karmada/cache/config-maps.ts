// The ConfigMaps of the apps' namespaces. A large one is kept only once something needs it.
import { setTimeout as sleep } from "node:timers/promises";
import type { KarmadaClient } from "../../kube/client.js";
import type { Informer } from "../../kube/informer.js";
import { pathOf } from "../../kube/kinds.js";
import { refresh } from "../../kube/lister.js";
import type { ConfigMap, Metadata } from "../../kube/types.js";
import type { CachedConfigMap } from "./transforms.js";

/** Helm writes a ConfigMap before the workload that names it. Up to this size, that costs no request. */
const SMALL = 16 * 1024;
const RETRY_MS = 1000;

export class ConfigMapFilter {
  /** Each by "namespace/name". */
  private readonly kept = new Set<string>();
  private readonly skipped = new Set<string>();

  constructor(
    private readonly client: KarmadaClient,
    private readonly informer: () => Informer<ConfigMap, CachedConfigMap>,
    private readonly stop: AbortSignal,
  ) {}

  admits({ metadata: { namespace = "", name }, data, binaryData }: ConfigMap): boolean {
    const id = `${namespace}/${name}`;
    const size = Object.values({ ...data, ...binaryData }).reduce((all, { length }) => all + length, 0);
    const isAdmitted = size <= SMALL || this.kept.has(id) || this.informer().get(namespace, name) !== undefined;
    if (!isAdmitted) this.skipped.add(id);
    return isAdmitted;
  }

  /** Past the watch, which it brings up to date. */
  reread(namespace: string, name: string): Promise<Metadata | undefined> {
    this.kept.add(`${namespace}/${name}`);
    return refresh(this.client, this.informer(), { namespace, name, path: pathOf("ConfigMap", namespace, name) });
  }

  /** Until one that was skipped has been read, it is missing as it would be from a watch that lags. */
  async keep(namespace: string, name: string): Promise<void> {
    this.kept.add(`${namespace}/${name}`);
    let isMissing = this.skipped.delete(`${namespace}/${name}`);
    while (isMissing && !this.stop.aborted)
      isMissing = await this.reread(namespace, name).then(
        () => false,
        () => sleep(RETRY_MS, true, { ref: false }),
      );
  }
}
