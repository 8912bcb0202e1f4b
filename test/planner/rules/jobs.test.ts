import { describe, expect, test } from "vitest";
import { abortIn } from "../../../src/planner/actions/abort.js";
import { retry } from "../../../src/planner/actions/failures.js";
import type { JobReport, JobRun } from "../../../src/planner/model/cluster-status.js";
import { failedJobs, notReversed, runId } from "../../../src/planner/model/jobs.js";
import { explain } from "../../../src/planner/model/reasons.js";
import { RESTARTED_AT } from "../../../src/planner/model/release.js";
import { clustersIn } from "../../../src/planner/model/rollout.js";
import type { Step } from "../../../src/planner/model/spec.js";
import { STABLE } from "../../../src/planner/model/targets.js";
import { namesIn } from "../../../src/planner/model/words.js";
import { advanceQueue } from "../../../src/planner/steps/advance.js";
import { followJobs } from "../../../src/planner/steps/follow-jobs.js";
import { given, HEALTHY, NOW, release, step } from "./context.js";

type Given = NonNullable<Parameters<typeof given>[0]> & { jobs?: JobRun[] };

const IDLE = { target: STABLE };
const ALIVE = { ...HEALTHY, probe: { at: NOW, reach: "ok" as const } };
const MIGRATE = { name: "migrate", inEach: false };
const SEED = { name: "seed", inEach: true };
const BOTH = { before: [MIGRATE, SEED] };
const EACH = { before: [SEED] };

const run = (state: JobRun["state"], more: Partial<JobRun> = {}): JobRun => ({
  ...MIGRATE,
  revision: 1,
  fingerprint: "new",
  cluster: "a",
  attempt: 1,
  state,
  startedAt: state === "pending" ? undefined : NOW - 1000,
  ...more,
});
const seed = (state: JobRun["state"], cluster: string, more: Partial<JobRun> = {}) =>
  run(state, { ...SEED, cluster, ...more });

function made({ jobs, members = { a: IDLE, b: IDLE }, rules, ...rest }: Given, first: Partial<Step> = {}) {
  const queue = [step({ selfApproved: true, together: true, clusters: Object.keys(members), ...first })];
  return given({
    ...rest,
    members,
    rules: { before: [MIGRATE], ...rules },
    spec: { queue, ...rest.spec },
    status: { jobs, ...rest.status },
  }).context;
}

function advanced(situation: Given, first: Partial<Step> = {}) {
  const context = made(situation, first);
  advanceQueue(context);
  const { jobs = [], waiting } = context.rollout.status;
  return {
    context,
    runs: jobs.map(({ name, cluster, attempt, state }) => `${name} ${cluster}${attempt} ${state}`).join(", "),
    entered: namesIn(clustersIn(context.rollout).filter(({ spec }) => spec.step === 7)).join(""),
    code: waiting?.code,
  };
}

