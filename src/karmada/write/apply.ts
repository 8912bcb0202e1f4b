// Carries out the planner's writes. Each names the version that it was planned against, so a late one fails.
import { hasStatus } from "../../kube/client.js";
import { pathOf } from "../../kube/kinds.js";
import type { WorkloadObject } from "../../kube/types.js";
import type { Write } from "../../planner/context.js";
import type { Fleet } from "../../planner/model/fleet.js";
import { approving, newlyRejected, rejecting } from "../../planner/model/guard.js";
import type { Rollout } from "../../planner/model/rollout.js";
import { viewOf, workloadsIn } from "../../planner/model/workloads.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { FIELD_MANAGER } from "../names.js";
import { approvedOf } from "../observe/app.js";
import type { Observation, WorkloadObservation } from "../observe/fleet.js";
import { sequenceIn } from "../observe/leftovers.js";
import { locate, reread } from "../observe/reread.js";
import { redactorOf } from "../observe/secrets.js";
import { writeGuard } from "./guard.js";
import { rewriting, testUid } from "./patch.js";
import { build, inert } from "./policies.js";
import { recordAnnotation } from "./records.js";
import { commitOperations, disown, saveConfigMaps } from "./template.js";

/** Returns the reason where Karmada refuses for good. After a conflict the next plan sees what is there instead. */
export async function apply(
  plane: ControlPlane,
  rollout: Rollout,
  observation: Observation,
  write: Write,
): Promise<string | undefined> {
  const own = observation.workloads[workloadsIn(rollout).findIndex(({ name }) => name === (write.workload ?? name))]!;
  const view = viewOf(rollout, own.rollout.workload);
  try {
    await (write.object === "guard" ? sendGuard(plane, rollout, own, write) : send(plane, rollout, view, own, write));
    return undefined;
  } catch (error) {
    // A webhook or a validation may quote what it refuses.
    const reason = (): string =>
      redactorOf(plane, view.workload, view.spec.releases)((error as Error).message).slice(0, 600);
    if (hasStatus(error, 400, 403)) return reason();
    if (!hasStatus(error, 404, 409, 422)) throw error;
    const planned = own.metadata[write.object];
    const live = await reread(plane, { ...view.workload, id: rollout.id }, write.object);
    // A failed test in a JSON Patch and an invalid object are both answered 422.
    const unchanged =
      live?.uid === planned?.uid &&
      live?.generation === planned?.generation &&
      sequenceIn(live) === sequenceIn(planned);
    return error.status === 422 && unchanged ? reason() : undefined;
  }
}

function sendGuard(
  plane: ControlPlane,
  rollout: Rollout,
  { fleet, metadata, overwrites }: WorkloadObservation,
  { action }: Write,
): Promise<void> {
  const { record: guard, live: fingerprint } = fleet.guard as NonNullable<Fleet["guard"]>;
  const live = { fingerprint, generation: metadata.template?.generation ?? 1 };
  const approved = rollout.workloads ? (approvedOf(plane, rollout) ?? guard.approved) : guard.approved;
  const next =
    action === "approve"
      ? approving(guard, rollout, live, overwrites)
      : rejecting(guard, newlyRejected({ ...guard, approved }, rollout));
  return writeGuard(plane, next, metadata.guard);
}

/** `rollout` is one workload's view of `whole`. */
async function send(
  plane: ControlPlane,
  whole: Rollout,
  rollout: Rollout,
  { metadata, targetClusters, sourcesIn }: WorkloadObservation,
  write: Write,
): Promise<void> {
  const { client } = plane;
  const owner = { ...rollout.workload, id: rollout.id };
  const { namespace } = owner;
  const { lister, kind, name, path } = locate(plane, owner, write.object);
  const planned = metadata[write.object];
  const patch = async (operations: object[]): Promise<void> => {
    const body = [testUid(planned), ...operations];
    lister.put(
      await client.request<WorkloadObject>({ method: "PATCH", path: `${path}?fieldManager=${FIELD_MANAGER}`, body }),
    );
  };

  if (write.action === "commit") return patch(commitOperations(rollout, planned));
  if (write.action === "save") return saveConfigMaps(plane, rollout);
  if (write.object === "template" || write.object === "guard") {
    const disowned = await disown<WorkloadObject>(plane, path, await reread(plane, owner, "template"));
    return disowned && lister.put(disowned);
  }
  if (write.action === "delete") {
    const known = lister.get(namespace, name);
    // Status updates raise the resource version all the time, so it is read now and the revision compared instead.
    const live = await reread(plane, owner, write.object);
    if (!live || live.uid !== planned?.uid || sequenceIn(live) !== sequenceIn(planned)) return;
    const preconditions = { uid: live.uid, resourceVersion: live.resourceVersion };
    await client.request({ method: "DELETE", path, body: { preconditions, propagationPolicy: "Background" } });
    if (!live.finalizers?.length) lister.forget(namespace, name, known);
    return;
  }
  const built = build(
    write.object,
    rollout,
    plane.workloads.get(namespace, rollout.workload.name),
    targetClusters,
    sourcesIn,
  );
  const isRequired = write.action === "create" && !rollout.spec.rollbackOf && !rollout.spec.outcome;
  // The annotations of the canary workload and its Service would travel on to the members.
  Object.assign(
    (built.metadata.annotations ??= {}),
    built.kind.endsWith("Policy") && recordAnnotation(whole, isRequired),
  );
  if (write.action === "create") {
    return lister.put(
      await client.request<WorkloadObject>({ method: "POST", path: pathOf(kind, namespace), body: inert(built) }),
    );
  }
  return patch(rewriting(planned, built.metadata.annotations, built.spec));
}
