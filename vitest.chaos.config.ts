import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/faults/chaos.test.ts"],
    env: {
      CHAOS_FAULTS: process.env.CHAOS_FAULTS ?? "1000",
      CHAOS_SEED: process.env.CHAOS_SEED ?? String(Date.now() % 1_000_000),
    },
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
