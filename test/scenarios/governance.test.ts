import { expect, it } from "vitest";
import { APP, V1 } from "../support/fleet-objects.js";
import { DEPLOYER, LEAD, MEMBERS, openWorld } from "../support/world.js";

it("promotes only once approved, and rolls back through a freeze without asking", async () => {
  const world = await openWorld({ config: { approvers: [LEAD] } });
  await world.type("canary member1 --tag v2");
  await world.click(/Promote member1/);
  await world.offered(/Approve/);
  expect(world.fleetPods()).toEqual([{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2 }]);
  await world.click(/Approve/, LEAD);
  await world.offered(/Promote member2/);
  await expect.poll(world.fleetPods).toEqual([{ v2: 2 }, { v1: 2 }, { v1: 2 }]);
  await world.type("finalize --wait 0");
  await world.click(/Approve/, LEAD);
  await world.ends("finalized");

  const witness = world.ns.witness();
  await world.ask("freeze --reason incident", LEAD);
  await world.slack.click(DEPLOYER, await world.offered(/Roll back/), /Roll back/);
  await world.ends("rolled back");
  expect(world.fleetPods()).toEqual(MEMBERS.map(() => ({ v1: 2 })));
  expect((await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image).toBe(V1);
  for (const seen of Object.values(witness.report())) expect(seen.fewestReady).toBe(2);
});
