import { bindingName, CANARY_LABEL, proxied } from "../../karmada/names.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import type { KarmadaClient } from "../../kube/client.js";
import { isClusterScoped, pathOf } from "../../kube/kinds.js";
import type { Condition, Metadata, ResourceBinding, WorkloadObject } from "../../kube/types.js";
import { type LabelSelector, labelsMatch } from "../../planner/model/labels.js";
import type { Workload } from "../../planner/model/rollout.js";
import { readRequests } from "./requests.js";
import type { FleetPicture, PodPicture } from "./protocol.js";

const MEMBER_TIMEOUT_MS = 2000;

interface Pod {
  metadata: Metadata & { creationTimestamp?: string };
  spec: { containers: { name: string; image: string; env?: { name: string; value?: string }[] }[] };
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: { state?: { waiting?: { reason?: string } } }[];
  };
}

const tagOf = (image: string): string => /@\w+:(\w{7})/.exec(image)?.[1] ?? /:([^:/]+)$/.exec(image)?.[1] ?? "latest";

/** What a release can change besides the first container's tag. */
function traitsOf({ spec }: Pod): string[] {
  return spec.containers.flatMap(({ name, image, env = [] }, index) => [
    ...(index > 0 ? [`${name}:${tagOf(image)}`] : []),
    ...env.map((variable) => `${variable.name}=${variable.value ?? ""}`),
  ]);
}

function stateOf({ metadata, status }: Pod): Pick<PodPicture, "state" | "reason"> {
  if (metadata.deletionTimestamp) return { state: "stopping" };
  const reason = status?.containerStatuses
    ?.map(({ state }) => state?.waiting?.reason)
    .find((waiting) => waiting && /BackOff|Err|Invalid/.test(waiting));
  if (reason || status?.phase === "Failed") return { state: "failing", reason };
  const ready = status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True");
  return { state: ready ? "ready" : "starting" };
}

/** Reads one app's pods from the members themselves, so the picture owes nothing to what the bot believes. */
export class PodReader {
  /** By cluster and workload, because the user's own overrides make one version differ between clusters. */
  private readonly firstSeen = new Map<string, string[]>();

  constructor(
    private readonly client: KarmadaClient,
    private readonly workloads: Workload[],
    private readonly route?: string,
  ) {}

  async read(): Promise<FleetPicture> {
    try {
      const parts = (await Promise.all(this.workloads.map((workload) => this.readWorkload(workload)))).flat();
      const names = [...new Set(parts.map(({ name }) => name))];
      names.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
      const clusters = names.map((name) => {
        const own = parts.filter((part) => part.name === name);
        const { requests } = own.find((part) => part.requests?.length) ?? {};
        return { name, pods: own.flatMap(({ pods }) => pods), requests, error: own.find(({ error }) => error)?.error };
      });
      return { clusters };
    } catch (error) {
      return { clusters: [], error: (error as Error).message };
    }
  }

  private async readWorkload(workload: Workload): Promise<FleetPicture["clusters"]> {
    const { namespace, kind, name } = workload;
    const [{ spec }, binding] = await Promise.all([
      this.client.request<WorkloadObject>({ path: pathOf(adapterOf(workload).kind, namespace, name) }),
      this.client.request<ResourceBinding>({
        path: pathOf(
          isClusterScoped(kind) ? "ClusterResourceBinding" : "ResourceBinding",
          namespace,
          bindingName(kind, name),
        ),
      }),
    ]);
    const selector = adapterOf(workload).selector?.(spec) ?? spec.selector;
    // A CronJob selects no pods.
    const clusters = selector ? (binding.spec.clusters ?? []) : [];
    return Promise.all(clusters.map((cluster) => this.readCluster(cluster.name, workload, selector)));
  }

  private async readCluster(
    name: string,
    workload: Workload,
    selector: LabelSelector,
  ): Promise<FleetPicture["clusters"][number]> {
    const labelSelector = Object.entries(selector.matchLabels ?? {})
      .map((pair) => pair.join("="))
      .join(",");
    const path = proxied(
      name,
      `${pathOf("Pod", workload.namespace)}?labelSelector=${encodeURIComponent(labelSelector)}`,
    );
    try {
      const { items } = await this.client.request<{ items: Pod[] }>({ path, timeoutMs: MEMBER_TIMEOUT_MS });
      const age = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
      const pods = items
        .filter((pod) => labelsMatch(pod.metadata.labels, selector))
        .sort((a, b) => age(a).localeCompare(age(b)));
      const place = `${name}/${workload.name}`;
      if (pods[0] && !this.firstSeen.has(place)) this.firstSeen.set(place, traitsOf(pods[0]));
      const pictures = pods.map((pod) => this.picture(pod, place));
      const labelled = pictures.map((picture, index) => ({ ...picture, labels: pods[index]?.metadata.labels }));
      const where = this.route && { cluster: name, namespace: workload.namespace, route: this.route };
      return { name, pods: pictures, requests: where ? await readRequests(this.client, where, labelled) : undefined };
    } catch (error) {
      const timedOut = (error as Error).name === "AbortError";
      return { name, pods: [], error: timedOut ? "The cluster does not answer." : (error as Error).message };
    }
  }

  private picture(pod: Pod, place: string): PodPicture {
    const tag = tagOf(pod.spec.containers[0]?.image ?? "");
    const changed = traitsOf(pod).filter((trait) => !this.firstSeen.get(place)?.includes(trait));
    const { name, labels } = pod.metadata;
    return { name, tag, version: [tag, ...changed].join(" "), isCanary: !!labels?.[CANARY_LABEL], ...stateOf(pod) };
  }
}
