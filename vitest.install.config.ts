import { defineConfig } from "vitest/config";

// These need the npm registry or helm. Their names keep them out of `npm test`.
export default defineConfig({
  test: {
    include: ["test/install/**/*.slow.ts"],
    reporters: ["default", "./test/support/skip-reporter.ts"],
    testTimeout: 600_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
