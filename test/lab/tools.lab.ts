// The user's own tools, beside the bot. These run the real `kubectl` and `helm` from the path.
import { expect, it } from "vitest";
import { openFastWorld } from "../faults/support.js";
import { APP, V1 } from "../support/fleet-objects.js";
import { ship } from "../support/incident.js";
import { sixEach } from "../support/probe-app.js";
import type { World } from "../support/world.js";
import { helmUpgrade, run, yamlOf } from "./pipeline.js";

const app = (image = V1) => sixEach({ replicas: 4, clusters: ["member1"], image });

async function openAfter(install: (world: World) => Promise<unknown>) {
  const world = await openFastWorld({ objects: [], files: { "app.yaml": yamlOf(app()) }, noBot: true });
  await install(world);
  await expect.poll(() => world.pods("member1")).toEqual({ v1: 4 });
  await world.ns.settled();
  await world.runBot();
  return world;
}

it("`kubectl apply --prune --applyset` leaves the canary workload alone", async () => {
  const apply = (world: World) => run(world, "kubectl", "apply", "--prune", "--applyset=shop", "-f", "app.yaml");
  const world = await openAfter(apply);
  await world.type("wave member1 50,100 --tag v2");
  await world.offered(/to 100%/);
  expect((await apply(world)).stdout).not.toContain("pruned");
  expect(await world.ns.list("Deployment")).toHaveLength(2);
  expect(world.pods("member1")).toEqual({ v1: 2, v2: 2 });
});

it("the next `helm upgrade` goes through after a finalize and after a rollback", async () => {
  const upgrade = (world: World, tag: string) => helmUpgrade(world, app(V1.replace(":v1", `:${tag}`)));
  const world = await openAfter((each) => upgrade(each, "v1"));
  expect((await run(world, "helm", "version", "--short")).stdout).toMatch(/^v4/);
  await ship(world, "v2");
  await upgrade(world, "v3");
  await expect.poll(() => world.pods("member1")).toEqual({ v3: 4 });
  await world.ns.settled();

  await ship(world, "v4");
  await world.ask("rollback");
  await world.ends("rolled back");
  await upgrade(world, "v5");
  await expect.poll(() => world.pods("member1")).toEqual({ v5: 4 });
});

it("Argo CD is recognised as the writer of the template, with no mark of its own on it", async () => {
  const world = await openAfter((each) =>
    run(each, "kubectl", "apply", "--field-manager=argocd-controller", "-f", "app.yaml"),
  );
  await world.type("rolling member1 --tag v2 --surge 100%");
  await world.click(/Finalize/);
  await world.shows(/waiting for Git/);
  expect((await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image).toBe(V1);
});
