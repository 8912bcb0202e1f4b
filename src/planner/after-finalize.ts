// A finalized release is watched for a while longer. The bot moves no pod then: it tells people, who can roll back.
import { type Plan, type PlanContext, planContext, requestProbe, tell, waitUntil } from "./context.js";
import { MOST_RESTARTS, TERMINAL_GRACE } from "./health/pod-failures.js";
import { brokenIn } from "./health/running.js";
import type { Fleet, FleetCluster } from "./model/fleet.js";
import { explain, type Reason } from "./model/reasons.js";
import { currentRelease, type Rollout } from "./model/rollout.js";
import type { Rules } from "./model/rules.js";
import { listOf } from "./model/words.js";
import { placedIn } from "./model/workloads.js";
import { summarize } from "./output/summary.js";
import { budgetOf } from "./replicas/desired.js";

export const WATCH_FOR = 30 * 60_000;
/** Pods that crash look well between restarts. */
const RECOVERY = 60_000;
/** Without a known cause, missing pods may only be starting: for so long where none is ready, and where some are. */
const [NONE_READY, SOME_READY] = [60_000, 300_000];

export function isWatched({ spec, status: { closedAt, degraded } }: Rollout, now: number): boolean {
  return (
    spec.outcome?.kind === "finalized" && closedAt !== undefined && (Boolean(degraded) || now < closedAt + WATCH_FOR)
  );
}

/** For the app's latest rollout, while no other is open. */
export function planAfterFinalize(stored: Rollout, fleet: Fleet, rules: Rules, now: number): Plan {
  const context = planContext(stored, fleet, rules, now);
  const { status } = context.rollout;
  if (fleet.template?.fingerprint === currentRelease(stored).fingerprint) watch(context);
  else status.degraded = status.unreadySince = undefined;
  if (status.degraded ?? stored.status.degraded) summarize(context);
  return context;
}

function watch(context: PlanContext): void {
  const { rollout, fleet, now } = context;
  const { degraded, unreadySince = {} } = rollout.status;
  const ailing = fleet.clusters.filter((cluster) => cluster.ready && placedIn(cluster).some(brokenIn));
  const since = Object.fromEntries(ailing.map(({ name }) => [name, unreadySince[name] ?? now]));
  rollout.status.unreadySince = ailing.length > 0 ? since : undefined;
  const failing = ailing.flatMap((cluster): [string, Reason][] => {
    const text = degraded?.causes[cluster.name]?.text ?? diagnose(context, cluster, since[cluster.name] ?? now);
    return text ? [[cluster.name, { code: "PodsFailing", text }]] : [];
  });

  if (failing[0]) {
    rollout.status.degraded = { causes: Object.fromEntries(failing) };
    const what = `${listOf(failing.map(([name]) => name))} since the release was ${rollout.spec.rollbackOf ? "rolled back" : "finalized"}`;
    if (!degraded) tell(context, "alert", `Pods are failing in ${what}: ${explain(failing[0][1])}.`);
  } else if (degraded && waitUntil(context, (degraded.recoveringSince ??= now) + RECOVERY)) {
    rollout.status.degraded = undefined;
    tell(context, "alert", "The release's pods have been ready again for a minute.");
  }
}

function diagnose(context: PlanContext, cluster: FleetCluster, since: number): string | undefined {
  const lacks = (own: FleetCluster): boolean => (brokenIn(own) ?? 0) > budgetOf(context.rollout, own).unavailable;
  const worst = placedIn(cluster).find(lacks);
  const { name, size, stable } = worst ?? cluster;
  const available = stable?.available ?? 0;
  const probe = cluster.probe && cluster.probe.at >= since ? cluster.probe : undefined;
  const isShort = worst !== undefined;
  if (probe?.problem?.terminal && (isShort || probe.at >= since + TERMINAL_GRACE)) return probe.problem.text;
  if (probe?.restarts && probe.restarts.count >= MOST_RESTARTS) return probe.restarts.text;
  const nextProbe = probe ? probe.at + Math.max(1000, Math.round((probe.at - since) / 3)) : 0;
  if (probe?.reach !== "denied" && waitUntil(context, nextProbe)) requestProbe(context, name);
  const isOverdue = isShort && waitUntil(context, since + (available === 0 ? NONE_READY : SOME_READY));
  return isOverdue ? `${available} of ${size} pods are ready` : undefined;
}
