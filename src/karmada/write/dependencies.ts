// Keeps in the members what a workload's pods read: copies of ConfigMaps, and the user's objects with their data held.
// An object's PropagationPolicy is made first and removed last, so after a crash it tells what may have been done.
import type { KarmadaRequest } from "../../kube/client.js";
import { isCopy } from "../../kube/config-map.js";
import { pathOf, typeOf } from "../../kube/kinds.js";
import type { Lister } from "../../kube/lister.js";
import { fingerprintOf, referencesOf } from "../../kube/pod-template.js";
import type { ClusterAffinity, KubeObject, Metadata } from "../../kube/types.js";
import type { ConfigMapContent, Dependency } from "../../planner/model/revision.js";
import type { Rollout, Workload } from "../../planner/model/rollout.js";
import { viewOf } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { namedByPods } from "../members/readers.js";
import { bindingName, KEPT_LABELS } from "../names.js";
import {
  affinityFor,
  idOf,
  keeperName,
  KEEPS_ANNOTATION,
  keptBy,
  type Need,
  needsOf,
  runsOnlyApproved,
  SETTLED_ANNOTATION,
} from "../observe/dependencies.js";
import { guardPolicyOf } from "../observe/guard.js";
import { createCopy, sweepCopies } from "./copies.js";
import { readMetadata, setFinalizer } from "./finalizer.js";
import { annotate, testUid } from "./patch.js";
import { set } from "./rules.js";

type PolicyKind = "PropagationPolicy" | "OverridePolicy";

/** A write that is due. */
export interface Chore {
  /** It takes something away, so what it rests on has to be read directly first. */
  removes?: boolean;
  /** `record` puts a write in the audit log before it is made. */
  run(record: (text: string) => Promise<void>): Promise<"later" | void>;
}

/** What is left to do for the dependencies of an app's workloads. */
export function choresFor(plane: ControlPlane, workloads: Workload[], open?: Rollout): Chore[] {
  const needs = workloads.map((workload) => needsOf(plane, workload, open && viewOf(open, workload)));
  return workloads.flatMap((workload, index) => {
    const stale = keptBy(plane, workload).filter((kept) => !needs[index]!.has(idOf(kept)));
    const mayGo = stale.length > 0 && !open && runsOnlyApproved(plane, workload);
    return [
      ...[...needs[index]!].flatMap(([id, need]) => {
        const readers = workloads.filter((_, other) => needs[other]!.has(id));
        return keeping(plane, workload, need, affinityFor(plane, need, readers)) ?? [];
      }),
      ...stale.flatMap((kept) => unholding(plane, workload, kept) ?? []),
      ...(mayGo ? [releasing(plane, workload, stale)] : []),
    ];
  });
}

function keeping(plane: ControlPlane, workload: Workload, need: Need, affinity: ClusterAffinity): Chore | undefined {
  const { namespace } = workload;
  const { kind, name, content } = need;
  const keeper = keeperName(workload, need);
  const withFinalizer = !isCopy(need) && guardPolicyOf(plane, workload) !== undefined;
  const found = plane.bindings.get(namespace, bindingName(kind, name));
  // An object that was deleted, or replaced without its finalizer, has to be seen to again.
  const digest = (): string =>
    fingerprintOf([
      affinity,
      need.isLocal,
      withFinalizer,
      content?.hash,
      found?.resourceVersion,
      plane.overrides.get(namespace, keeper)?.metadata.uid,
    ]);
  const known = plane.placements.get(namespace, keeper)?.metadata;
  if (known?.deletionTimestamp || known?.annotations?.[SETTLED_ANNOTATION] === digest()) return undefined;

  // A policy that named no cluster would mean all, and it has to select something: no ConfigMap has its own name.
  const selected =
    need.isLocal || affinity.clusterNames?.length === 0 ? { kind: "ConfigMap", name: keeper } : { kind, name };
  const spec = {
    // Any policy of the user's goes first.
    priority: -1,
    resourceSelectors: [{ apiVersion: "v1", ...selected }],
    placement: { clusterAffinity: affinity, clusterTolerations: [{ operator: "Exists" }] },
  };
  const writeKeeper = (settled: string): Promise<void> =>
    writePolicy(
      plane,
      "PropagationPolicy",
      { namespace, name: keeper, annotations: { [KEEPS_ANNOTATION]: idOf(need), [SETTLED_ANNOTATION]: settled } },
      spec,
    );
  const run: Chore["run"] = async (record) => {
    if (!known)
      await record(`${isCopy(need) ? "create" : "keep"} ${idOf(need)} for ${workload.name}`).then(() =>
        writeKeeper(""),
      );
    // Before a copy is made, or its pods could start without the user's overrides.
    if (content && (!isCopy(need) || content.overrides?.length)) await hold(plane, workload, need, content);
    else if (!isCopy(need)) await removeHold(plane, workload, need);
    if (!isCopy(need)) await setFinalizer(plane, workload, need, withFinalizer);
    else if (content && !found) await createCopy(plane, workload, name, content);
    await writeKeeper(digest());
  };
  return { run };
}

