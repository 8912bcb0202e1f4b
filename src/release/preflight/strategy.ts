import { Refusal } from "../../common/refusal.js";
import { retainsReplicas } from "../../karmada/observe/fleet.js";
import { pathOf } from "../../kube/kinds.js";
import type { List, Metadata } from "../../kube/types.js";
import { type PlacedApp, placedWorkloads } from "./placed.js";

/** What owns the replica count, if not the scheduler alone. */
export async function autoscalerOf({
  plane,
  workload,
}: Pick<PlacedApp, "plane" | "workload">): Promise<string | undefined> {
  const { kind, metadata } = workload;
  // A partition follows the count and sets none.
  if (kind !== "Deployment") return undefined;
  if (retainsReplicas(metadata)) return "The `retain-replicas` label";
  type Autoscaler = { metadata: Metadata; spec: { scaleTargetRef: { kind: string; name: string } } };
  const owners = await Promise.all(
    (["HorizontalPodAutoscaler", "FederatedHPA"] as const).map(async (type) => {
      const list = await plane.client.find<List<Autoscaler>>({ path: pathOf(type, metadata.namespace) });
      const owner = list?.items.find(
        ({ spec: { scaleTargetRef } }) => scaleTargetRef.kind === kind && scaleTargetRef.name === metadata.name,
      );
      return owner && `${type} \`${owner.metadata.name}\``;
    }),
  );
  return owners.find(Boolean);
}

export async function checkStrategy(placed: PlacedApp, verb: string): Promise<void> {
  const { app, workload } = placed;
  // Beside others, a workload with Recreate waits for promotion.
  const splitting =
    app.workloads.length > 1 &&
    placedWorkloads(placed).filter((own) => own.workload.spec.strategy?.type !== "Recreate");
  if (splitting) return void (await Promise.all(splitting.map((own) => checkStrategy(own, verb))));
  if ((verb === "canary" || verb === "wave") && workload.spec.strategy?.type === "Recreate") {
    throw new Refusal(
      "state",
      `${app.name} has the Recreate strategy, so old and new pods must never run side by side. Use \`rolling\`.`,
    );
  }
  const autoscaler = verb === "wave" && (await autoscalerOf(placed));
  if (autoscaler)
    throw new Refusal(
      "state",
      `${autoscaler} owns the pod count of ${app.name}, and a wave would fight it. Use \`canary\` or \`rolling\`.`,
    );
}
