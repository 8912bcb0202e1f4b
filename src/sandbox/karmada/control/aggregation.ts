import type { Clock } from "../clock.js";
import type { Binding, Condition, Counts, Work } from "../kinds.js";
import { omitZero, sum, withCondition } from "../objects.js";
import { keyText, type Store } from "../store.js";
import { bindingKeyOfWork, clusterOf } from "./names.js";
import { targetsOf } from "./works.js";

type ClusterStatus = NonNullable<NonNullable<Binding["status"]>["aggregatedStatus"]>[number];

const COUNTS = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"] as const;
const FULLY_APPLIED: Condition = { type: "FullyApplied", status: "True", reason: "FullyAppliedSuccess" };
const PARTLY_APPLIED: Condition = { type: "FullyApplied", status: "False", reason: "FullyAppliedFailed" };

/** Gathers the Works' statuses into their binding, and their sums into the template. */
export function runAggregation(store: Store, clock: Clock, worksOf: (binding: string) => Work[]): void {
  const enqueue = clock.queue((key) => {
    const binding = store.get("ResourceBinding", key);
    if (!binding) return;
    const statuses = worksOf(keyText(key))
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(statusOf)
      .sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
    const complete =
      statuses.length > 0 && statuses.length === targetsOf(binding).size && statuses.every(({ applied }) => applied);
    const conditions = withCondition(binding.status?.conditions, complete ? FULLY_APPLIED : PARTLY_APPLIED);
    const aggregatedStatus = statuses.length > 0 ? statuses : undefined;
    store.putStatus({ ...binding, status: { ...binding.status, conditions, aggregatedStatus } });

    const template = binding.spec.resource.kind === "Deployment" && store.get("Deployment", binding.spec.resource);
    if (!template) return;
    const { generation = 0 } = template.metadata;
    const caughtUp = statuses.every(
      ({ status }) =>
        status?.observedGeneration === status?.generation && (status?.resourceTemplateGeneration ?? 0) >= generation,
    );
    const status: Counts = { observedGeneration: caughtUp ? generation : template.status?.observedGeneration };
    for (const count of COUNTS) status[count] = omitZero(sum(statuses, (cluster) => cluster.status?.[count]));
    store.putStatus({ ...template, status });
  });

  store.on("Work", ({ latest }) => enqueue(bindingKeyOfWork(latest)));
  store.on("ResourceBinding", ({ object, old }) => {
    if (object && old && object.metadata.generation !== old.metadata.generation) enqueue(object.metadata);
  });
}

function statusOf(work: Work): ClusterStatus {
  const clusterName = clusterOf(work);
  const applied = work.status?.conditions?.find(({ type }) => type === "Applied");
  if (applied?.status !== "True") return { clusterName, health: "Unknown", appliedMessage: applied?.message };
  const reflected = work.status?.manifestStatuses?.[0];
  return { clusterName, applied: true, health: reflected?.health ?? "Unknown", status: reflected?.status };
}
