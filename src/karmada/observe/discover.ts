import { hasStatus, type KarmadaClient } from "../../kube/client.js";
import { isClusterScoped, isOfKind, type Kind, pathOf } from "../../kube/kinds.js";
import type { List, ResourceBinding, WorkloadObject } from "../../kube/types.js";
import { ROLLOUT_LABEL } from "../names.js";
import { ADAPTERS } from "../workloads/index.js";

const LONGEST_NAME = 63;

export interface Discovered {
  namespace: string;
  /** Left out where the app's name says it. */
  workload?: string;
}

interface Found {
  kind: Kind;
  namespace: string;
  name: string;
}

/** One app for each workload that Karmada propagates, by name. */
export async function discoverApps(client: KarmadaClient, namespace?: string): Promise<Record<string, Discovered>> {
  const found = await findWorkloads(client, namespace);
  const apps = new Map<string, Discovered>();
  for (const { kind, namespace, name } of found) {
    const isShared = found.some((other) => other.name === name && other.namespace !== namespace);
    const wanted = isShared ? `${name}-${namespace}` : name;
    let key = wanted;
    for (let number = 2; apps.has(key) || key.length > LONGEST_NAME; number++)
      key = `${wanted.slice(0, LONGEST_NAME - 5).replace(/[.-]+$/, "")}-${number}`;
    const isImplied = key === name && kind === "Deployment";
    apps.set(key, { namespace, ...(!isImplied && { workload: `${kind.toLowerCase()}/${name}` }) });
  }
  return Object.fromEntries(apps);
}

/** Without the bot's canary workloads. Of two with one name in one namespace, the configuration takes only the first. */
async function findWorkloads(client: KarmadaClient, only: string | undefined): Promise<Found[]> {
  const list = async <T>(kind: Kind): Promise<T[]> =>
    (await client.request<List<T>>({ path: pathOf(kind, only), timeoutMs: 60_000 })).items;
  // The bot's own role shows it only the kinds that it was rendered for.
  const listIfAllowed = <T>(kind: Kind): Promise<T[]> =>
    list<T>(kind).catch((error: unknown) => {
      if (!hasStatus(error, 403, 404)) throw error;
      return [];
    });
  const bindings = await Promise.all([
    list<ResourceBinding>("ResourceBinding"),
    listIfAllowed<ResourceBinding>("ClusterResourceBinding"),
  ]);
  const resources = bindings.flat().map(({ spec }) => spec.resource);

  const found = new Map<string, Found>();
  for (const { kind } of ADAPTERS) {
    const bound = new Set(resources.filter((each) => isOfKind(each, kind)).map(idOf));
    for (const { metadata, spec } of bound.size > 0 ? await listIfAllowed<WorkloadObject>(kind) : []) {
      const { name, labels } = metadata;
      if (!bound.has(idOf(metadata)) || labels?.[ROLLOUT_LABEL] || name.length > LONGEST_NAME) continue;
      const namespace = (isClusterScoped(kind) ? spec.namespace : metadata.namespace) ?? "default";
      const id = idOf({ namespace, name });
      if ((only ?? namespace) === namespace && !found.has(id)) found.set(id, { kind, namespace, name });
    }
  }
  return [...found.values()];
}

function idOf({ namespace = "", name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`;
}
