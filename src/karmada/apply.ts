// Carries out the planner's writes. Each names the version that it was planned against, so a late one fails.
import { type BotObject, currentRelease, type Rollout } from "../rollout/model.js";
import type { Write } from "../rollout/writes.js";
import { hasStatus } from "./client.js";
import type { ControlPlane } from "./control-plane.js";
import { FIELD_MANAGER, type Kind, kindOf, namesOf, pathOf, RECORD_ANNOTATION, REVISION_ANNOTATION } from "./names.js";
import type { Metadata, WorkloadObject } from "./objects.js";
import { BOT_OBJECTS, mirrorOf, type Observation } from "./observe.js";
import { build, inert } from "./policies.js";
import { redactorOf } from "./secrets.js";
import { encodeRecord } from "./snapshots.js";
import { adapterOf } from "./workloads/index.js";

/** All annotations of an object share 256 KiB. */
const LARGEST_ANNOTATION = 250 * 1024;

function annotationPath(key: string): string {
  return `/metadata/annotations/${key.replace("/", "~1")}`;
}

interface Location {
  mirror: ReturnType<typeof mirrorOf>;
  kind: Kind;
  namespace: string;
  name: string;
  path: string;
}

function locate(plane: ControlPlane, rollout: Rollout, object: Write["object"]): Location {
  const { namespace } = rollout.workload;
  const like: BotObject = object === "template" ? "copy" : object;
  const name = object === "template" ? rollout.workload.name : namesOf(rollout)[object];
  const kind = object === "template" ? adapterOf(rollout.workload).kind : kindOf(object, rollout.workload);
  return { mirror: mirrorOf(plane, like), kind, namespace, name, path: pathOf(kind, namespace, name) };
}

/** Reads one object past the watch, and brings the mirror up to date with it. */
async function reread(plane: ControlPlane, rollout: Rollout, object: Write["object"]): Promise<Metadata | undefined> {
  const { mirror, namespace, name, path } = locate(plane, rollout, object);
  const known = mirror.get(namespace, name);
  const live = await plane.client.find<WorkloadObject>({ path });
  if (live) mirror.put(live);
  else mirror.forget(namespace, name, known);
  return live?.metadata;
}

export async function rereadAll(plane: ControlPlane, rollout: Rollout): Promise<void> {
  const objects: BotObject[] = adapterOf(rollout.workload).copied ? BOT_OBJECTS : ["baseOverride"];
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
      redactorOf(plane, rollout.workload, rollout.releases)((error as Error).message).slice(0, 600);
    if (hasStatus(error, 400, 403)) return reason();
    if (!hasStatus(error, 404, 409, 422)) throw error;
    const planned = observation.metadata[write.object];
    const live = await reread(plane, rollout, write.object);
    // A failed test in a JSON Patch and an invalid object are both answered 422.
    const unchanged =
      live?.uid === planned?.uid &&
      live?.generation === planned?.generation &&
      revisionOf(live) === revisionOf(planned);
    return error.status === 422 && unchanged ? reason() : undefined;
  }
}

function revisionOf(metadata: Metadata | undefined): string | undefined {
  return metadata?.annotations?.[REVISION_ANNOTATION];
}

async function send(
  plane: ControlPlane,
  rollout: Rollout,
  { metadata, sites }: Observation,
  write: Write,
): Promise<void> {
  const { client } = plane;
  const { mirror, kind, namespace, name, path } = locate(plane, rollout, write.object);
  const planned = metadata[write.object];
  const patch = async (operations: object[]): Promise<void> => {
    const body = [{ op: "test", path: "/metadata/uid", value: planned?.uid }, ...operations];
    mirror.put(
      await client.request<WorkloadObject>({ method: "PATCH", path: `${path}?fieldManager=${FIELD_MANAGER}`, body }),
    );
  };

  if (write.action === "commit") return patch(commitOperations(rollout, planned));
  if (write.action === "disown") {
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
    const known = mirror.get(namespace, name);
    // Status updates raise the resource version all the time, so it is read now and the revision compared instead.
    const live = await reread(plane, rollout, write.object);
    if (!live || live.uid !== planned?.uid || revisionOf(live) !== revisionOf(planned)) return;
    const preconditions = { uid: live.uid, resourceVersion: live.resourceVersion };
    await client.request({ method: "DELETE", path, body: { preconditions, propagationPolicy: "Background" } });
    if (!live.finalizers?.length) mirror.forget(namespace, name, known);
    return;
  }
  const built = build(write.object, rollout, plane.workloads.get(namespace, rollout.workload.name), sites);
  // The copy's annotations would travel on to the members.
  const record = write.object === "copy" ? undefined : encodeRecord(rollout);
  // One that has outgrown an annotation must not block an undo. The policy then keeps the last that fitted.
  const isRequired = write.action === "create" && !rollout.rollbackOf && !rollout.outcome;
  const fits = record && (isRequired || record.length < LARGEST_ANNOTATION);
  Object.assign((built.metadata.annotations ??= {}), fits && { [RECORD_ANNOTATION]: record });
  if (write.action === "create") {
    return mirror.put(
      await client.request<WorkloadObject>({ method: "POST", path: pathOf(kind, namespace), body: inert(built) }),
    );
  }
  return patch([
    { op: "test", path: annotationPath(REVISION_ANNOTATION), value: revisionOf(planned) },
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
  const cause = `rollout-bot ${rollout.id}, finalized by ${rollout.finalizedBy}: ${what}`.slice(0, 500);
  return [
    { op: "test", path: "/metadata/generation", value: planned?.generation },
    { op: "replace", path: template.path, value: template.write(release.template) },
    // Karmada stamps every template that it propagates, so the map is there.
    { op: "add", path: annotationPath("kubernetes.io/change-cause"), value: cause },
  ];
}
