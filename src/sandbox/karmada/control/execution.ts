import { admit } from "../api/admission.js";
import { messageOf } from "../api/errors.js";
import type { Clock } from "../clock.js";
import {
  isDeployment,
  kindOf,
  TEMPLATE_KINDS,
  type Condition,
  type Labels,
  type Resource,
  type Work,
} from "../kinds.js";
import { edited, holds, withCondition, withMetadata } from "../objects.js";
import type { Key, Store } from "../store.js";
import * as names from "./names.js";
import { reflectionOf } from "./reflection.js";

const DISPATCHING: Condition = {
  type: "Dispatching",
  status: "True",
  reason: "Dispatching",
  message: "Work is being dispatched to member clusters.",
};
const SUSPENDED: Condition = {
  type: "Dispatching",
  status: "False",
  reason: "SuspendDispatching",
  message: "Work dispatching is in a suspended state.",
};
const APPLIED: Condition = {
  type: "Applied",
  status: "True",
  reason: "AppliedSuccessful",
  message: "Manifest has been successfully applied",
};

/**
 * Carries one member's Works to it and its statuses back. Both run on the member's clock, so both stop when it freezes.
 * Returns the function that queues a Work.
 */
export function runExecution(control: Store, cluster: string, member: Store, clock: Clock): (work: Key) => void {
  const dispatch = clock.queue((key) => {
    const work = control.get("Work", key);
    if (!work || !holds(control.get("Cluster", { name: cluster }), "Ready")) return;
    const [manifest] = work.spec.workload.manifests;
    if (work.metadata.deletionTimestamp) {
      const managed = member.get(kindOf(manifest), manifest.metadata)?.metadata.labels?.[names.WORK_ID];
      if (managed && !work.spec.preserveResourcesOnDeletion) member.remove(kindOf(manifest), manifest.metadata);
      return control.remove("Work", key);
    }
    let conditions = withCondition(work.status?.conditions, work.spec.suspendDispatching ? SUSPENDED : DISPATCHING);
    if (!work.spec.suspendDispatching) conditions = withCondition(conditions, apply(member, manifest));
    control.putStatus({ ...work, status: { ...work.status, conditions } });
  });

  const reflect = clock.queue((key) => {
    const work = control.get("Work", key);
    if (!work || work.metadata.deletionTimestamp) return;
    const [manifest] = work.spec.workload.manifests;
    const object = member.get(kindOf(manifest), manifest.metadata);
    if (!object) return;
    const manifestStatuses = [{ identifier: identifierOf(work), ...reflectionOf(object) }];
    control.putStatus({ ...work, status: { ...work.status, manifestStatuses } });
  });

  for (const kind of TEMPLATE_KINDS) {
    member.on(kind, ({ object, old, latest }) => {
      const name = latest.metadata.annotations?.[names.WORK_NAME];
      if (!name) return;
      const key = { namespace: names.executionSpace(cluster), name };
      reflect(key);
      // Karmada puts back what someone changes or deletes in the member.
      if (old && edited(object, old)) dispatch(key);
    });
  }
  return dispatch;
}

function apply(member: Store, manifest: Resource): Condition {
  const old: Resource | undefined = member.get(kindOf(manifest), manifest.metadata);
  try {
    if (
      old &&
      !old.metadata.labels?.[names.WORK_ID] &&
      manifest.metadata.annotations?.[names.CONFLICT_RESOLUTION] !== "overwrite"
    ) {
      throw new Error(
        `${manifest.kind} ${manifest.metadata.name} already exists in the cluster and is not managed by Karmada`,
      );
    }
    member.put(admit(old ? retaining(manifest, old) : manifest, old));
    return APPLIED;
  } catch (error) {
    const message = `Failed to apply all manifests (0/1): ${messageOf(error)}`;
    return { type: "Applied", status: "False", reason: "AppliedFailed", message };
  }
}

/** The manifest, plus what belongs to the member: its status, its own labels and annotations, and perhaps the count. */
function retaining(manifest: Resource, old: Resource): Resource {
  const unmanaged = (values: Labels | undefined, list: string): Labels => {
    const managed = old.metadata.annotations?.[list]?.split(",") ?? [];
    return Object.fromEntries(Object.entries(values ?? {}).filter(([key]) => !managed.includes(key)));
  };
  const labels = { ...unmanaged(old.metadata.labels, names.MANAGED_LABELS), ...manifest.metadata.labels };
  const annotations = {
    ...unmanaged(old.metadata.annotations, names.MANAGED_ANNOTATIONS),
    ...manifest.metadata.annotations,
  };
  const keepCount = manifest.metadata.labels?.["resourcetemplate.karmada.io/retain-replicas"] === "true";
  const spec =
    keepCount && isDeployment(manifest) && isDeployment(old)
      ? { ...manifest.spec, replicas: old.spec.replicas }
      : manifest.spec;
  return { ...withMetadata(manifest, { labels, annotations }), spec, status: old.status };
}

function identifierOf(work: Work): object {
  const [{ apiVersion, kind, metadata }] = work.spec.workload.manifests;
  const [version, group] = apiVersion.split("/").reverse();
  return { ordinal: 0, group, version, kind, resource: "", namespace: metadata.namespace, name: metadata.name };
}
