// Keeps in the members what a workload's pods read: copies of ConfigMaps, and the user's objects with their data held.
// Each policy lists what may have been done before it is done, and says last that all of it is, so a crash loses nothing.
import { hasStatus, type KarmadaRequest, METADATA_ONLY } from "../../kube/client.js";
import { dataOf } from "../../kube/config-map.js";
import { type Kind, pathOf, typeOf } from "../../kube/kinds.js";
import type { Lister } from "../../kube/lister.js";
import { fingerprintOf, referencesOf } from "../../kube/pod-template.js";
import type { KubeObject, Metadata } from "../../kube/types.js";
import type { Labels } from "../../planner/model/labels.js";
import type { ConfigMapContent, Dependency } from "../../planner/model/revision.js";
import type { Workload } from "../../planner/model/rollout.js";
import { listOf } from "../../planner/model/words.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { bindingName, finalizerOf, ROLLOUT_LABEL } from "../names.js";
import {
  holdName,
  keeperName,
  KEEPS_ANNOTATION,
  keptBy,
  type Needs,
  SETTLED_ANNOTATION,
} from "../observe/dependencies.js";
import { annotate } from "./patch.js";
import { set } from "./rules.js";

/** These outlive any rollout, and the label has them watched. */
const LABELS = { [ROLLOUT_LABEL]: "none" };

type Of = "copies" | "originals";

export interface Keeping {
  plane: ControlPlane;
  workload: Workload;
  needs: Needs;
  /** What is no longer needed may go. */
  prunes: boolean;
  /** Puts a write in the audit log before it is made. */
  record: (text: string) => Promise<void>;
}

function stateOf(
  { plane, workload, needs, prunes }: Keeping,
  of: Of,
): { names: string[]; stale: string[]; digest: string } {
  const { names, affinity } = needs[of];
  const stale = keptBy(plane, workload, of).filter((id) => !names.includes(id));
  // One that was deleted, or made anew, has to be seen to again.
  const facts = names.map((id) => {
    const { kind, name } = parse(id);
    const hold = plane.overrides.get(workload.namespace, holdName(workload, name));
    const content = kind === "ConfigMap" ? needs.contents.get(name) : undefined;
    return [
      id,
      plane.bindings.get(workload.namespace, bindingName(kind, name))?.uid,
      content?.hash,
      hold?.metadata.uid,
    ];
  });
  return { names, stale, digest: fingerprintOf([facts, affinity, needs.withFinalizer, prunes ? [] : stale]) };
}

/** The kinds of dependency whose policy is not as it should be. */
export function unsettled(keeping: Keeping): Of[] {
  const { plane, workload, prunes } = keeping;
  return (["copies", "originals"] as const).filter((of) => {
    const { names, stale, digest } = stateOf(keeping, of);
    const policy = plane.placements.get(workload.namespace, keeperName(workload, of))?.metadata;
    if (!policy) return names.length > 0;
    return policy.annotations?.[SETTLED_ANNOTATION] !== digest || (prunes && stale.length > 0);
  });
}

export async function keepDependencies(keeping: Keeping): Promise<void> {
  await Promise.all(unsettled(keeping).map((of) => settle(keeping, of)));
}

async function settle(keeping: Keeping, of: Of): Promise<void> {
  const { plane, workload, prunes, record } = keeping;
  const { names, stale } = stateOf(keeping, of);
  const added = names.filter((id) => !keptBy(plane, workload, of).includes(id));
  if (added.length > 0) {
    await record(`${of === "copies" ? "create" : "keep"} ${listOf(added, 20)} for ${workload.name}`);
    await writeKeeper(keeping, of, [...names, ...stale]);
  }
  await Promise.all(names.map((id) => provide(keeping, of, parse(id))));
  const gone = await Promise.all(stale.map(async (id) => prunes && (await release(keeping, of, parse(id)))));
  const left = stale.filter((_, index) => !gone[index]);
  await writeKeeper(keeping, of, [...names, ...left], stateOf(keeping, of).digest);
}

