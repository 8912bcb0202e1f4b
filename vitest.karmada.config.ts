import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/scenarios/**/*.test.ts", "test/lab/*.lab.ts"],
    env: { REAL_KARMADA: "true" },
    // Some scenarios cut a member off, which every other one would notice.
    fileParallelism: false,
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
  },
});
