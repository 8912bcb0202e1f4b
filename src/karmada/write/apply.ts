// Carries out the planner's writes. Each names the version that it was planned against, so a late one fails.
import { hasStatus } from "../../kube/client.js";
import { type Kind, pathOf } from "../../kube/kinds.js";
import type { Metadata, WorkloadObject } from "../../kube/types.js";
import type { Write } from "../../planner/context.js";
import { currentRelease, type Rollout } from "../../planner/model/rollout.js";
import { BOT_OBJECTS, type BotObject } from "../../planner/model/status.js";
import type { ControlPlane } from "../cache/control-plane.js";
import { FIELD_MANAGER, kindOf, namesOf, RECORD_ANNOTATION, SEQUENCE_ANNOTATION } from "../names.js";
import type { Observation } from "../observe/fleet.js";
import { listerOf, sequenceIn } from "../observe/leftovers.js";
import { redactorOf } from "../observe/secrets.js";
import { adapterOf } from "../workloads/index.js";
import { build, inert } from "./policies.js";
import { encodeRecord } from "./records.js";

/** All annotations of an object share 256 KiB. */
const LARGEST_ANNOTATION = 250 * 1024;

function annotationPath(key: string): string {
  return `/metadata/annotations/${key.replace("/", "~1")}`;
}

interface Location {
  informer: ReturnType<typeof listerOf>;
  kind: Kind;
  namespace: string;
  name: string;
  path: string;
}

function locate(plane: ControlPlane, rollout: Rollout, object: Write["object"]): Location {
  const { namespace } = rollout.workload;
  const like: BotObject = object === "template" ? "canary" : object;
  const name = object === "template" ? rollout.workload.name : namesOf(rollout)[object];
  const kind = object === "template" ? adapterOf(rollout.workload).kind : kindOf(object, rollout.workload);
  return { informer: listerOf(plane, like), kind, namespace, name, path: pathOf(kind, namespace, name) };
}

/** Reads one object past the watch, and brings the informer up to date with it. */
async function reread(plane: ControlPlane, rollout: Rollout, object: Write["object"]): Promise<Metadata | undefined> {
  const { informer, namespace, name, path } = locate(plane, rollout, object);
  const known = informer.get(namespace, name);
  const live = await plane.client.find<WorkloadObject>({ path });
  if (live) informer.put(live);
  else informer.forget(namespace, name, known);
  return live?.metadata;
}

export async function rereadAll(plane: ControlPlane, rollout: Rollout): Promise<void> {
  const objects: readonly BotObject[] = adapterOf(rollout.workload).hasCanaryWorkload
    ? BOT_OBJECTS
    : ["stableOverride"];
  await Promise.all([...objects, "template" as const].map((object) => reread(plane, rollout, object)));
}

/** Returns the reason where Karmada refuses for good. After a conflict the next plan sees what is there instead. */
export async function apply(
  plane: ControlPlane,
  rollout: Rollout,
  observation: Observation,
  write: Write,
): Promise<string | undefined> {
  try {
    await send(plane, rollout, observation, write);
    return undefined;
  } catch (error) {
    // A webhook or a validation may quote what it refuses.
    const reason = (): string =>
      redactorOf(plane, rollout.workload, rollout.spec.releases)((error as Error).message).slice(0, 600);
    if (hasStatus(error, 400, 403)) return reason();
    if (!hasStatus(error, 404, 409, 422)) throw error;
    const planned = observation.metadata[write.object];
    const live = await reread(plane, rollout, write.object);
    // A failed test in a JSON Patch and an invalid object are both answered 422.
    const unchanged =
      live?.uid === planned?.uid &&
      live?.generation === planned?.generation &&
      sequenceIn(live) === sequenceIn(planned);
    return error.status === 422 && unchanged ? reason() : undefined;
  }
}

async function send(
  plane: ControlPlane,
  rollout: Rollout,
  { metadata, targetClusters }: Observation,
  write: Write,
): Promise<void> {
  const { client } = plane;
  const { informer, kind, namespace, name, path } = locate(plane, rollout, write.object);
  const planned = metadata[write.object];
  const patch = async (operations: object[]): Promise<void> => {
    const body = [{ op: "test", path: "/metadata/uid", value: planned?.uid }, ...operations];
    informer.put(
      await client.request<WorkloadObject>({ method: "PATCH", path: `${path}?fieldManager=${FIELD_MANAGER}`, body }),
    );
  };

  if (write.action === "commit") return patch(commitOperations(rollout, planned));
  if (write.object === "template") {
    const entries = (await reread(plane, rollout, "template"))?.managedFields ?? [];
    const index = entries.findIndex(({ manager }) => manager === FIELD_MANAGER);
    const entry = `/metadata/managedFields/${index}`;
    const removal = [
      { op: "test", path: `${entry}/manager`, value: FIELD_MANAGER },
      { op: "remove", path: entry },
    ];
    // Any other write reorders the entries, and the next plan then tries again.
    return index < 0
      ? undefined
      : patch(removal).catch((error: unknown) => (hasStatus(error, 422) ? undefined : Promise.reject(error)));
  }
  if (write.action === "delete") {
    const known = informer.get(namespace, name);
    // Status updates raise the resource version all the time, so it is read now and the revision compared instead.
    const live = await reread(plane, rollout, write.object);
    if (!live || live.uid !== planned?.uid || sequenceIn(live) !== sequenceIn(planned)) return;
    const preconditions = { uid: live.uid, resourceVersion: live.resourceVersion };
    await client.request({ method: "DELETE", path, body: { preconditions, propagationPolicy: "Background" } });
    if (!live.finalizers?.length) informer.forget(namespace, name, known);
    return;
  }
  const built = build(write.object, rollout, plane.workloads.get(namespace, rollout.workload.name), targetClusters);
  // The canary workload's annotations would travel on to the members.
  const record = write.object === "canary" ? undefined : encodeRecord(rollout);
  // One that has outgrown an annotation must not block an undo. The policy then keeps the last that fitted.
  const isRequired = write.action === "create" && !rollout.spec.rollbackOf && !rollout.spec.outcome;
  const fits = record && (isRequired || record.length < LARGEST_ANNOTATION);
  Object.assign((built.metadata.annotations ??= {}), fits && { [RECORD_ANNOTATION]: record });
  if (write.action === "create") {
    return informer.put(
      await client.request<WorkloadObject>({ method: "POST", path: pathOf(kind, namespace), body: inert(built) }),
    );
  }
  return patch([
    { op: "test", path: annotationPath(SEQUENCE_ANNOTATION), value: String(sequenceIn(planned)) },
    ...Object.entries(built.metadata.annotations).map(([key, value]) => ({
      op: "add",
      path: annotationPath(key),
      value,
    })),
    { op: "replace", path: "/spec", value: built.spec },
  ]);
}

function commitOperations(rollout: Rollout, planned: Metadata | undefined): object[] {
  const release = currentRelease(rollout);
  const { template } = adapterOf(rollout.workload);
  const what = release.changes.map(({ field, to }) => `${field} ${to ?? "removed"}`).join(", ");
  const cause = `rollout-bot ${rollout.id}, finalized by ${rollout.spec.finalizedBy}: ${what}`.slice(0, 500);
  return [
    { op: "test", path: "/metadata/generation", value: planned?.generation },
    { op: "replace", path: template.path, value: template.write(release.template) },
    // Karmada stamps every template that it propagates, so the map is there.
    { op: "add", path: annotationPath("kubernetes.io/change-cause"), value: cause },
  ];
}
