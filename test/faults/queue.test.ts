import { pino } from "pino";
import { expect, it, onTestFinished, vi } from "vitest";
import { WorkQueue } from "../../src/jobs/queue.js";
import { connect, redisOptions } from "../../src/store/redis.js";
import { startRedis } from "../support/programs.js";

const silent = pino({ level: "silent" });

it("goes on looking for a killed worker's jobs straight after an error from Redis", async () => {
  const store = await startRedis();
  const settings = { REDIS_URL: store.url };
  const redis = await connect(settings, silent);
  onTestFinished(() => (redis.disconnect(), store.close()));
  const [troubled, untroubled] = ["troubled", "untroubled"].map((name) => {
    const limits = { concurrency: 1, lockDuration: 1000 };
    const worker = new WorkQueue(name, redis, silent).work(redisOptions(settings), limits, async () => {});
    onTestFinished(() => worker.close(true));
    return vi.spyOn(worker as any, "moveStalledJobsToWait");
  });
  troubled!.mockRejectedValue(new Error("READONLY You can't write against a read only replica."));

  // The other worker's looks are the clock, so that a slow machine changes nothing.
  await expect.poll(() => untroubled!.mock.calls.length).toBeGreaterThanOrEqual(10);
  expect(troubled!.mock.calls.length).toBeGreaterThanOrEqual(3);
});
