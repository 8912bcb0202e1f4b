import { resolveAmount } from "./amounts.js";
import { abort, hold, undo } from "./intents.js";
import { mandatoryGroupOf } from "./pace.js";
import { decide, namesOf, type Pass, tell, touched, type Touched } from "./pass.js";
import { groupOf } from "./rules.js";
import { isAllNew } from "./stages.js";
import { listOf } from "./words.js";

/** After this long, a fault is less likely the release's, and the old version may no longer be safe to return to. */
const FORGOTTEN_AFTER = 24 * 3_600_000;

export function handleFailure(pass: Pass, member: Touched, reason: string): void {
  const { rollout, rules, fleet, now } = pass;
  const { cluster, state } = member;
  if (state.stage.kind === "stable" || rollout.outcome || rollout.phase === "committing") {
    // There is nothing further back to go to.
    const ways = state.stage.kind === "stable" || rollout.rollbackOf ? "Mend it" : "Roll back, mend it";
    if (!state.alerted)
      tell(pass, "alert", `${cluster.name} is stuck: ${reason}. ${ways}, or skip it to end without it.`);
    state.alerted = true;
    return;
  }
  if (state.failure) return;
  state.failure = { reason, stage: state.stage };
  const failed = `${cluster.name} failed: ${reason}.`;

  rollout.cause = failed;

  if (rollout.rollbackOf) {
    // Undoing a rollback would return to the release that it escapes from, and a pause would keep others on that.
    decide(pass, "alert", `${failed} The rollback goes on in its other clusters. Retry or skip this one.`);
  } else if (now - rollout.activeAt >= FORGOTTEN_AFTER) {
    const active = touched(pass).filter((other) => other.state.stage.kind !== "stable");
    const kept = active.filter((other) => isAllNew(other.state.stage, other.cluster, fleet.clusters));
    if (kept.length === 0) return abort(pass, `${failed} Rolling back.`, { reason: failed });
    undo(pass, namesOf(active.filter((other) => !kept.includes(other))));
    hold(pass, failed);
    decide(
      pass,
      "alert",
      `${failed} The rollout has been idle for a day, so canaries are removed but ${listOf(namesOf(kept))} stay on the new version until someone decides.`,
    );
  } else if (isTolerated(pass, member)) {
    undo(pass, [cluster.name]);
    decide(
      pass,
      "alert",
      `${failed} That is within maxFailures: it goes back to the old version and the rollout goes on.`,
    );
  } else if (rules.onFailure === "pause") {
    // Left as it is, Karmada would evict the whole workload from it.
    if (cluster.evictsAfter !== undefined && state.base?.release) undo(pass, [cluster.name]);
    hold(pass, failed);
    decide(pass, "alert", `${failed} Paused: retry, skip it or abort.`);
  } else {
    abort(pass, `${failed} Rolling back.`, { reason: failed });
  }
}

function isTolerated({ rollout, rules, fleet }: Pass, { cluster }: Touched): boolean {
  const { strategy } = rules;
  if (!strategy || mandatoryGroupOf(rules, cluster)) return false;
  const named = new Set([...Object.keys(rollout.clusters), ...rollout.queue.flatMap((move) => move.clusters)]);
  const peers = fleet.clusters.filter(
    (peer) =>
      named.has(peer.name) &&
      (strategy.type !== "ProgressivePerGroup" || groupOf(rules, peer) === groupOf(rules, cluster)),
  );
  const failures = peers.filter(({ name }) => rollout.clusters[name]?.failure).length;
  return failures <= resolveAmount(strategy.maxFailures, peers.length);
}
