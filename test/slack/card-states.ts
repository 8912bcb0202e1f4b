// A record for every state that a card can be in, for a fleet of any size.
import { newRollout } from "../../src/planner/actions/targets.js";
import { message, type Reason } from "../../src/planner/model/reasons.js";
import type { Rollout } from "../../src/planner/model/rollout.js";
import type { RolloutSpec } from "../../src/planner/model/spec.js";
import type { ClusterSummary, RolloutStatus, Waiting } from "../../src/planner/model/status.js";
import type { Target } from "../../src/planner/model/targets.js";
import { heldBy } from "../../src/planner/steps/gates/health.js";

export const NOW = Date.UTC(2026, 4, 4, 9, 30);
export const APP: any = {
  approvers: ["U0LEAD", "S0LEADS"],
  approvalExpiry: 3_600_000,
  links: { Dashboard: "https://grafana.example/d/shop", Runbook: "https://wiki.example/shop" },
};

const revision = (fingerprint: string) => ({ fingerprint, template: { spec: { containers: [] } } });
const CRASH: Reason = {
  code: "PodsFailing",
  text: "CrashLoopBackOff in container web (3 restarts, last OOMKilled with exit code 137)",
};
const [CANARY, HALF, PROMOTED]: Target[] = [
  { kind: "canary", replicas: 1 },
  { kind: "wave", percent: 50 },
  { kind: "promoted" },
];

/** Five workloads, of which the release changes four, while a quarter of the fleet is updated. */
export function fiveWorkloads(size: number): Rollout {
  const rollout = cardStates(size).promoting!;
  const totals = (newReady: number, newStarting: number, oldPods: number, updated = 1) => ({
    newReady,
    newStarting,
    oldPods,
    clusters: size,
    updated,
  });
  const workloads = [
    ["Deployment", "web", totals(31, 13, 272)],
    ["Deployment", "worker", totals(20, 12, 184)],
    ["StatefulSet", "search", totals(5, 0, 95)],
    ["CronJob", "report", totals(0, 0, 0, 26)],
    ["DaemonSet", "agent", undefined],
  ] as const;
  const [release] = rollout.spec.releases;
  const byName = <T>(value: (own: (typeof workloads)[number][2]) => T) =>
    Object.fromEntries(workloads.map(([, name, own]) => [name, value(own)]));
  rollout.workloads = workloads.map(([kind, name]) => ({ ...rollout.workload, kind, name }));
  rollout.status.workloads = byName((own) => ({ objects: {}, logged: {}, totals: own }));
  release.workloads = byName((own) => revision(own ? "new" : "old"));
  release.approved.workloads = byName(() => revision("old"));
  release.changes = [
    { ...release.changes[0]!, workloads: ["web", "worker", "search", "report"] },
    { field: "ConfigMap settings: app.ini", from: "retries = 3", to: "retries = 5", workloads: ["web", "worker"] },
  ];
  return rollout;
}

