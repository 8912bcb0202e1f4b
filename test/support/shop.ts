// An app of several workloads with configuration, and a witness of what its pods read.
import { expect } from "vitest";
import { pathOf } from "./fleet-api.js";
import { probeApp } from "./probe-app.js";
import { MEMBERS, type World } from "./world.js";

export const shopImage = (tag: string) => `registry.example/shop/app:${tag}`;
export const WEB_AND_WORKER = { workloads: ["deployment/web", "deployment/worker"] };

export interface Shop {
  tag?: string;
  workerTag?: string;
  /** The ConfigMap's `mode`. */
  mode?: string;
  configMap?: string;
  secret?: string;
  workerClusters?: string[];
}

/** Two web pods in each member, and one worker. All read the ConfigMap, and the web pods any Secret. */
export function shop({
  tag = "v1",
  workerTag = tag,
  mode = "calm",
  configMap = "settings",
  secret,
  workerClusters,
}: Shop = {}): any[] {
  const common = { scheduling: "Duplicated", propagateDeps: true } as const;
  const [web, service, webPolicy] = probeApp({ ...common, name: "web", replicas: 2, image: shopImage(tag) });
  const [worker, , workerPolicy] = probeApp({
    ...common,
    name: "worker",
    replicas: 1,
    image: shopImage(workerTag),
    clusters: workerClusters,
  });
  for (const { spec } of [web, worker])
    spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: configMap } }];
  if (secret) web.spec.template.spec.containers[0].envFrom.push({ secretRef: { name: secret } });
  return [
    webPolicy,
    workerPolicy,
    ...(secret
      ? [{ apiVersion: "v1", kind: "Secret", metadata: { name: secret }, data: { key: btoa(`of ${secret}`) } }]
      : []),
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: configMap }, data: { mode } },
    service,
    web,
    worker,
  ];
}

const referencesOf = (pod: any): string[] =>
  (pod.spec.containers[0].envFrom ?? []).map(({ configMapRef, secretRef }: any) =>
    configMapRef ? `ConfigMap/${configMapRef.name}` : `Secret/${secretRef.name}`,
  );

/** Replays each member's own events in the order of its store. It owes nothing to the bot's view. */
export async function watchReads({ fleet, ns }: Pick<World, "fleet" | "ns">) {
  const watches = await Promise.all(
    MEMBERS.map((member) =>
      Promise.all(
        (["Pod", "ConfigMap", "Secret"] as const).map((kind) =>
          fleet.memberWatch(member, `${pathOf(kind, ns.name)}?watch=true&resourceVersion=0&timeoutSeconds=3600`),
        ),
      ),
    ),
  );
  const lists = await Promise.all(MEMBERS.map((member) => fleet.memberRequest(member, "GET", pathOf("Pod", ns.name))));
  const known = new Set(lists.flatMap(({ body }) => body.items.map(({ metadata }: any) => metadata.uid)));

  function replay(index: number) {
    const events = watches[index]!.flatMap((watch) => watch.events);
    events.sort((a, b) => Number(a.object.metadata.resourceVersion) - Number(b.object.metadata.resourceVersion));
    const [objects, pods, reads] = [new Map<string, any>(), new Map<string, any>(), new Map<string, string>()];
    const [started, faults] = [[] as string[], new Set<string>()];
    for (const { type, object } of events) {
      const { name, uid, deletionTimestamp } = object.metadata;
      const [table, key] = object.kind === "Pod" ? [pods, uid] : [objects, `${object.kind}/${name}`];
      const isOfJob = object.metadata.labels?.["job-name"] !== undefined;
      if (type === "DELETED" || deletionTimestamp || isOfJob) table.delete(key);
      else table.set(key, object);
      for (const [podUid, pod] of pods) {
        const [configMap = "", ...others] = referencesOf(pod);
        const missing = [configMap, ...others].filter((id) => id && !objects.has(id));
        // What was there before the watch comes in the order of its last change.
        if (missing.length > 0 && (reads.has(podUid) || !known.has(podUid)))
          faults.add(`${pod.metadata.name} lacks ${missing.join()}`);
        if (missing.length > 0) continue;
        const now = `${pod.metadata.labels.app} ${pod.spec.containers[0].image.split(":").at(-1)} ${objects.get(configMap)?.data.mode}`;
        if (!reads.has(podUid) && !known.has(podUid)) started.push(now);
        if ((reads.get(podUid) ?? now) !== now)
          faults.add(`${pod.metadata.name} went from ${reads.get(podUid)} to ${now}`);
        reads.set(podUid, now);
      }
    }
    return {
      running: tally([...pods.keys()].map((name) => reads.get(name) ?? "?")),
      started,
      faults: [...faults],
      objects,
    };
  }
  const all = () => MEMBERS.map((_, index) => replay(index));

  return {
    /** For each member, its pods counted by "WORKLOAD TAG MODE". */
    running: () => all().map(({ running }) => running),
    /** All that have started since, counted alike. */
    started: () => tally(all().flatMap(({ started }) => started)),
    /** The ConfigMaps and Secrets in member1. */
    objects: () => [...replay(0).objects.keys()].filter((id) => !id.includes("kube-root-ca")).sort(),
    /** No pod lacked what it names, and none had its content changed under it. */
    expectSound: () => expect(all().flatMap(({ faults }) => faults)).toEqual([]),
  };
}

function tally(words: string[]) {
  const counts: Record<string, number> = {};
  for (const word of words) counts[word] = (counts[word] ?? 0) + 1;
  return counts;
}

/** A member that has only this version. */
export const at = (version: string) => ({ [`web ${version}`]: 2, [`worker ${version}`]: 1 });
