// A finalized release is watched for a while longer. The bot moves no pod then: it tells people, who can roll back.
import type { Fleet, FleetCluster } from "./fleet.js";
import { currentRelease, type Rollout } from "./model.js";
import { limitsOf } from "./orders.js";
import { isDue, type Pass, requestInspection, tell } from "./pass.js";
import { type Plan, startPass } from "./plan.js";
import { HOPELESS_GRACE, MOST_RESTARTS } from "./pod-failures.js";
import type { Rules } from "./rules.js";
import { summarize } from "./summary.js";
import { listOf } from "./words.js";

export const WATCH_FOR = 30 * 60_000;
/** Pods that crash look well between restarts. */
const RECOVERY = 60_000;
/** Without a known cause, missing pods may only be starting: for so long where none is ready, and where some are. */
const [NONE_READY, SOME_READY] = [60_000, 300_000];

export function isWatched({ outcome, closedAt, degraded }: Rollout, now: number): boolean {
  return (
    outcome?.kind === "finalized" && closedAt !== undefined && (degraded !== undefined || now < closedAt + WATCH_FOR)
  );
}

/** For the app's latest rollout, while no other is open. */
export function planAftermath(stored: Rollout, fleet: Fleet, rules: Rules, now: number): Plan {
  const pass = startPass(stored, fleet, rules, now);
  const { rollout, events, inspect } = pass;
  if (fleet.template?.fingerprint === currentRelease(rollout).fingerprint) watch(pass);
  else rollout.degraded = rollout.unreadySince = undefined;
  if (rollout.degraded ?? stored.degraded) rollout.summary = summarize(pass);
  return { rollout, events, writes: [], inspect, confirm: false, wakeAt: pass.wakeAt };
}

function watch(pass: Pass): void {
  const { rollout, fleet, now } = pass;
  const { degraded, unreadySince = {} } = rollout;
  const ailing = fleet.clusters.filter(({ ready, base, size }) => ready && base && base.available < size);
  const since = Object.fromEntries(ailing.map(({ name }) => [name, unreadySince[name] ?? now]));
  rollout.unreadySince = ailing.length > 0 ? since : undefined;
  const failing = ailing.flatMap((cluster) => {
    const cause = degraded?.causes[cluster.name] ?? causeIn(pass, cluster, since[cluster.name] ?? now);
    return cause ? [[cluster.name, cause] as const] : [];
  });

  const [first] = failing;
  if (first) {
    rollout.degraded = { causes: Object.fromEntries(failing) };
    const what = rollout.rollbackOf ? "rolled back" : "finalized";
    const names = listOf(failing.map(([name]) => name));
    if (!degraded) tell(pass, "alert", `Pods are failing in ${names} since the release was ${what}: ${first[1]}.`);
  } else if (degraded && isDue(pass, (degraded.recoveringSince ??= now) + RECOVERY)) {
    rollout.degraded = undefined;
    tell(pass, "alert", "The release's pods have been ready again for a minute.");
  }
}

function causeIn(pass: Pass, cluster: FleetCluster, since: number): string | undefined {
  const { name, size, base, inspection } = cluster;
  const available = base?.available ?? 0;
  const look = inspection && inspection.at >= since ? inspection : undefined;
  const isShort = available < size - limitsOf(pass.rollout, cluster).unavailable;
  if (look?.problem?.hopeless && (isShort || look.at >= since + HOPELESS_GRACE)) return look.problem.text;
  if (look?.restarts && look.restarts.count >= MOST_RESTARTS) return look.restarts.text;
  if (!look || (look.reach !== "denied" && isDue(pass, look.at + Math.max(1000, Math.round((look.at - since) / 3)))))
    requestInspection(pass, name, false);
  const isOverdue = isShort && isDue(pass, since + (available === 0 ? NONE_READY : SOME_READY));
  return isOverdue ? `${available} of ${size} pods are ready` : undefined;
}
