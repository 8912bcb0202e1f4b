import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/rollout/*.test.ts"], testTimeout: 60_000 },
});
