import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These mostly wait for pods, timeouts and processes that they start and kill. */
const END_TO_END = [
  "test/scenarios/!(tutorial).test.ts",
  "test/{faults,install,upgrade}/*.test.ts",
  "test/workloads/evidence.test.ts",
  "test/config/reload.test.ts",
  "test/demo.test.ts",
];

/** The random stories take longest. Vitest would go by the size of their file, and start them last. */
class StoriesFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isStories = ({ moduleId }: TestSpecification) => Number(moduleId.endsWith("guarantees.test.ts"));
    return (await super.sort(files)).toSorted((a, b) => isStories(b) - isStories(a));
  }
}

export default defineConfig({
  test: {
    projects: [
      // Importing the bot anew for each file would take a quarter of the time.
      { extends: true, test: { name: "quick", include: ["test/**/*.test.ts"], exclude: END_TO_END, isolate: false } },
      { extends: true, test: { name: "e2e", include: END_TO_END } },
    ],
    sequence: { sequencer: StoriesFirst },
    reporters: ["default", "./test/support/skip-reporter.ts"],
    // Tests mostly wait, so several at a time pay even on two cores, where vitest would take one.
    maxWorkers: 3,
    testTimeout: 90_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