describe("a step", () => {
  const restart = release("new", { changes: [{ field: RESTARTED_AT }] });
  const ready = { uid: "u" };

  // prettier-ignore
  test.each<[string, Given, Partial<Step>, string, string, string]>([
    ["creates the first Job in its first cluster", { rules: BOTH }, {}, "migrate a1 pending", "", "JobStarting"],
    ["creates none in a freeze", { rules: { freezes: [{ id: "f", reason: "sale" }] } }, {}, "", "", "Frozen"],
    ["creates none without its approval", {}, { selfApproved: false }, "", "", "ApprovalNeeded"],
    ["creates none until the clusters before it have answered", { members: { a: HEALTHY, b: IDLE }, rules: EACH }, {}, "", "", "Rechecking"],
    ["starts no Job that is not placed", { jobs: [run("pending")] }, {}, "migrate a1 pending", "", "JobStarting"],
    ["starts one that is placed", { jobs: [run("pending", ready)] }, {}, "migrate a1 running", "", "JobRunning"],
    ["does not start it in a freeze that has begun since", { jobs: [run("pending", ready)], rules: { freezes: [{ id: "f", reason: "sale" }] } }, {}, "migrate a1 pending", "", "Frozen"],
    ["does not start it in a pause", { jobs: [run("pending", ready)], spec: { paused: { reason: { code: "PausedOnRequest" } } } }, {}, "migrate a1 pending", "", "PausedOnRequest"],
    ["moves one that has not started out of a cluster that it no longer takes", { jobs: [run("pending", ready)] }, { clusters: ["b"] }, "migrate a1 stopped, migrate b2 pending", "", "JobStarting"],
    ["leaves it in any cluster that it takes", { jobs: [run("pending", { cluster: "b" })] }, {}, "migrate b1 pending", "", "JobStarting"],
    ["waits for one that runs, wherever", { jobs: [run("running")], rules: BOTH }, { clusters: ["b"] }, "migrate a1 running", "", "JobRunning"],
    ["asks no cluster again while it runs", { members: { a: HEALTHY, b: IDLE }, jobs: [run("running")] }, {}, "migrate a1 running", "", "JobRunning"],
    ["asks them again once it has completed", { members: { a: HEALTHY, b: IDLE }, jobs: [run("succeeded")] }, {}, "migrate a1 succeeded", "", "Rechecking"],
    ["lets every cluster in after one for all", { jobs: [run("succeeded")] }, {}, "migrate a1 succeeded", "ab", "StartingStep"],
    ["goes on to the next Job", { jobs: [run("succeeded")], rules: BOTH }, {}, "migrate a1 succeeded, seed a1 pending, seed b1 pending", "", "JobStarting"],
    ["runs one for each only where its turn has come", { rules: EACH }, { together: false }, "seed a1 pending", "", "JobStarting"],
    ["counts one for each in its own cluster alone", { members: { a: ALIVE, b: IDLE }, jobs: [seed("succeeded", "a")], rules: EACH }, {}, "seed a1 succeeded, seed b1 pending", "", "JobStarting"],
    ["creates one beside another that runs", { jobs: [seed("running", "a")], rules: EACH }, {}, "seed a1 running, seed b1 pending", "", "JobRunning"],
    ["does not run a failed one again", { jobs: [run("failed")] }, {}, "migrate a1 failed", "", "JobFailed"],
    ["does not run a stopped one again", { jobs: [run("stopped")] }, {}, "migrate a1 stopped", "", "JobFailed"],
    ["runs one again that was retried", { jobs: [run("failed", { retried: true })] }, {}, "migrate a1 failed, migrate a2 pending", "", "JobStarting"],
    ["does not count that of another release", { jobs: [run("succeeded", { fingerprint: "other" })] }, {}, "migrate a1 succeeded, migrate a1 pending", "", "JobStarting"],
    ["waits for that of another release to end", { jobs: [run("running", { fingerprint: "other" })] }, {}, "migrate a1 running", "", "JobRunning"],
    ["runs none for a restart", { spec: { releases: [restart] } }, {}, "", "ab", "StartingStep"],
    ["runs none for a rollback", { spec: { rollbackOf: "r0" } }, {}, "", "ab", "StartingStep"],
  ])("%s", (_, situation, first, runs, entered, code) => {
    expect(advanced(situation, first)).toMatchObject({ runs, entered, code });
  });

  test("says where a Job starts, what holds it up, and asks after it", () => {
    const reason = { code: "Message", text: "no node fits" } as const;
    const jobs = [
      seed("running", "a", { reason }),
      seed("pending", "b", ready),
      seed("pending", "c"),
      seed("succeeded", "d"),
    ];

    const { context } = advanced({ members: { a: IDLE, b: IDLE, c: IDLE, d: IDLE }, jobs, rules: EACH });

    expect(explain(context.rollout.status.waiting)).toBe("Waiting for Job seed to complete in a, b, c: no node fits.");
    expect(context.events.map(({ text }) => text)).toEqual(["Starting Job seed in b."]);
    expect([...context.probes.keys()]).toEqual(["b", "c"]);
  });

  test.each([
    ["was retried", run("failed", { retried: true, reason: { code: "JobLost" } })],
    ["never started", run("pending")],
  ])("is not held by an earlier attempt that %s", (_, earlier) => {
    const { rollout } = advanced({ jobs: [earlier] }, { clusters: ["b"] }).context;

    expect([explain(rollout.status.waiting), failedJobs(rollout)]).toEqual(["Starting Job migrate in b.", []]);
  });

  test("that finalizes names the skipped clusters which get the release without their Job", () => {
    const members = { a: ALIVE, b: { ...IDLE, skipped: "down" }, c: { ...IDLE, skipped: "down" }, d: ALIVE };
    const jobs = [run("succeeded"), seed("succeeded", "a"), seed("succeeded", "c")];

    const { context } = advanced({ members, jobs, rules: BOTH }, { kind: "finalize" });

    expect(context.events.filter(({ kind }) => kind === "alert").map(({ text }) => text)).toEqual([
      "Job seed has not completed in b, which was skipped and gets the release without it.",
    ]);
  });
});

describe("a replacement", () => {
  const hotfix = { revision: 2, fingerprint: "hotfix" };

  // prettier-ignore
  test.each<[string, Given, string, number]>([
    ["runs the Jobs anew before it takes over any pod", { members: { a: {} }, jobs: [run("succeeded")] }, "migrate a1 succeeded, migrate a1 pending", 1],
    ["takes them over once those have completed", { members: { a: {} }, jobs: [run("succeeded", hotfix)] }, "migrate a1 succeeded", 2],
    ["runs them anew for a release that was there before", { members: { a: {} }, jobs: [run("succeeded", { fingerprint: "hotfix" })] }, "migrate a1 succeeded, migrate a1 pending", 1],
    ["runs them in a cluster that answers", { members: { a: { cluster: { ready: false } }, b: {} } }, "migrate b1 pending", 1],
    ["runs none in a skipped cluster", { members: { a: { skipped: "down" }, b: {} }, rules: EACH }, "seed b1 pending", 1],
    ["leaves them to the next step where there is no pod", { members: { a: IDLE }, jobs: [run("running")] }, "migrate a1 running", 2],
    ["runs none without its approval", { members: { a: {} }, rules: { approvals: 2 } }, "", 1],
  ])("%s", (_, situation, runs, releases) => {
    const result = advanced(situation, { kind: "replace", release: release("hotfix") });

    expect([result.runs, result.context.rollout.spec.releases.length]).toEqual([runs, releases]);
  });
});

