import { hasStatus, type KarmadaClient } from "../../kube/client.js";
import { isClusterScoped, isOfKind, type Kind, pathOf } from "../../kube/kinds.js";
import { helmRelease } from "../../kube/owners.js";
import type { List, ResourceBinding, WorkloadObject } from "../../kube/types.js";
import { ROLLOUT_LABEL } from "../names.js";
import { ADAPTERS } from "../workloads/index.js";

const LONGEST_NAME = 63;

interface Discovered {
  namespace: string;
  /** Left out where the app's name says it. */
  workload?: string;
  workloads?: string[];
}

interface Found {
  kind: Kind;
  namespace: string;
  name: string;
  /** Its Helm release, or its `app.kubernetes.io/instance`. */
  instance?: string;
}

/**
 * One app for each instance that Karmada propagates, with up to `most` workloads, and one for each other workload.
 * `leftOut` says what no app could take, and why.
 */
export async function discoverApps(
  client: KarmadaClient,
  most: number,
  only?: string,
): Promise<{ apps: Record<string, Discovered>; leftOut: string[] }> {
  const { groups, leftOut } = grouped(await findWorkloads(client, only), most);
  const apps = new Map<string, Discovered>();
  // A release has the first claim to its name.
  for (const group of groups.toSorted(([a], [b]) => Number(!a.instance) - Number(!b.instance))) {
    const [first] = group;
    const { kind, namespace, name, instance } = first;
    const isShared = groups.some(([other]) => appName(other) === appName(first) && other.namespace !== namespace);
    const wanted = isShared ? `${appName(first)}-${namespace}` : appName(first);
    let key = wanted;
    for (let number = 2; apps.has(key) || key.length > LONGEST_NAME; number++)
      key = `${wanted.slice(0, LONGEST_NAME - 5).replace(/[.-]+$/, "")}-${number}`;
    const isImplied = key === name && kind === "Deployment";
    const named = instance ? { workloads: group.map(written) } : isImplied ? {} : { workload: written(first) };
    apps.set(key, { namespace, ...named });
  }
  return { apps: Object.fromEntries(apps), leftOut };
}

function grouped(found: Found[], most: number): { groups: [Found, ...Found[]][]; leftOut: string[] } {
  const groups = new Map<string, [Found, ...Found[]]>();
  const taken = new Map<string, Found>();
  const obstacleTo = (workload: Found, size: number): string | undefined => {
    const namesake = taken.get(idOf(workload));
    if (namesake) return `${written(namesake)} has the same name, and the bot names its objects by that alone`;
    if (workload.name.length > LONGEST_NAME) return `its name is longer than ${LONGEST_NAME} characters`;
    return size >= most ? `an app has at most ${most} workloads, and ${workload.instance} has more` : undefined;
  };
  const leftOut: string[] = [];
  for (const workload of found) {
    const id = `${workload.namespace} ${workload.instance ?? written(workload)}`;
    const group = groups.get(id);
    const obstacle = obstacleTo(workload, group?.length ?? 0);
    if (obstacle) leftOut.push(`Left out ${written(workload)} in ${workload.namespace}: ${obstacle}.`);
    else {
      taken.set(idOf(workload), workload);
      groups.set(id, group ? [...group, workload] : [workload]);
    }
  }
  return { groups: [...groups.values()], leftOut };
}

/** A label's value may have capitals and underscores. */
function appName({ instance, name }: Found): string {
  return instance?.toLowerCase().replaceAll("_", "-") ?? name;
}

function written({ kind, name }: Found): string {
  return `${kind.toLowerCase()}/${name}`;
}

/** Without the bot's canary workloads. */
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

  const found: Found[] = [];
  for (const kind of ADAPTERS.map((adapter) => adapter.kind).filter((each) => typeof each === "string")) {
    const bound = new Set(resources.filter((each) => isOfKind(each, kind)).map(idOf));
    for (const { metadata, spec } of bound.size > 0 ? await listIfAllowed<WorkloadObject>(kind) : []) {
      const { name, labels } = metadata;
      if (!bound.has(idOf(metadata)) || labels?.[ROLLOUT_LABEL]) continue;
      const namespace = (isClusterScoped(kind) ? spec.namespace : metadata.namespace) ?? "default";
      const instance = helmRelease(metadata) || labels?.["app.kubernetes.io/instance"] || undefined;
      if ((only ?? namespace) === namespace) found.push({ kind, namespace, name, instance });
    }
  }
  return found;
}

function idOf({ namespace = "", name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`;
}
