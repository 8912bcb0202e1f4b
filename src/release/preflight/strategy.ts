import { Refusal } from "../../common/refusal.js";
import { type PlacedApp, placedWorkloads } from "./placed.js";

export async function checkStrategy(placed: PlacedApp, verb: string): Promise<void> {
  const all = placedWorkloads(placed);
  // Beside others, a workload with Recreate waits for promotion.
  const splitting = all.filter(({ workload }) => all.length === 1 || workload.spec.strategy?.type !== "Recreate");
  await Promise.all(splitting.map((own) => checkWorkload(own, verb)));
}

async function checkWorkload(placed: PlacedApp, verb: string): Promise<void> {
  const { app, workload } = placed;
  if ((verb === "canary" || verb === "wave") && workload.spec.strategy?.type === "Recreate") {
    throw new Refusal(
      "state",
      `${app.name} has the Recreate strategy, so old and new pods must never run side by side. Use \`rolling\`.`,
    );
  }
  const { autoscalers } = placed.plane;
  const mayMissOne = verb === "wave" && workload.kind === "Deployment" && !autoscalers.areKnown;
  const unseen = mayMissOne && (await autoscalers.read(app.workload));
  if (unseen)
    throw new Refusal(
      "state",
      `${unseen.kind} \`${unseen.name}\` owns the pod count of ${app.name}, and the bot cannot watch autoscalers. Give it the role of this release's chart, or use \`canary\` or \`rolling\`.`,
    );
}
