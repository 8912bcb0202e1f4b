import { Redis } from "ioredis";
import { expect, it, onTestFinished, vi } from "vitest";
import { APP } from "../support/fleet-objects.js";
import { configNews, lastNewsIs, reconfigure } from "../support/reload.js";
import { openFastWorld } from "./support.js";

it("does not blame a changed configuration for a Redis that goes away as it is taken up", async () => {
  const world = await openFastWorld();
  // With no rollout open, the reload's is the only transaction.
  const multi = vi.spyOn(Redis.prototype, "multi");
  onTestFinished(() => multi.mockRestore());
  multi.mockImplementationOnce(function (this: Redis) {
    this.stream.destroy();
    return this.multi();
  });
  await reconfigure(world, { [APP]: {} });
  await lastNewsIs(world, /is in force/);
  expect(await configNews(world)).toEqual([expect.stringContaining(`is in force. Changed: ${APP}`)]);
  expect(multi.mock.calls.length).toBeGreaterThan(2);
});