export function cardStates(size: number): Record<string, Rollout> {
  const names = Array.from({ length: size }, (_, index) => `member${index + 1}`);
  /** The first cluster, the quarter after it, and the second cluster alone. */
  const [first, quarter, second] = [names.slice(0, 1), names.slice(1, 1 + Math.ceil(size / 4)), names.slice(1, 2)];

  function state(
    {
      queue = [],
      paused,
      outcome,
      ...status
    }: Partial<Pick<RolloutSpec, "queue" | "paused" | "outcome"> & RolloutStatus>,
    ...rows: [string[], Partial<ClusterSummary>][]
  ): Rollout {
    const changes = [
      { field: "image", from: "registry.example/shop/web:1.41.0", to: "registry.example/shop/web:1.42.0" },
      { field: "env CACHE_TTL", from: "30", to: "120" },
    ];
    const release = {
      ...revision("new"),
      approved: revision("old"),
      by: "U0DEPLOYER",
      source: "the command",
      changes,
      newDependencies: [],
      notes: [],
    };
    const workload = { context: "production", namespace: "shop", kind: "Deployment", name: "web" };
    const summary = names.map((name): ClusterSummary => {
      const own = rows.filter(([clusters]) => clusters.includes(name)).map(([, row]) => row);
      return Object.assign(
        { name, target: { kind: "stable" }, condition: "idle", size: 6, oldPods: 6, newReady: 0, newStarting: 0 },
        ...own,
      );
    });
    const lastDecision = { text: "typed `/rollout canary member1 --tag 1.42.0`", by: "U0DEPLOYER", at: NOW };
    const rollout = newRollout({ id: "k3x9qa", app: "web", channel: "C0DEPLOYS", workload }, release, NOW);
    const clusters = Object.fromEntries(
      Object.keys(status.clusters ?? {}).map((name) => [name, { target: CANARY, step: 1 }]),
    );
    Object.assign(rollout.spec, { queue, paused, outcome, clusters });
    Object.assign(rollout.status, { summary, lastDecision, ...status });
    return rollout;
  }
  const step = (to: Target, more = {}) => [
    { id: 1, kind: "promote" as const, to, clusters: names, by: "U0DEPLOYER", askedAt: NOW, approvals: [], ...more },
  ];
  const canary: Partial<ClusterSummary> = { target: CANARY, condition: "healthy", newReady: 1 };
  const promoted: Partial<ClusterSummary> = { target: PROMOTED, condition: "healthy", oldPods: 0, newReady: 6 };
  const rolling: Partial<ClusterSummary> = {
    target: PROMOTED,
    condition: "moving",
    oldPods: 4,
    newReady: 2,
    newStarting: 1,
  };
  const crashing: Partial<ClusterSummary> = { ...rolling, oldPods: 6, newReady: 0, note: CRASH };
  const click: Waiting = { kind: "click", code: "Healthy" };
  const pods = (clusters: string[]): Waiting => ({ kind: "pods", code: "PodsNotReady", clusters });
  const failure: Reason = { code: "ClusterFailed", clusters: second, cause: CRASH };
  const drift: Reason = { code: "TemplateChanged", clusters: first };
  const checked = (verdict: "pass" | "inconclusive", detail: string) => ({
    member1: {
      since: NOW,
      checks: {
        at: NOW,
        inconclusiveRuns: 0,
        results: [{ name: "error rate", verdict, detail }],
        trends: { "error rate": [1, 2, 1, 4, 3, 2] },
      },
    },
  });
  const closed = (text: string) => ({ phase: "closed" as const, closedAt: NOW, lastDecision: { text, at: NOW } });

  return {
    starting: state({ queue: step(CANARY!), waiting: pods(first) }, [
      first,
      { target: CANARY, condition: "moving", newStarting: 1 },
    ]),
    canary: state({ waiting: click, next: { to: PROMOTED!, clusters: first }, clusters: checked("pass", "0.002") }, [
      first,
      canary,
    ]),
    wave: state({ waiting: click, next: { to: { kind: "wave", percent: 100 }, clusters: names } }, [
      names,
      { target: HALF, condition: "healthy", oldPods: 3, newReady: 3 },
    ]),
    promoting: state({ queue: step(PROMOTED!), waiting: pods(quarter) }, [first, promoted], [quarter, rolling]),
    soaking: state(
      { queue: step(PROMOTED!), waiting: { kind: "soak", code: "Soaking", clusters: first, until: NOW + 30_000 } },
      [first, promoted],
    ),
    approval: state(
      {
        queue: step(PROMOTED!, { approvals: [{ by: "U0LEAD", at: NOW }] }),
        waiting: {
          kind: "approval",
          gate: "1",
          code: "MoreApprovalsNeeded",
          amount: 1,
          cause: { code: "ToTakeStep", to: PROMOTED, clusters: first },
        },
      },
      [first, canary],
    ),
    frozen: state(
      {
        queue: step(PROMOTED!),
        waiting: { kind: "freeze", code: "Frozen", text: "spring sale", until: NOW + 7_200_000 },
      },
      [first, promoted],
    ),
    ailing: state(
      { queue: step(PROMOTED!), waiting: pods(quarter) },
      [first, promoted],
      [quarter, rolling],
      [second, crashing],
    ),
    unreachable: state(
      { queue: step(PROMOTED!), waiting: heldBy(second, { code: "Unreachable" }) },
      [[...first, ...quarter], promoted],
      [second, { condition: "unreachable" }],
    ),
    inconclusive: state(
      {
        waiting: heldBy(first, { code: "ChecksInconclusive" }),
        clusters: checked("inconclusive", "no data"),
      },
      [
        first,
        { ...canary, condition: "held", note: { code: "CheckInconclusive", name: "error rate", text: "no data" } },
      ],
    ),
    paused: state(
      {
        queue: step(PROMOTED!),
        paused: { reason: { code: "PausedOnRequest" }, by: "U0DEPLOYER" },
        waiting: { kind: "person", code: "PausedOnRequest" },
      },
      [first, promoted],
    ),
    failedAndPaused: state(
      { paused: { reason: failure }, waiting: { kind: "person", ...failure, stuck: second } },
      [first, promoted],
      [second, { ...crashing, condition: "failed" }],
    ),
    drifted: state(
      {
        paused: { reason: drift, drift: [{ field: "resources.limits.memory", from: "512Mi", to: "1Gi" }] },
        waiting: { kind: "person", ...drift },
      },
      [first, promoted],
    ),
    undoing: state(
      { phase: "settling", outcome: { kind: "aborted", reason: failure }, waiting: pods(first) },
      [first, { condition: "undoing", oldPods: 3, newReady: 4 }],
      [second, { condition: "failed", note: CRASH }],
    ),
    failed: state(
      {
        ...closed("Aborted: the old version is back. The bot's temporary objects are removed."),
        outcome: { kind: "aborted", reason: failure },
      },
      [second, { condition: "failed", note: CRASH }],
    ),
    git: state({ awaitsGit: true, waiting: { kind: "git", code: "WaitingForGit" } }, [names, promoted]),
    finalized: state(
      {
        ...closed(
          `Finalized: the release is saved in Karmada and runs in ${size} clusters. The bot's temporary objects are removed.`,
        ),
        outcome: { kind: "finalized", by: "U0DEPLOYER" },
      },
      [names, promoted],
    ),
    aborted: state(
      {
        ...closed("Aborted: the old version is back. member2 was skipped and is unverified."),
        outcome: { kind: "aborted", by: "U0DEPLOYER" },
      },
      [second, { condition: "skipped", note: message("region outage") }],
    ),
  };
}
