import type { KarmadaClient } from "./client.js";
import { pathOf, ROLLOUT_LABEL } from "./names.js";
import type { List, Metadata } from "./objects.js";

const LONGEST_NAME = 63;

interface Binding {
  spec: { resource: { apiVersion: string; kind: string; name: string; namespace: string } };
}

export interface Discovered {
  namespace: string;
  /** Left out where the app's name says it. */
  workload?: string;
}

/** One app for each Deployment that Karmada propagates, by name. The bot's own copies are none. */
export async function discoverApps(client: KarmadaClient, namespace?: string): Promise<Record<string, Discovered>> {
  const list = async <T>(path: string): Promise<T[]> =>
    (await client.request<List<T>>({ path, timeoutMs: 60_000 })).items;
  const [bindings, deployments] = await Promise.all([
    list<Binding>(pathOf("ResourceBinding", namespace)),
    list<{ metadata: Metadata }>(pathOf("Deployment", namespace)),
  ]);
  const bound = new Set(bindings.map(({ spec: { resource: r } }) => `${r.kind}/${r.namespace}/${r.name}`));
  const found = deployments
    .map(({ metadata }) => metadata)
    .filter(({ labels, name }) => !labels?.[ROLLOUT_LABEL] && name.length <= LONGEST_NAME)
    .filter(({ namespace, name }) => bound.has(`Deployment/${namespace}/${name}`));

  const apps = new Map<string, Discovered>();
  for (const { namespace = "", name } of found) {
    const isShared = found.some((other) => other.name === name && other.namespace !== namespace);
    const wanted = isShared ? `${name}-${namespace}` : name;
    let key = wanted;
    for (let number = 2; apps.has(key) || key.length > LONGEST_NAME; number++)
      key = `${wanted.slice(0, LONGEST_NAME - 5).replace(/[.-]+$/, "")}-${number}`;
    apps.set(key, { namespace, ...(key !== name && { workload: `deployment/${name}` }) });
  }
  return Object.fromEntries(apps);
}
