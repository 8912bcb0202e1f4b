// Reads a release out of manifests, as kubectl would understand them.
import jsonPatch from "fast-json-patch";
import diff, { type Difference } from "microdiff";
import { z } from "zod";
import { Refusal } from "../common/refusal.js";
import type { ControlPlane } from "../karmada/cache/control-plane.js";
import { configMapsNamedBy } from "../karmada/observe/config-maps.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { type ConfigMapData, dataOf } from "../kube/config-map.js";
import { isClusterScoped, pathOfAny, typeOf } from "../kube/kinds.js";
import type { WorkloadSpec } from "../kube/types.js";
import type { PodTemplate } from "../planner/model/pod-template.js";
import { RESTARTED_AT } from "../planner/model/release.js";
import type { Workload } from "../planner/model/rollout.js";
import { listOf } from "../planner/model/words.js";

const MOST_DOCUMENTS = 200;
/** In a file that was exported with `kubectl get`, these are the server's and soon out of date. */
const SERVERS_OWN =
  /^(status|metadata\.(namespace|uid|resourceVersion|generation|creationTimestamp|managedFields|finalizers|selfLink|(labels|annotations)\..*(karmada|kubernetes)\.io\/(permanent-id|name|namespace|revision|change-cause|last-applied-configuration)$))/;

const HOLDS_QUANTITY = /\.(requests|limits|hard|target|minAllowed|maxAllowed)\.|\.sizeLimit$/;

const kubeObject = z.looseObject({
  apiVersion: z.string().regex(/^[\w.-]+(\/\w+)?$/, "expected one such as apps/v1"),
  kind: z.string().regex(/^\w+$/, "expected a kind such as Deployment"),
  metadata: z.looseObject({
    name: z.string(),
    namespace: z
      .string()
      .regex(/^[a-z0-9-]*$/)
      .nullish(),
  }),
});
const list = z.object({ kind: z.string().endsWith("List"), items: z.array(z.unknown()).nullable() });
const container = z.looseObject({ name: z.string(), image: z.string() });
const withPodTemplate = z.object({
  spec: z.object({
    template: z.looseObject({
      spec: z.looseObject({ containers: z.array(container).min(1), initContainers: z.array(container).nullish() }),
    }),
  }),
});

type Document = z.output<typeof kubeObject>;

const strings = z.record(z.string(), z.string("expected text; put the value in quotes")).nullish();
const configMap = z.object({ data: strings, binaryData: strings });

export interface Manifest {
  /** By workload. One that the manifest leaves out has the template that it runs. */
  templates: Map<string, PodTemplate>;
  /** Those that the pods read, by name. */
  configMaps: Record<string, ConfigMapData>;
  /** Every object, without what is in the two above. */
  rest: Document[];
}

function invalid(source: string, where: string, { issues: [issue] }: z.ZodError): Refusal {
  return new Refusal(
    "release",
    `In ${source}, ${where} has a bad \`${z.core.toDotPath(issue?.path ?? []) || "value"}\`: ${issue?.message}.`,
  );
}

function itemsOf(document: unknown): unknown[] {
  const { data } = list.safeParse(document);
  return data ? (data.items ?? []).flatMap(itemsOf) : [document];
}

