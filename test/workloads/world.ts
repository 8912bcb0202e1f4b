import { randomUUID } from "node:crypto";
import { expect, it } from "vitest";
import { isNamespaced, type Kind } from "../../src/sandbox/karmada/kinds.js";
import { header } from "../../src/sandbox/karmada/objects.js";
import { bodyOf, pathOf } from "../support/fleet-api.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { openWorld, type World, type WorldOptions } from "../support/world.js";
import { reportDone, runPodController, SIZE } from "./controllers.js";
import { KRUISE_MEMBERS, ON_POOL } from "./kruise.js";
import { restartInPlace } from "./kubelet.js";

export const KRUISE_KINDS = ["CloneSet", "AdvancedStatefulSet", "AdvancedDaemonSet", "SidecarSet"] as const;
export const KINDS = ["StatefulSet", "DaemonSet", ...KRUISE_KINDS] as const;

/** One scenario for several kinds or variants. It spends its time waiting for Slack's pace, so they run side by side. */
export function scenario<K extends string>(cases: readonly K[], behaviour: string, run: (each: K) => Promise<void>) {
  it(`${cases.join(", ")}: ${behaviour}`, async () => {
    const results = await Promise.allSettled(cases.map(run));
    const failures = results.flatMap((result, index) =>
      result.status === "rejected" ? new Error(`${cases[index]}: ${result.reason}`, { cause: result.reason }) : [],
    );
    expect.soft(failures.length, "cases that failed").toBe(0);
    if (failures.length > 0) throw new AggregateError(failures);
  });
}

/** A real member has one node. */
const sizeOf = (kind: Kind) => (kind === "DaemonSet" ? 1 : SIZE);

export function workloadOf(kind: Kind, name: string, spec: object = {}): any {
  const selector = { matchLabels: { app: name } };
  const containers = [{ name: "main", image: V1, env: [{ name: "ROLLOUT_LABEL", value: "v1" }] }];
  const nodes = kind === "AdvancedDaemonSet" && ON_POOL;
  const template = { metadata: { labels: { app: name } }, spec: { containers, ...nodes } };
  const own =
    kind === "SidecarSet" ? { containers } : kind.endsWith("DaemonSet") ? { template } : { template, replicas: SIZE };
  return { ...header(kind), metadata: { name }, spec: { selector, ...own, ...spec } };
}

/** Kruise injects a sidecar only into pods that are made once it knows the SidecarSet. */
async function addMatchedPods({ fleet, ns }: World, name: string, member: string) {
  const statusAt = async (path: string) => (await fleet.memberRequest(member, "GET", path)).body.status;
  await expect.poll(() => statusAt(pathOf("SidecarSet", undefined, name))).toMatchObject({ observedGeneration: 1 });
  await expect.poll(() => statusAt(pathOf("Namespace", undefined, ns.name))).toMatchObject({ phase: "Active" });
  const deployment = workloadOf("Deployment", name);
  deployment.spec.template.spec.containers = [{ name: "app", image: "registry.example/shop/app:v1" }];
  bodyOf(await fleet.memberRequest(member, "POST", pathOf("Deployment", ns.name), deployment));
}

export type WorkloadWorld = Awaited<ReturnType<typeof openWorkload>>;

interface Options extends WorldOptions {
  spec?: object;
  /** The user's own, in member1. */
  overriders?: object;
  /** For a test that calls `restartInPlace` itself. */
  noKubelet?: boolean;
}

/** The bot, and a workload of this kind in member1 and member2. On a real fleet, Kruise's kinds need `runKruise`. */
export async function openWorkload(kind: Kind, { spec, overriders, noKubelet, ...options }: Options = {}) {
  const name = isNamespaced(kind) ? APP : `sidecar-${randomUUID().slice(0, 8)}`;
  const config = { workload: `${kind.toLowerCase()}/${name}`, ...options.config };
  const world = await openWorld({ ...options, config, objects: [], noBot: true });
  const { sandbox } = world.fleet;
  const isNative = header(kind).apiVersion === "apps/v1";
  const stalled = sandbox ? (isNative ? runPodController : reportDone)(world, kind) : new Set<string>();
  const onKruise = sandbox || isNative ? [] : KRUISE_MEMBERS;
  if (!noKubelet) for (const member of onKruise) await restartInPlace(world, member);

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
  if (kind === "SidecarSet") for (const member of onKruise) await addMatchedPods(world, name, member);
  const size = sizeOf(kind);
  const bothPods = () => [world.pods("member1"), world.pods("member2")];
  if (isNative || !sandbox) await expect.poll(bothPods).toEqual([{ v1: size }, { v1: size }]);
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
    kind,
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
