// Notices what others do to the workload, its placement and the bot's objects, and never writes over it.
import { witnesses } from "./gates.js";
import { abort, hold, setStage } from "./intents.js";
import { type BotObject, type ClusterState, currentRelease } from "./model.js";
import { leaveRelease } from "./orders.js";
import { decide, isConfirmed, namesOf, type Pass, tell, touched } from "./pass.js";
import { isAllNew, isBehind, PROMOTED, stageOf } from "./stages.js";
import { listOf } from "./words.js";
import { OBJECT_NAMES } from "./writes.js";

/** False when the pass should stop until a direct read has confirmed what it saw. */
export function followOthers(pass: Pass): boolean {
  followTemplate(pass);
  followObjects(pass);
  followRejection(pass);
  if (pass.confirm) return false;
  followPlacement(pass);
  return true;
}

function followTemplate(pass: Pass): void {
  const { rollout, fleet } = pass;
  const release = currentRelease(rollout);
  const fingerprint = fleet.template?.fingerprint;
  if (rollout.outcome) {
    if (rollout.phase === "settling") followLateChange(pass);
    return;
  }
  if (fingerprint === release.base.fingerprint) {
    if (rollout.paused?.drift)
      rollout.paused = {
        reason: "The workload in Karmada is as it was again. Resume to go on.",
        by: rollout.paused.by,
      };
    return;
  }
  if (rollout.paused?.drift && fleet.template && fingerprint !== release.fingerprint) {
    rollout.paused.drift = fleet.template.changes;
    return;
  }
  const expected = fingerprint === release.fingerprint && rollout.phase === "committing";
  if (!expected && !isConfirmed(pass)) return;

  if (!fleet.template)
    abort(pass, "The workload was deleted. Removing what the rollout added.", { reason: "The workload was deleted." });
  else if (fingerprint === release.fingerprint) complete(pass, fleet.template.generation);
  else {
    const hidden = namesOf(touched(pass).filter(({ state }) => (state.base?.release ?? 0) > 0));
    const hiding = hidden.length > 0 ? ` The bot's override hides that in ${listOf(hidden, 20)}.` : "";
    stop(
      pass,
      `Someone else changed the pod template.${hiding} Abort to let their change through, or start again to replace the release.`,
    );
    if (rollout.paused) rollout.paused.drift = fleet.template.changes;
  }
}

/** The template has the last word on how a rollout ends. */
function followLateChange(pass: Pass): void {
  const {
    rollout,
    fleet: { template },
  } = pass;
  const carriesRelease = template?.fingerprint === currentRelease(rollout).fingerprint;
  if (!template || carriesRelease === (rollout.outcome?.kind === "finalized") || !isConfirmed(pass)) return;
  if (carriesRelease) {
    decide(
      pass,
      "alert",
      "The workload in Karmada has the release, so the abort cannot take it back. Once this has ended, `rollback` can.",
    );
    settleOnRelease(pass, template.generation);
  } else {
    // The override would hide the change, a revert above all, for as long as the release took to become healthy.
    const reason = "Someone else changed the pod template again before the rollout had ended.";
    abort(pass, `${reason} Letting their change through.`, { reason });
  }
}

function followRejection(pass: Pass): void {
  const { rollout, fleet } = pass;
  if (!fleet.rejection) return;
  const reason = `Karmada refused a write: ${fleet.rejection}`;
  if (!rollout.outcome && !rollout.paused) stop(pass, reason);
  else if (rollout.rejection !== fleet.rejection) tell(pass, "alert", `${reason} The bot keeps trying.`);
  rollout.rejection = fleet.rejection;
}

function stop(pass: Pass, reason: string): void {
  const { rollout } = pass;
  // The template was not written, so an abort is the way back that was asked for.
  const asked = rollout.phase === "committing" ? rollout.rollbackAsked : undefined;
  if (asked) return abort(pass, "had asked to go back, so the release is undone.", asked);
  Object.assign(rollout, { phase: "open", paused: { reason, by: rollout.paused?.by } });
  decide(pass, "alert", `Paused. ${reason}`);
}

function complete(pass: Pass, generation: number): void {
  const { rollout, fleet } = pass;
  if (rollout.phase !== "committing" && !rollout.awaitsGit) {
    const behind = fleet.clusters.filter(
      (cluster) => !isAllNew(stageOf(rollout, cluster.name), cluster, fleet.clusters),
    );
    const names = behind.map(({ name }) => name);
    // A freeze is waited for first, and hides the approval behind it.
    const awaitsApproval = rollout.waiting?.kind === "approval" || rollout.requested === String(rollout.queue[0]?.id);
    const gates = [
      names.length > 0 && `the health checks of ${listOf(names, 20)}`,
      awaitsApproval && "a pending approval",
      pass.rules.freezes.length > 0 && "a freeze",
      "finalize",
    ].filter((gate) => typeof gate === "string");
    decide(
      pass,
      "alert",
      `Someone else wrote the release to the workload in Karmada, so the rollout completes. Passed over: ${gates.join("; ")}.`,
    );
  } else {
    decide(pass, "decision", "The workload in Karmada has the release. Removing the bot's temporary objects.");
  }
  settleOnRelease(pass, generation);
}

