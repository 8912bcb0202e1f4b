// A record for every state that a card can be in, for a fleet of any size.
import { newRollout } from "../../src/rollout/intents.js";
import type { ClusterSummary, Rollout, Stage } from "../../src/rollout/model.js";
import { listOf } from "../../src/rollout/words.js";

export const NOW = Date.UTC(2026, 4, 4, 9, 30);
export const APP: any = {
  approvers: ["U0LEAD", "S0LEADS"],
  approvalExpiry: 3_600_000,
  links: { Dashboard: "https://grafana.example/d/shop", Runbook: "https://wiki.example/shop" },
};

const snapshot = (fingerprint: string) => ({ fingerprint, template: { spec: { containers: [] } } });
const CRASH = "CrashLoopBackOff in container web (3 restarts, last OOMKilled with exit code 137)";
const [CANARY, HALF, PROMOTED]: Stage[] = [
  { kind: "canary", replicas: 1 },
  { kind: "shifted", percent: 50 },
  { kind: "promoted" },
];

export function cardStates(size: number): Record<string, Rollout> {
  const names = Array.from({ length: size }, (_, index) => `member${index + 1}`);
  /** The first cluster, the quarter after it, and the second cluster alone. */
  const [first, quarter, second] = [names.slice(0, 1), names.slice(1, 1 + Math.ceil(size / 4)), names.slice(1, 2)];

  function state(fields: Partial<Rollout>, ...rows: [string[], Partial<ClusterSummary>][]): Rollout {
    const changes = [
      { field: "image", from: "registry.example/shop/web:1.41.0", to: "registry.example/shop/web:1.42.0" },
      { field: "env CACHE_TTL", from: "30", to: "120" },
    ];
    const release = {
      ...snapshot("new"),
      base: snapshot("old"),
      by: "U0DEPLOYER",
      source: "the command",
      changes,
      carries: [],
      notes: [],
    };
    const workload = { context: "production", namespace: "shop", kind: "Deployment", name: "web" };
    const summary = names.map((name): ClusterSummary => {
      const own = rows.filter(([clusters]) => clusters.includes(name)).map(([, row]) => row);
      return Object.assign(
        { name, stage: { kind: "stable" }, condition: "idle", size: 6, oldPods: 6, newReady: 0, newStarting: 0 },
        ...own,
      );
    });
    const lastDecision = { text: "typed `/rollout canary member1 --tag 1.42.0`", by: "U0DEPLOYER", at: NOW };
    return {
      ...newRollout({ id: "k3x9qa", app: "web", channel: "C0DEPLOYS", workload }, release, NOW),
      summary,
      lastDecision,
      ...fields,
    };
  }
  const move = (to: Stage, more = {}) => [
    { id: 1, kind: "promote" as const, to, clusters: names, by: "U0DEPLOYER", askedAt: NOW, approvals: [], ...more },
  ];
  const canary: Partial<ClusterSummary> = { stage: CANARY, condition: "healthy", newReady: 1 };
  const promoted: Partial<ClusterSummary> = { stage: PROMOTED, condition: "healthy", oldPods: 0, newReady: 6 };
  const rolling: Partial<ClusterSummary> = {
    stage: PROMOTED,
    condition: "moving",
    oldPods: 4,
    newReady: 2,
    newStarting: 1,
  };
  const crashing: Partial<ClusterSummary> = { ...rolling, oldPods: 6, newReady: 0, note: CRASH };
  const click = { kind: "click", text: "Healthy. Waiting for you." } as const;
  const pods = (clusters: string[]) => ({
    kind: "pods" as const,
    text: `Waiting for ${listOf(clusters)} to be healthy.`,
  });
  const failure = `member2 failed: ${CRASH}.`;
  const checked = (verdict: "pass" | "inconclusive", detail: string) => ({
    member1: {
      stage: CANARY!,
      move: 1,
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
    starting: state({ queue: move(CANARY!), waiting: pods(first) }, [
      first,
      { stage: CANARY, condition: "moving", newStarting: 1 },
    ]),
    canary: state({ waiting: click, next: { to: PROMOTED!, clusters: first }, clusters: checked("pass", "0.002") }, [
      first,
      canary,
    ]),
    wave: state({ waiting: click, next: { to: { kind: "shifted", percent: 100 }, clusters: names } }, [
      names,
      { stage: HALF, condition: "healthy", oldPods: 3, newReady: 3 },
    ]),
    promoting: state({ queue: move(PROMOTED!), waiting: pods(quarter) }, [first, promoted], [quarter, rolling]),
    soaking: state(
      { queue: move(PROMOTED!), waiting: { kind: "soak", text: "Soaking member1.", until: NOW + 30_000 } },
      [first, promoted],
    ),
    approval: state(
      {
        queue: move(PROMOTED!, { approvals: [{ by: "U0LEAD", at: NOW }] }),
        waiting: { kind: "approval", gate: "1", text: "1 more approval needed to promote member1." },
      },
      [first, canary],
    ),
    frozen: state(
      { queue: move(PROMOTED!), waiting: { kind: "freeze", text: "Frozen: spring sale", until: NOW + 7_200_000 } },
      [first, promoted],
    ),
    ailing: state(
      { queue: move(PROMOTED!), waiting: pods(quarter) },
      [first, promoted],
      [quarter, rolling],
      [second, crashing],
    ),
    unreachable: state(
      { queue: move(PROMOTED!), waiting: { kind: "person", text: "Held by member2: unreachable.", stuck: second } },
      [[...first, ...quarter], promoted],
      [second, { condition: "away" }],
    ),
    inconclusive: state(
      {
        waiting: { kind: "person", text: "Held by member1: inconclusive checks.", stuck: first },
        clusters: checked("inconclusive", "no data"),
      },
      [first, { ...canary, condition: "held", note: "check error rate is inconclusive: no data" }],
    ),
    paused: state(
      {
        queue: move(PROMOTED!),
        paused: { reason: "Paused on request.", by: "U0DEPLOYER" },
        waiting: { kind: "person", text: "Paused on request." },
      },
      [first, promoted],
    ),
    failedAndPaused: state(
      { paused: { reason: failure }, waiting: { kind: "person", text: failure, stuck: second } },
      [first, promoted],
      [second, { ...crashing, condition: "failed" }],
    ),
    drifted: state(
      {
        paused: { reason: "Drift", drift: [{ field: "resources.limits.memory", from: "512Mi", to: "1Gi" }] },
        waiting: {
          kind: "person",
          text: "Someone else changed the pod template. The bot's override hides that in member1. Abort to let their change through, or start again to replace the release.",
        },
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
    git: state({ awaitsGit: true, waiting: { kind: "git", text: "Waiting for Git to carry the release." } }, [
      names,
      promoted,
    ]),
    finalized: state(
      {
        ...closed(
          `Finalized: the release is saved in Karmada and runs in ${size} clusters. Nothing of the bot's is left.`,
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
      [second, { condition: "skipped", note: "region outage" }],
    ),
  };
}
