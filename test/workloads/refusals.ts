import { dump } from "js-yaml";
import { expect } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { openWorkload, workloadOf, type WorkloadWorld as World } from "./world.js";

export async function expectRefusals(world: World, refusals: Record<string, string>) {
  for (const [command, reason] of Object.entries(refusals)) expect(await world.ask(command), command).toContain(reason);
  expect(world.cards()).toEqual([]);
}

/** `plan` changes nothing, so it can be asked until the bot has seen the patch. */
export async function expectObstacle(
  world: World,
  kind: Parameters<World["ns"]["patch"]>[0],
  updateStrategy: object,
  reason: string,
) {
  await world.ns.patch(kind, world.name, { spec: { updateStrategy } });
  await expect.poll(() => world.ask("plan rolling all --tag v2")).toContain(reason);
}

export async function expectOtherNodesRefused(kind: "DaemonSet" | "AdvancedDaemonSet") {
  const manifest = workloadOf(kind, APP);
  manifest.spec.template.spec.nodeSelector = { pool: "nowhere" };
  const world = await openWorkload(kind, { config: { manifest: "app.yaml" }, files: { "app.yaml": dump(manifest) } });

  await expectRefusals(world, { "rolling all": "would remove every pod and look healthy" });
}
