import { randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import { isNamespaced, type Kind } from "../../src/sandbox/karmada/kinds.js";
import { header } from "../../src/sandbox/karmada/objects.js";
import { pathOf } from "../support/fleet-api.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { openWorld, type WorldOptions } from "../support/world.js";
import { runPodController, runSidecarController, SIZE } from "./controllers.js";
import { provideKruise } from "./kruise.js";

export const KINDS = [
  "StatefulSet",
  "DaemonSet",
  "CloneSet",
  "AdvancedStatefulSet",
  "AdvancedDaemonSet",
  "SidecarSet",
] as const;

const hasKruise = await provideKruise();

/**
 * One scenario for several kinds. It spends its time waiting for Slack's pace, so the kinds run side by side: Kubernetes'
 * own in one test, and Kruise's in another, which a fleet without their CRDs skips.
 */
export function scenario<K extends Kind>(kinds: readonly K[], behaviour: string, run: (kind: K) => Promise<void>) {
  for (const ofKruise of [false, true]) {
    const group = kinds.filter((kind) => header(kind).apiVersion.includes("kruise") === ofKruise);
    const skip = ofKruise && !hasKruise;
    if (group.length === 0) continue;
    it(
      `${group.join(", ")}: ${behaviour}${skip ? " (skipped: no Kruise CRDs, and no KRUISE_CRDS)" : ""}`,
      { skip },
      async () => {
        const results = await Promise.allSettled(group.map(run));
        const failed = group.filter((_, index) => results[index]!.status === "rejected");
        expect.soft(failed, "kinds that failed").toEqual([]);
        for (const result of results) if (result.status === "rejected") throw result.reason;
      },
    );
  }
}

/** A real member has one node. */
const sizeOf = (kind: Kind) => (kind === "DaemonSet" ? 1 : SIZE);

export function workloadOf(kind: Kind, name: string, spec: object = {}): any {
  const selector = { matchLabels: { app: name } };
  const containers = [{ name: "main", image: V1, env: [{ name: "ROLLOUT_LABEL", value: "v1" }] }];
  const template = { metadata: { labels: { app: name } }, spec: { containers } };
  const own =
    kind === "SidecarSet" ? { containers } : kind.endsWith("DaemonSet") ? { template } : { template, replicas: SIZE };
  return { ...header(kind), metadata: { name }, spec: { selector, ...own, ...spec } };
}

interface Options extends WorldOptions {
  spec?: object;
  /** The user's own, in member1. */
  overriders?: object;
}

/** The bot, and a workload of this kind that runs in member1 and member2. */
export async function openWorkload(kind: Kind, { spec, overriders, ...options }: Options = {}) {
  const name = isNamespaced(kind) ? APP : `sidecar-${randomUUID().slice(0, 8)}`;
  const config = { workload: `${kind.toLowerCase()}/${name}`, ...options.config };
  const world = await openWorld({ ...options, config, objects: [], noBot: true });
  const isNative = header(kind).apiVersion === "apps/v1";
  const stalled =
    kind === "SidecarSet"
      ? runSidecarController(world, name)
      : isNative && !world.fleet.sandbox
        ? new Set<string>()
        : runPodController(world, kind);

  const scope = isNamespaced(kind) ? "" : "Cluster";
  const policy = (type: "Propagation" | "Override", rest: object) => ({
    ...header(`${scope}${type}Policy`),
    metadata: { name },
    spec: { resourceSelectors: [{ ...header(kind), name }], ...rest },
  });
  const placement = { clusterAffinity: { clusterNames: ["member1", "member2"] } };
  await world.ns.apply([
    ...(overriders
      ? [policy("Override", { overrideRules: [{ targetCluster: { clusterNames: ["member1"] }, overriders }] })]
      : []),
    policy("Propagation", { placement, propagateDeps: isNamespaced(kind) }),
    workloadOf(kind, name, spec),
  ]);
  const size = sizeOf(kind);
  const bothPods = () => [world.pods("member1"), world.pods("member2")];
  await expect.poll(bothPods).toEqual([{ v1: size }, { v1: size }]);
  await expect
    .poll(async () => {
      const works = (await world.fleet.request("GET", pathOf("Work"))).body.items.filter(({ spec }: any) => {
        const { namespace = world.ns.name, name: carried } = spec.workload.manifests[0].metadata;
        return namespace === world.ns.name && carried === name;
      });
      return works.map(({ status }: any) => {
        const counts = status?.manifestStatuses?.[0].status;
        return counts?.availableReplicas ?? counts?.numberAvailable ?? counts?.readyPods;
      });
    })
    .toEqual([size, size]);
  const bot = options.noBot ? undefined : await world.runBot();

  const inMember = async (member: string) =>
    (await world.fleet.memberRequest(member, "GET", pathOf(kind, world.ns.name, name))).body;
  return {
    ...world,
    bot: bot!,
    name,
    size,
    stalled,
    bothPods,
    inMember,
    template: () => world.ns.get(kind, name),
    async ends(how: Parameters<typeof world.ends>[0]) {
      const text = await world.ends(how);
      const policies = await world.ns.list("ClusterOverridePolicy");
      expect(policies.filter(({ metadata }) => metadata.name.includes(`${name}-rollout-`))).toEqual([]);
      return text;
    },
  };
}