describe("a Job that is followed", () => {
  const terminal = { text: "ImagePullBackOff", terminal: true };
  const LATE = { startedAt: NOW - 600_000 };

  function followed(
    job: JobRun,
    report: Omit<JobReport, "id">,
    { at = NOW, ...situation }: Given & { at?: number } = {},
  ) {
    const probe = { at, reach: "ok" as const, jobs: [{ id: runId(job), ...report }] };
    const context = made({ members: { a: { ...IDLE, cluster: { probe } } }, jobs: [job], ...situation });
    followJobs(context);
    const { spec, status } = context.rollout;
    const rollout = spec.outcome?.kind ?? (spec.paused ? "paused" : "open");
    return { context, state: status.jobs![0]!.state, rollout, cause: explain(status.cause) };
  }

  // prettier-ignore
  test.each<[string, JobRun, Omit<JobReport, "id">, Given & { at?: number }, string, string]>([
    ["does not start because it is placed", run("pending"), { phase: "suspended", uid: "u" }, {}, "pending", "open"],
    ["has started if Karmada says so", run("pending"), { phase: "running", uid: "u" }, {}, "running", "open"],
    ["completes", run("running"), { phase: "succeeded" }, {}, "succeeded", "open"],
    ["fails and undoes the release", run("running"), { phase: "failed" }, {}, "failed", "aborted"],
    ["fails and pauses it", run("running"), { phase: "failed" }, { rules: { onFailure: "pause" } }, "failed", "paused"],
    ["fails for a release that is replaced", run("running", { fingerprint: "other" }), { phase: "failed" }, {}, "failed", "open"],
    ["is lost", run("running"), { phase: "lost" }, {}, "stopped", "aborted"],
    ["has a moment to pull its image", run("running", { terminalSince: NOW - 14_999 }), { phase: "running", problem: terminal }, {}, "running", "open"],
    ["has no longer than that", run("running", { terminalSince: NOW - 15_000 }), { phase: "running", problem: terminal }, {}, "stopped", "aborted"],
    ["is stopped at the deadline", run("running", LATE), { phase: "running" }, {}, "stopped", "aborted"],
    ["is not stopped for what was seen before the deadline", run("running", LATE), { phase: "running" }, { at: NOW - 1 }, "running", "open"],
    ["has its own deadline on top", run("running", { ...LATE, activeDeadline: 1 }), { phase: "running" }, {}, "running", "open"],
    ["counts if it has completed while the bot was away", run("running", LATE), { phase: "succeeded" }, {}, "succeeded", "open"],
    ["is stopped by an abort", run("running"), { phase: "running" }, { spec: { outcome: { kind: "aborted" } } }, "stopped", "aborted"],
    ["is stopped by a rollback", run("running"), { phase: "running" }, { spec: { rollbackOf: "r0" } }, "stopped", "open"],
    ["runs on if someone else ships the release", run("running"), { phase: "running" }, { spec: { outcome: { kind: "finalized" } } }, "running", "finalized"],
    ["is given up with a cluster that leaves", run("running"), { phase: "running" }, { members: { b: IDLE } }, "stopped", "aborted"],
  ])("%s", (_, job, report, situation, state, rollout) => {
    expect(followed(job, report, situation)).toMatchObject({ state, rollout });
  });

  test("runs again after `retry`, and its failure names the cause", () => {
    const problem = { text: "exit code 3", terminal: true };
    const { context, cause } = followed(
      run("running"),
      { phase: "failed", problem },
      { rules: { onFailure: "pause" } },
    );
    expect(cause).toBe("Job migrate did not succeed in a: exit code 3.");

    retry(context, "retried", { by: "U1" });
    advanceQueue(context);

    expect(context.rollout.status.jobs).toMatchObject([{ state: "failed" }, { state: "pending", attempt: 2 }]);
  });
});

test("an abort in one cluster stops the Job that runs for that alone, and says that nothing is reversed", () => {
  const context = made({
    jobs: [run("running"), seed("running", "a"), seed("running", "b"), run("pending", { name: "warm" })],
  });

  abortIn(context, ["a"], "aborted", "U1");

  expect(context.rollout.status.jobs!.map(({ state }) => state)).toEqual(["running", "stopped", "running", "pending"]);
  expect(notReversed(context.rollout)).toBe("Undoing does not reverse what Jobs migrate, seed did.");
});
