import type { Reporter, TestModule } from "vitest/node";

/** Names each skipped test. With FAIL_ON_SKIP=true, one is enough to fail the run. */
export default class SkipReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const tests = modules.flatMap((module) => [...module.children.allTests()]);
    const count = (state: string) => tests.filter((test) => test.result().state === state).length;
    for (const test of tests) {
      const result = test.result();
      if (result.state === "skipped") console.log(`Skipped: ${test.fullName}${result.note ? ` (${result.note})` : ""}`);
    }
    console.log(`${count("passed")} passed, ${count("failed")} failed, ${count("skipped")} skipped`);
    if (count("skipped") > 0 && process.env.FAIL_ON_SKIP === "true") process.exitCode = 1;
  }
}
