// Where a member's route sends requests, worked out from its own route and endpoints.
import { proxied } from "../../karmada/names.js";
import type { KarmadaClient } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { List, Metadata } from "../../kube/types.js";
import { type Labels, labelsMatch } from "../../planner/model/labels.js";
import { sum } from "../../planner/model/targets.js";
import type { PodPicture, RequestsPicture } from "./protocol.js";

interface Rule {
  backendRefs?: { name: string; weight?: number }[];
}

/** By the first rule that reaches these pods. Each Service spreads its share over its ready pods. */
export async function readRequests(
  client: KarmadaClient,
  { cluster, namespace, route }: { cluster: string; namespace: string; route: string },
  pods: (PodPicture & { labels?: Labels })[],
): Promise<RequestsPicture> {
  const list = async <Spec>(kind: Kind): Promise<{ metadata: Metadata; spec: Spec }[]> =>
    (await client.find<List<{ metadata: Metadata; spec: Spec }>>({ path: proxied(cluster, pathOf(kind, namespace)) }))
      ?.items ?? [];
  const [routes, services] = await Promise.all([
    list<{ rules?: Rule[] }>("HTTPRoute"),
    list<{ selector?: Labels }>("Service"),
  ]);
  const behind = (service: string): PodPicture[] => {
    const matchLabels = services.find(({ metadata }) => metadata.name === service)?.spec.selector;
    return pods.filter(({ state, labels }) => state === "ready" && matchLabels && labelsMatch(labels, { matchLabels }));
  };
  const shares =
    (routes.find(({ metadata }) => metadata.name === route)?.spec.rules ?? [])
      .map(({ backendRefs = [] }) =>
        backendRefs.flatMap(({ name, weight = 1 }) =>
          behind(name).map(({ version }, _, all) => ({ version, weight: weight / all.length })),
        ),
      )
      .find(({ length }) => length > 0) ?? [];
  const weightOf = (some: typeof shares): number => sum(some.map(({ weight }) => weight));
  return [...new Set(shares.map(({ version }) => version))].map((version) => ({
    version,
    percent: Math.round((100 * weightOf(shares.filter((each) => each.version === version))) / weightOf(shares)),
  }));
}