/** Without a guard, nothing may keep a ConfigMap's own content from the members for longer than a rollout. */
function unholding(plane: ControlPlane, workload: Workload, kept: Dependency): Chore | undefined {
  if (
    isCopy(kept) ||
    guardPolicyOf(plane, workload) ||
    !plane.overrides.get(workload.namespace, keeperName(workload, kept))
  )
    return undefined;
  return {
    removes: true,
    run: (record) => record(`stop holding ${idOf(kept)}`).then(() => removeHold(plane, workload, kept)),
  };
}

export function removeHold(plane: ControlPlane, workload: Workload, kept: Dependency): Promise<void> {
  return removePolicy(plane, "OverridePolicy", workload.namespace, keeperName(workload, kept));
}

function releasing(plane: ControlPlane, workload: Workload, stale: Dependency[]): Chore {
  const { namespace } = workload;
  const template = plane.workloads.get(namespace, workload.name)?.spec.template;
  const isInTemplate = (kept: Dependency): boolean => template !== undefined && referencesOf(template).has(idOf(kept));
  const isGuarded = guardPolicyOf(plane, workload) !== undefined;
  const run: Chore["run"] = async (record) => {
    const named = await namedByPods(plane, workload);
    // Without a guard, Karmada itself keeps what the template names.
    const unread = stale.filter((kept) => (!isGuarded && isInTemplate(kept)) || named?.has(idOf(kept)) === false);
    const release = async (kept: Dependency): Promise<void> => {
      // It was pruned and then named again, so without the finalizer it would go from under the template.
      if (isInTemplate(kept) && (await readMetadata(plane, namespace, kept))?.deletionTimestamp)
        return removeHold(plane, workload, kept);
      await record(`${isCopy(kept) ? "delete" : "stop keeping"} ${idOf(kept)} for ${workload.name}`);
      await removeHold(plane, workload, kept);
      if (isCopy(kept)) await plane.client.find({ method: "DELETE", path: pathOf("ConfigMap", namespace, kept.name) });
      else await setFinalizer(plane, workload, kept, false);
      await removePolicy(plane, "PropagationPolicy", namespace, keeperName(workload, kept));
    };
    // First, since nothing calls for it again once the last policy has gone.
    if (named && stale.some(isCopy))
      await sweepCopies(plane, workload, (copy) => named.has(idOf(copy)) || isInTemplate(copy), record);
    await Promise.all(unread.map(release));
    return unread.length < stale.length ? "later" : undefined;
  };
  return { run, removes: true };
}

/** Replaces the data with the revision's, then replays the user's overrides as the revision has them. */
async function hold(plane: ControlPlane, workload: Workload, need: Need, content: ConfigMapContent): Promise<void> {
  const [{ namespace }, name] = [workload, keeperName(workload, need)];
  if (plane.overrides.get(namespace, name)?.metadata.annotations?.[SETTLED_ANNOTATION] === content.hash) return;
  const plaintext = [set("/data", content.data ?? {}), set("/binaryData", content.binaryData ?? {})];
  const spec = {
    resourceSelectors: [{ ...typeOf("ConfigMap"), name: need.name }],
    overrideRules: [{ overriders: { plaintext } }, ...(content.overrides ?? [])],
  };
  await writePolicy(
    plane,
    "OverridePolicy",
    { namespace, name, annotations: { [SETTLED_ANNOTATION]: content.hash } },
    spec,
  );
}

function listerFor(plane: ControlPlane, kind: PolicyKind): Lister<{ metadata: Metadata }> {
  return kind === "PropagationPolicy" ? plane.placements : plane.overrides;
}

async function writePolicy(
  plane: ControlPlane,
  kind: PolicyKind,
  metadata: Required<Pick<Metadata, "namespace" | "name" | "annotations">>,
  spec: object,
): Promise<void> {
  const { namespace, name, annotations } = metadata;
  const known = listerFor(plane, kind).get(namespace, name)?.metadata;
  const operations = [
    testUid(known),
    ...Object.entries(annotations).map(([key, value]) => annotate(key, value)),
    ...Object.entries(spec).map(([key, value]: [string, unknown]) => ({ op: "add", path: `/spec/${key}`, value })),
  ];
  const request: KarmadaRequest = known
    ? { method: "PATCH", path: pathOf(kind, namespace, name), body: operations }
    : {
        method: "POST",
        path: pathOf(kind, namespace),
        body: { ...typeOf(kind), metadata: { ...metadata, labels: KEPT_LABELS }, spec },
      };
  listerFor(plane, kind).put(await plane.client.request<KubeObject>(request));
}

async function removePolicy(plane: ControlPlane, kind: PolicyKind, namespace: string, name: string): Promise<void> {
  const known = listerFor(plane, kind).get(namespace, name);
  if (!known) return;
  const body = { preconditions: { uid: known.metadata.uid } };
  await plane.client.find({ method: "DELETE", path: pathOf(kind, namespace, name), body });
  listerFor(plane, kind).forget(namespace, name, known);
}