function parse(id: string): Dependency {
  const [kind = "", name = ""] = id.split("/");
  return { kind, name };
}

async function writeKeeper({ plane, workload, needs }: Keeping, of: Of, names: string[], digest = ""): Promise<void> {
  const { namespace } = workload;
  const name = keeperName(workload, of);
  if (names.length === 0) return removePolicy(plane, plane.placements, "PropagationPolicy", namespace, name);
  const known = plane.placements.get(namespace, name)?.metadata.annotations;
  const annotations = { [KEEPS_ANNOTATION]: names.join(), [SETTLED_ANNOTATION]: digest };
  const { affinity, local = [] } = needs[of];
  const selected = names.filter((id) => !local.includes(id));
  // One that names no cluster would mean all of them.
  if (affinity.clusterNames?.length === 0 && !known) return;
  const placement = { clusterAffinity: affinity, clusterTolerations: [{ operator: "Exists" }] };
  const spec = {
    // Any policy of the user's goes first.
    priority: -1,
    // A policy has to select something, and no ConfigMap has its name.
    resourceSelectors: (selected.length > 0 ? selected : [`ConfigMap/${name}`])
      .map(parse)
      .map((each) => ({ apiVersion: "v1", ...each })),
    ...(affinity.clusterNames?.length !== 0 && { placement }),
  };
  if (known?.[KEEPS_ANNOTATION] === names.join() && known[SETTLED_ANNOTATION] === digest) return;
  await writePolicy(plane, plane.placements, "PropagationPolicy", { name, namespace, annotations }, spec);
}

async function writePolicy(
  { client }: ControlPlane,
  lister: Lister<{ metadata: Metadata }>,
  kind: Kind,
  metadata: Metadata & { annotations: Labels },
  spec: object,
): Promise<void> {
  const { namespace = "", name, annotations } = metadata;
  const known = lister.get(namespace, name);
  const fields = Object.entries(spec).map(([key, value]: [string, unknown]) => ({
    op: "add",
    path: `/spec/${key}`,
    value,
  }));
  // A worker whose watch lags must not drop what another has listed since.
  const unchanged = Object.keys(annotations).map((key) => ({
    ...annotate(key, known?.metadata.annotations?.[key] ?? ""),
    op: "test",
  }));
  const request: KarmadaRequest = known
    ? {
        method: "PATCH",
        path: pathOf(kind, namespace, name),
        body: [...unchanged, ...Object.entries(annotations).map(([key, value]) => annotate(key, value)), ...fields],
      }
    : {
        method: "POST",
        path: pathOf(kind, namespace),
        body: { ...typeOf(kind), metadata: { ...metadata, labels: LABELS }, spec },
      };
  lister.put(await client.request<KubeObject>(request));
}

async function removePolicy(
  { client }: ControlPlane,
  lister: Lister<{ metadata: Metadata }>,
  kind: Kind,
  namespace: string,
  name: string,
): Promise<void> {
  const known = lister.get(namespace, name);
  if (!known) return;
  await client.find({
    method: "DELETE",
    path: pathOf(kind, namespace, name),
    body: { preconditions: { uid: known.metadata.uid } },
  });
  lister.forget(namespace, name, known);
}

async function provide(keeping: Keeping, of: Of, { kind, name }: Dependency): Promise<void> {
  const { plane, workload, needs } = keeping;
  const { namespace } = workload;
  const content = kind === "ConfigMap" ? needs.contents.get(name) : undefined;
  // A copy's comes first, or its pods could start without the user's overrides.
  if (content && (of === "originals" || content.overrides?.length)) await hold(keeping, name, content);
  if (of === "originals") return setFinalizer(keeping, { kind, name }, needs.withFinalizer);
  if (!content || plane.bindings.get(namespace, bindingName(kind, name))) return;
  await plane.client.request(copyRequest(namespace, name, content)).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
}

export function copyRequest(namespace: string, name: string, content: ConfigMapContent): KarmadaRequest {
  const body = { ...typeOf("ConfigMap"), metadata: { name, namespace, labels: LABELS }, ...dataOf(content) };
  return { method: "POST", path: pathOf("ConfigMap", namespace), body };
}

