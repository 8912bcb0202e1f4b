// The stand-in knows no schema, so only a real API server can tell a misspelt field.
import { expect, it } from "vitest";
import { jobFile, openWithJobs } from "../support/before.js";

it("runs no Job that has a misspelt field, and names the field", async () => {
  const files = { "migrate.yaml": jobFile("migrate", { comand: ["migrate", "--dry-run"] }) };
  const world = await openWithJobs({ migrate: "one" }, { files });
  await world.type("canary member1 --tag v2");
  await expect.poll(world.thread).toMatch(/unknown field.*comand/);
  expect([world.ran(), await world.jobs()]).toEqual([[], []]);
});
