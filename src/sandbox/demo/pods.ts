import { bindingName, CANARY_LABEL, proxied } from "../../karmada/names.js";
import { adapterOf } from "../../karmada/workloads/index.js";
import type { KarmadaClient } from "../../kube/client.js";
import { isClusterScoped, pathOf } from "../../kube/kinds.js";
import type { Condition, Metadata, ResourceBinding, WorkloadObject } from "../../kube/types.js";
import { type LabelSelector, labelsMatch } from "../../planner/model/labels.js";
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
  /** By cluster, because the user's own overrides make one version differ between clusters. */
  private readonly firstSeen = new Map<string, string[]>();

  constructor(
    private readonly client: KarmadaClient,
    private readonly workload: { namespace: string; kind: string; name: string },
  ) {}

  async read(): Promise<FleetPicture> {
    const { namespace, kind, name } = this.workload;
    try {
      const [workload, binding] = await Promise.all([
        this.client.request<WorkloadObject>({ path: pathOf(adapterOf({ kind }).kind, namespace, name) }),
        this.client.request<ResourceBinding>({
          path: pathOf(
            isClusterScoped(kind) ? "ClusterResourceBinding" : "ResourceBinding",
            namespace,
            bindingName(kind, name),
          ),
        }),
      ]);
      const names = (binding.spec.clusters ?? []).map((cluster) => cluster.name);
      names.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
      return { clusters: await Promise.all(names.map((cluster) => this.readCluster(cluster, workload.spec.selector))) };
    } catch (error) {
      return { clusters: [], error: (error as Error).message };
    }
  }

  private async readCluster(name: string, selector: LabelSelector): Promise<FleetPicture["clusters"][number]> {
    const labelSelector = Object.entries(selector.matchLabels ?? {})
      .map((pair) => pair.join("="))
      .join(",");
    const path = proxied(
      name,
      `${pathOf("Pod", this.workload.namespace)}?labelSelector=${encodeURIComponent(labelSelector)}`,
    );
    try {
      const { items } = await this.client.request<{ items: Pod[] }>({ path, timeoutMs: MEMBER_TIMEOUT_MS });
      const age = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`;
      const pods = items
        .filter((pod) => labelsMatch(pod.metadata.labels, selector))
        .sort((a, b) => age(a).localeCompare(age(b)));
      if (pods[0] && !this.firstSeen.has(name)) this.firstSeen.set(name, traitsOf(pods[0]));
      return { name, pods: pods.map((pod) => this.picture(pod, name)) };
    } catch (error) {
      const timedOut = (error as Error).name === "AbortError";
      return { name, pods: [], error: timedOut ? "The cluster does not answer." : (error as Error).message };
    }
  }

  private picture(pod: Pod, cluster: string): PodPicture {
    const tag = tagOf(pod.spec.containers[0]?.image ?? "");
    const changed = traitsOf(pod).filter((trait) => !this.firstSeen.get(cluster)?.includes(trait));
    const { name, labels } = pod.metadata;
    return { name, tag, version: [tag, ...changed].join(" "), isCanary: !!labels?.[CANARY_LABEL], ...stateOf(pod) };
  }
}