/** Replaces the data with the revision's, then replays the user's overrides as the revision has them. */
async function hold({ plane, workload }: Keeping, configMap: string, content: ConfigMapContent): Promise<void> {
  const { namespace } = workload;
  const name = holdName(workload, configMap);
  if (plane.overrides.get(namespace, name)?.metadata.annotations?.[SETTLED_ANNOTATION] === content.hash) return;
  const plaintext = [set("/data", content.data ?? {}), set("/binaryData", content.binaryData ?? {})];
  const spec = {
    resourceSelectors: [{ ...typeOf("ConfigMap"), name: configMap }],
    overrideRules: [{ overriders: { plaintext } }, ...(content.overrides ?? [])],
  };
  await writePolicy(
    plane,
    plane.overrides,
    "OverridePolicy",
    { name, namespace, annotations: { [SETTLED_ANNOTATION]: content.hash } },
    spec,
  );
}

/** Returns false for one that has to stay. */
async function release(keeping: Keeping, of: Of, dependency: Dependency): Promise<boolean> {
  const { plane, workload, record } = keeping;
  const { namespace } = workload;
  const { kind, name } = dependency;
  // It was pruned and then named again, so without the finalizer it would go from under its pods.
  const template = plane.workloads.get(namespace, workload.name)?.spec.template;
  const isNamed = template && referencesOf(template).has(`${kind}/${name}`);
  if (of === "originals" && isNamed && (await metadataOfDependency(keeping, dependency))?.deletionTimestamp)
    return false;
  await record(
    `${of === "copies" ? "delete" : "stop keeping"} ${kind}/${name}, which no pod of ${workload.name} reads`,
  );
  if (of === "copies") await plane.client.find({ method: "DELETE", path: pathOf("ConfigMap", namespace, name) });
  else await setFinalizer(keeping, dependency, false);
  if (kind === "ConfigMap")
    await removePolicy(plane, plane.overrides, "OverridePolicy", namespace, holdName(workload, name));
  return true;
}

/** Without the right to Secrets, one is kept only for as long as nobody deletes it. `doctor` says so. */
function unlessForbidden(error: unknown): undefined {
  if (!hasStatus(error, 403)) throw error;
}

function metadataOfDependency({ plane, workload }: Keeping, { kind, name }: Dependency): Promise<Metadata | undefined> {
  const path = pathOf(kind as Kind, workload.namespace, name);
  return plane.client
    .find<KubeObject>({ path, headers: METADATA_ONLY })
    .then((found) => found?.metadata, unlessForbidden);
}

async function setFinalizer(keeping: Keeping, dependency: Dependency, isWanted: boolean): Promise<void> {
  const { plane, workload } = keeping;
  if (dependency.kind !== "ConfigMap" && dependency.kind !== "Secret") return;
  const finalizer = finalizerOf(workload);
  // Karmada and the app's other workloads write to it at the same moment, so only the finalizers are compared.
  for (let attempt = 1; ; attempt++) {
    const metadata = await metadataOfDependency(keeping, dependency);
    const { finalizers, deletionTimestamp } = metadata ?? {};
    if (!metadata || Boolean(finalizers?.includes(finalizer)) === isWanted || (isWanted && deletionTimestamp)) return;
    const value = [...(finalizers ?? []).filter((each) => each !== finalizer), ...(isWanted ? [finalizer] : [])];
    const unchanged = finalizers
      ? { op: "test", path: "/metadata/finalizers", value: finalizers }
      : { op: "test", path: "/metadata/resourceVersion", value: metadata.resourceVersion };
    const path = pathOf(dependency.kind, workload.namespace, dependency.name);
    const body = [unchanged, { op: "add", path: "/metadata/finalizers", value }];
    try {
      return void (await plane.client.find({ method: "PATCH", path, body, headers: METADATA_ONLY }));
    } catch (error) {
      if (!hasStatus(error, 409, 422) || attempt === MOST_ATTEMPTS) return unlessForbidden(error);
    }
  }
}

const MOST_ATTEMPTS = 25;
