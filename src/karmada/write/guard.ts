// The guard's policy: the approved revision for every cluster, those yet to join included.
import type { KarmadaRequest } from "../../kube/client.js";
import { isClusterScoped, pathOf, typeOf } from "../../kube/kinds.js";
import type { Metadata, OverridePolicy } from "../../kube/types.js";
import type { Guard } from "../../planner/model/guard.js";
import type { Workload } from "../../planner/model/rollout.js";
import type { ControlPlane } from "../cache/control-plane.js";
import {
  GUARD_ANNOTATION,
  GUARD_LABEL,
  guardName,
  kindOf,
  NAMESPACE_ANNOTATION,
  SEQUENCE_ANNOTATION,
} from "../names.js";
import { guardPolicyOf } from "../observe/guard.js";
import { sequenceIn } from "../observe/leftovers.js";
import type { Replayed } from "../observe/placement.js";
import { pack } from "../packing.js";
import { adapterOf } from "../workloads/index.js";
import { rewriting, testUid } from "./patch.js";
import { set } from "./rules.js";

export function guardSpec({ workload, approved, generation }: Guard): object {
  const { kind, template } = adapterOf(workload);
  const held = [set(template.path, template.write(approved.template)), set("/metadata/generation", generation)];
  const replayed = (approved.overrides as Replayed[]).map(({ targetCluster, overriders }) => ({
    targetCluster,
    overriders,
  }));
  return {
    resourceSelectors: [{ ...typeOf(kind), name: workload.name }],
    overrideRules: [{ overriders: { plaintext: held } }, ...replayed],
  };
}

/** `planned` is the policy that the change was planned against. If that is no longer the one in Karmada, this throws. */
export async function writeGuard(plane: ControlPlane, guard: Guard, planned: Metadata | undefined): Promise<void> {
  const { namespace } = guard.workload;
  const [kind, name] = [kindOf("stableOverride", guard.workload), guardName(guard.workload)];
  const spec = guardSpec(guard);
  const annotations = {
    [GUARD_ANNOTATION]: pack(guard),
    [SEQUENCE_ANNOTATION]: String((sequenceIn(planned) ?? 0) + 1),
    [NAMESPACE_ANNOTATION]: namespace,
  };
  const metadata = {
    name,
    namespace: isClusterScoped(kind) ? undefined : namespace,
    labels: { [GUARD_LABEL]: "true" },
    annotations,
  };
  const request: KarmadaRequest = planned
    ? {
        method: "PATCH",
        path: pathOf(kind, namespace, name),
        body: [testUid(planned), ...rewriting(planned, annotations, spec)],
      }
    : { method: "POST", path: pathOf(kind, namespace), body: { ...typeOf(kind), metadata, spec } };
  plane.overrides.put(await plane.client.request<OverridePolicy>(request));
}

export async function removeGuard(plane: ControlPlane, workload: Workload, planned: Metadata): Promise<void> {
  const path = pathOf(kindOf("stableOverride", workload), workload.namespace, planned.name);
  const known = guardPolicyOf(plane, workload);
  await plane.client.find({ method: "DELETE", path, body: { preconditions: { uid: planned.uid } } });
  plane.overrides.forget(workload.namespace, planned.name, known);
}
