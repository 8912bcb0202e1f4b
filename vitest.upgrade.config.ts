import { defineConfig } from "vitest/config";

const real = process.env.REAL_KARMADA === "true";

// These need a build of the released bot. Their names keep them out of `npm test`.
export default defineConfig({
  test: {
    include: ["test/upgrade/*.upgrade.ts"],
    reporters: ["default", "./test/support/skip-reporter.ts"],
    fileParallelism: false,
    testTimeout: real ? 360_000 : 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: real ? 90_000 : 30_000, interval: 25 } },
  },
});
