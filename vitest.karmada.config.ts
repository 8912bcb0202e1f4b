import { defineConfig } from "vitest/config";

for (const name of ["KARMADA_KUBECONFIG", "MEMBERS_KUBECONFIG"]) {
  if (!process.env[name]) throw new Error(`${name} must name a kubeconfig: see docs/development.md`);
}

export default defineConfig({
  test: {
    include: ["test/scenarios/**/*.test.ts"],
    env: { REAL_KARMADA: "true" },
    // Some scenarios cut a member off, which every other one would notice.
    fileParallelism: false,
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
  },
});