/** `running` has the pod template of each workload, by name. */
export function manifestFrom(
  documents: unknown[],
  source: string,
  workloads: Workload[],
  running: Manifest["templates"],
  takesConfigMaps: boolean,
): Manifest {
  const items = documents.flatMap(itemsOf);
  if (items.length > MOST_DOCUMENTS)
    throw new Refusal("limit", `There are over ${MOST_DOCUMENTS} objects in ${source}.`);
  const objects = items.map((item, index) => {
    const parsed = kubeObject.safeParse(item);
    if (!parsed.success) throw invalid(source, `document ${index + 1}`, parsed.error);
    return parsed.data;
  });
  const { namespace } = workloads[0]!;
  const unexpected = (wanted: string): Refusal => {
    const has =
      listOf(
        objects.map(({ kind, metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`),
      ) || "nothing";
    return new Refusal("release", `Expected one ${wanted} of namespace ${namespace} in ${source}, which has ${has}.`);
  };
  const find = (type: { apiVersion: string; kind: string }, name: string, title: string): Document | undefined => {
    const matches = objects.filter(
      ({ apiVersion, kind, metadata }) =>
        kind.toLowerCase() === type.kind.toLowerCase() &&
        apiVersion.includes("kruise") === type.apiVersion.includes("kruise") &&
        metadata.name === name &&
        (isClusterScoped(kind) || (metadata.namespace || namespace) === namespace),
    );
    // kubectl refuses `kind: configmap` too. Passing over it would release the rest without it.
    if (matches.length > 1 || matches.some(({ kind }) => kind !== type.kind)) throw unexpected(title);
    return matches[0];
  };

  const rests = new Map<Document, Document>();
  const titleOf = (workload: Workload): string => `${adapterOf(workload).title} \`${workload.name}\``;
  const templates = new Map(running);
  for (const workload of workloads) {
    const { kind, template: place } = adapterOf(workload);
    const found = find(typeOf(kind), workload.name, titleOf(workload));
    if (!found) continue;
    const parsed = withPodTemplate.safeParse({ spec: { template: place.read((found.spec ?? {}) as WorkloadSpec) } });
    if (!parsed.success) throw invalid(source, titleOf(workload), parsed.error);
    const template = structuredClone(parsed.data.spec.template) as PodTemplate;
    // `kubectl apply` would leave this in place too, and dropping it is no release.
    const restartedAt = running.get(workload.name)?.metadata?.annotations?.[RESTARTED_AT];
    if (restartedAt)
      (template.metadata ??= {}).annotations = { [RESTARTED_AT]: restartedAt, ...template.metadata.annotations };
    templates.set(workload.name, template);
    rests.set(found, jsonPatch.applyOperation(structuredClone(found), { op: "remove", path: place.path }).newDocument);
  }

  const configMaps: Manifest["configMaps"] = {};
  const read = workloads.flatMap((workload) => configMapsNamedBy(workload, templates.get(workload.name)!));
  for (const name of new Set(takesConfigMaps ? read : [])) {
    const found = find(typeOf("ConfigMap"), name, `ConfigMap \`${name}\``);
    if (!found) continue;
    const parsed = configMap.safeParse(found);
    if (!parsed.success) throw invalid(source, `ConfigMap \`${name}\``, parsed.error);
    configMaps[name] = dataOf(parsed.data);
    rests.set(found, found);
  }
  if (rests.size === 0) throw unexpected(workloads.map(titleOf).join(" or "));
  const isTaken = (object: Document): boolean => object.kind === "ConfigMap" && rests.has(object);
  return {
    templates,
    configMaps,
    rest: objects.filter((object) => !isTaken(object)).map((object) => rests.get(object) ?? object),
  };
}

/** What else in the manifest differs from Karmada. Only field names are given, never values. */
export async function changesLeftOut(
  plane: ControlPlane,
  { namespace }: Workload,
  rest: Document[],
): Promise<string[]> {
  const differences = await Promise.all(
    rest.map(async (object) => {
      const { apiVersion, kind, metadata } = object;
      const title = `${kind} ${metadata.name}`;
      const path = pathOfAny(apiVersion, kind, metadata.namespace || namespace, metadata.name);
      const find = (where: string): Promise<Document | undefined> => plane.client.find({ path: where });
      // A kind such as PriorityClass has no namespace, which its document does not say.
      const unscoped = (): Promise<Document | undefined> =>
        find(path.replace(/\/namespaces\/[^/]+(?=\/)/, "")).catch(() => undefined);
      const live = await find(path).then(
        (found) => found ?? unscoped(),
        () => null,
      );
      if (live === null) return `${title} (cannot be compared)`;
      if (!live) return `${title} (new)`;
      const fields = diff(withSecretText(live), object, { cyclesFix: false })
        .filter((difference) => isChange(difference, object))
        .map(({ path }) => path.join("."));
      return fields.length > 0 ? `${title} (${listOf(fields, 4)})` : undefined;
    }),
  );
  return differences.filter((difference) => difference !== undefined);
}

/** Whether `kubectl apply` would change anything by this difference. */
function isChange(difference: Difference, object: Document): boolean {
  const { path } = difference;
  if (SERVERS_OWN.test(path.join("."))) return false;
  const isContent = /^(data|stringData|binaryData|labels|annotations)$/.test(String(path.at(-2)));
  if (difference.type === "REMOVE") {
    // What only Karmada has is a default, unless it is a key of a ConfigMap or a list's item.
    const isItem = typeof path.at(-1) === "number" && path.at(-2) !== "clusterTolerations";
    return isItem || (path[0] === "data" && path.length > 1 && !object.stringData);
  }
  const { value } = difference as { value: unknown };
  if (value === null || isContent) return value !== null;
  // The server leaves out empty values, and respells quantities.
  if (difference.type === "CREATE") return !["{}", "[]", '""', "0", "false"].includes(JSON.stringify(value));
  return !HOLDS_QUANTITY.test(path.join(".")) || quantityOf(value) !== quantityOf(difference.oldValue);
}

/** NaN, which equals nothing, for what is no quantity. */
function quantityOf(value: unknown): number {
  const [, number, prefix, binary] =
    /^([\d.]+(?:e[-+]?\d+)?)(?:([numkKMGTPE])(i)?)?$/.exec(JSON.stringify(value).replaceAll('"', "")) ?? [];
  const power = prefix ? "num kMGTPE".indexOf(prefix.replace("K", "k")) - 3 : 0;
  return Number((Number(number) * (binary ? 1024 : 1000) ** power).toPrecision(15));
}

function withSecretText(live: Document): Document {
  if (live.kind !== "Secret") return live;
  const data = Object.entries((live.data ?? {}) as Record<string, string>);
  return {
    ...live,
    stringData: Object.fromEntries(data.map(([key, value]) => [key, Buffer.from(value, "base64").toString()])),
  };
}
