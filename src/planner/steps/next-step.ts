import { isDeepStrictEqual } from "node:util";
import { restOfPath } from "../actions/path.js";
import type { PlanContext } from "../context.js";
import type { FleetCluster } from "../model/fleet.js";
import { batchesOf, inGroupOrder } from "../model/pace.js";
import { isSkipped, targetOf } from "../model/rollout.js";
import type { NextStep } from "../model/status.js";
import { isAllNew, isBehind, isFurther, mergeTargets, PROMOTED, type Target } from "../model/targets.js";
import { namesIn } from "../model/words.js";

export function offerNextStep(context: PlanContext): void {
  const { spec, status } = context.rollout;
  const { turn, next } = context.stored.status;
  status.next = status.phase === "open" && spec.queue.length === 0 && !status.awaitsGit ? nextStep(context) : undefined;
  // The button named other clusters, so it must not count for these.
  if (status.turn === turn && next && !isDeepStrictEqual(next, status.next)) status.turn++;
}

/** The app's next configured step; else the wave's next percentage; else the next clusters by the pace, those with a canary first. */
function nextStep({ rollout, fleet, rules }: PlanContext): NextStep | undefined {
  const [configured] = restOfPath(rollout);
  if (configured)
    return configured.kind === "finalize" ? undefined : { to: configured.to, clusters: configured.clusters };
  const target = ({ name }: FleetCluster): Target => targetOf(rollout, name);

  const clusters = inGroupOrder(rules, fleet.clusters).filter(
    ({ name }) => !isSkipped(rollout, name) && !rollout.status.clusters[name]?.failure,
  );
  for (const to of mergeTargets(rollout.spec.waveTargets, fleet.clusters)) {
    const behind = clusters.filter((cluster) => target(cluster).kind === "wave" && isBehind(target(cluster), to));
    if (behind.some((each) => isFurther(to, target(each), each, fleet.clusters)))
      return { to, clusters: namesIn(behind) };
  }

  const done = clusters.filter((cluster) => isAllNew(target(cluster), cluster, fleet.clusters));
  const rest = clusters.filter((cluster) => !done.includes(cluster));
  const started = rest.filter((cluster) => target(cluster).kind !== "stable");
  const candidates = new Set(started.length > 0 ? started : rest);
  const ordered = [...done, ...candidates, ...rest.filter((cluster) => !candidates.has(cluster))];
  for (const batch of batchesOf(rules, "promote", ordered)) {
    const next = batch.clusters.filter((cluster) => candidates.has(cluster)).slice(0, batch.concurrency);
    if (next.length > 0) return { to: PROMOTED, clusters: namesIn(next) };
  }
  return undefined;
}