function settleOnRelease(pass: Pass, generation: number): void {
  const { rollout, fleet } = pass;
  Object.assign(rollout, { queue: [], phase: "settling", paused: undefined, awaitsGit: undefined, generation });
  rollout.outcome = { kind: "finalized", by: rollout.finalizedBy };
  for (const { name } of fleet.clusters) {
    if (stageOf(rollout, name).kind !== "promoted") setStage(pass, name, PROMOTED);
    if (rollout.clusters[name]) rollout.clusters[name].failure = undefined;
  }
}

function followObjects(pass: Pass): void {
  const { rollout, fleet } = pass;
  const missing = rollout.existing.filter((object) => fleet.objects[object] === undefined);
  if (missing.length === 0 || !isConfirmed(pass)) return;
  rollout.existing = rollout.existing.filter((object) => !missing.includes(object));
  const lost = (objects: BotObject[]): boolean => missing.some((object) => objects.includes(object));
  for (const [name, state] of Object.entries(rollout.clusters)) {
    // Without its policy the base is on its way back to the template. A token proves that it got there.
    if (state.base && lost(["baseOverride"])) {
      const size = fleet.clusters.find((cluster) => cluster.name === name)?.size ?? 0;
      const rollingFrom = state.base.release > 0 ? state.base.release : state.base.rollingFrom;
      leaveRelease(state.base);
      Object.assign(state.base, {
        release: 0,
        pinned: false,
        replicas: size,
        limits: undefined,
        partition: undefined,
        rollingFrom,
        token: ++rollout.lastToken,
      });
      state.base.ceiling = Math.max(state.base.ceiling, size);
    }
    if (state.copy && lost(["copy", "copyOverride"]))
      Object.assign(state.copy, { leaving: true, replicas: 0, floor: 0 });
  }
  if (!rollout.outcome && !rollout.paused?.drift) {
    stop(
      pass,
      `Someone removed ${missing.map((object) => OBJECT_NAMES[object]).join(" and ")}. Resume to put the release back, or abort.`,
    );
  }
}

/** A cluster that the app leaves drops out, so that it starts from the stable version if it comes back. */
function followPlacement(pass: Pass): void {
  const { rollout, fleet } = pass;
  const placed = new Set(fleet.clusters.map(({ name }) => name));
  const departed: [string, ClusterState][] = [];
  const copyIsPlaced = (name: string): boolean =>
    fleet.copyBinding?.clusters.includes(name) === true ||
    (fleet.objects.copy !== undefined && fleet.objects.placement !== rollout.revisions.placement);
  for (const [name, state] of Object.entries(rollout.clusters)) {
    if (!placed.has(name)) {
      if (state.stage.kind !== "stable") departed.push([name, state]);
      if (state.base) rollout.leftAt = pass.now;
      delete rollout.clusters[name];
      continue;
    }
    const unheard = state.skipped !== undefined && rollout.outcome !== undefined;
    if (state.copy?.leaving && (unheard || (!fleet.copies[name] && !copyIsPlaced(name)))) state.copy = undefined;
  }
  for (const [name, state] of departed) followDeparture(pass, name, state);
}

/** A cluster that takes its verdict on the release away with it must not open the way for the next. */
function followDeparture(pass: Pass, name: string, { base, healthyAt, skipped }: ClusterState): void {
  const { rollout, fleet, rules } = pass;
  tell(pass, "decision", `${name} no longer runs the app and leaves the rollout.`);
  if (rollout.phase !== "open" || rollout.rollbackOf || skipped !== undefined) return;
  if (base?.release && fleet.evictions?.some((eviction) => eviction.name === name && eviction.unhealthy)) {
    const reason = `${name} failed: Karmada's application failover evicted the workload while it had the release.`;
    rollout.cause = reason;
    if (rules.onFailure === "rollback") return abort(pass, `${reason} Rolling back.`, { reason });
    hold(pass, reason);
    return decide(pass, "alert", `${reason} Paused: resume or abort.`);
  }
  const isUnproven = healthyAt === undefined || witnesses(pass).length === 0;
  const wouldSpread = rollout.queue.some(({ clusters, to }) =>
    fleet.clusters.some((other) => clusters.includes(other.name) && isBehind(stageOf(rollout, other.name), to)),
  );
  if (isUnproven && wouldSpread && !rollout.paused)
    stop(pass, `${name} left the app before it had proven the release. Resume to go on without it, or abort.`);
}
