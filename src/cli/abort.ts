// Undoes a rollout with the same planner as the workers, keeping its record in memory and in Karmada alone.
import { EventEmitter, once } from "node:events";
import { userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { apply, rereadAll } from "../karmada/apply.js";
import { KarmadaClient } from "../karmada/client.js";
import { ControlPlane } from "../karmada/control-plane.js";
import { takeoverName } from "../karmada/names.js";
import { observe } from "../karmada/observe.js";
import { snapshotsIn } from "../karmada/snapshots.js";
import { markTakeover } from "../karmada/takeover.js";
import { skip } from "../rollout/intents.js";
import { currentRelease, type Rollout } from "../rollout/model.js";
import type { Draft } from "../rollout/pass.js";
import { plan } from "../rollout/plan.js";
import { abortOffline } from "../rollout/recovery.js";
import type { Rules } from "../rollout/rules.js";
import { didYouMean } from "../values.js";

interface AbortOptions {
  app: string;
  kubeconfig?: string;
  context?: string;
  skip?: string;
}

/** If this process dies, the workers take over after so long. */
const LEASE_MS = 15_000;
/** Time for a write that a worker had already sent to land. */
const WORKERS_STOP_MS = 1000;
const LOOK_AGAIN_MS = 1000;
/** Undoing passes no gate. */
const NO_RULES: Rules = { groups: [], approvals: 1, approvalExpiry: 0, onFailure: "pause" };

export async function abort(options: AbortOptions): Promise<void> {
  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, options.context);
  try {
    const all = [...(await snapshotsIn({ client })).values()].filter(({ phase }) => phase !== "closed");
    const found = all.filter(({ app }) => app === options.app);
    if (found.length === 0)
      throw new Error(
        `Karmada has no open rollout of ${options.app}; nothing was changed.${didYouMean(
          options.app,
          all.map(({ app }) => app),
        )}`,
      );
    for (const rollout of found) {
      const plane = new ControlPlane(client, new Set([rollout.workload.namespace]), pino({ level: "silent" }));
      await undo(plane, rollout, options.skip?.split(",") ?? []).finally(() => plane.close());
    }
  } finally {
    client.close();
  }
}

async function undo(plane: ControlPlane, found: Rollout, skipped: string[]): Promise<void> {
  const changes = new EventEmitter();
  await plane.start(() => changes.emit("change"));
  if (!plane.live) throw new Error(`cannot watch Karmada: ${plane.problem}`);
  const { fleet } = observe(plane, found, undefined);
  if (found.outcome?.kind === "finalized" || fleet.template?.fingerprint === currentRelease(found).fingerprint) {
    throw new Error(
      `the release of rollout ${found.id} is the template already, so there is nothing to abort; nothing was changed`,
    );
  }
  const unknown = skipped.find((name) => !fleet.clusters.some((cluster) => cluster.name === name));
  if (unknown) throw new Error(`--skip: ${unknown} does not run ${found.app}; nothing was changed`);

  const by = `${userInfo().username} (command line)`;
  const aborted = (record: Rollout): Rollout => {
    const draft: Draft = { rollout: structuredClone(record), now: Date.now(), events: [] };
    abortOffline(draft, by);
    if (skipped.length > 0) skip(draft, skipped, "skipped on the command line", "skipped", by);
    return draft.rollout;
  };
  await markTakeover(plane, aborted(found), Date.now() + LEASE_MS);
  await sleep(WORKERS_STOP_MS);
  const latest = await snapshotsIn(plane, found.workload.namespace, takeoverName(found));
  let rollout = aborted(latest.get(found.id) ?? found);
  console.log(`Undoing rollout ${rollout.id} of ${rollout.app}.`);

  for (let markedAt = 0, confirmed = false; rollout.phase !== "closed";) {
    const now = Date.now();
    if (now - markedAt > LEASE_MS / 3) await markTakeover(plane, rollout, (markedAt = now) + LEASE_MS);
    const changed = once(changes, "change", { signal: AbortSignal.timeout(LOOK_AGAIN_MS) }).catch(() => {});
    const observation = observe(plane, rollout, undefined);
    const next = plan(rollout, { ...observation.fleet, confirmed }, NO_RULES, now);
    confirmed = next.confirm;
    if (next.confirm) {
      await rereadAll(plane, rollout);
      continue;
    }
    const waiting = next.rollout.waiting?.text;
    if (waiting && waiting !== rollout.waiting?.text) console.log(waiting);
    for (const { kind, text } of next.events) if (kind !== "write") console.log(text);
    rollout = next.rollout;
    const rejection = (
      await Promise.all(next.writes.map((write) => apply(plane, next.rollout, observation, write)))
    ).find(Boolean);
    if (rejection) throw new Error(`Karmada refused a write: ${rejection}`);
    if (rollout.phase !== "closed") await changed;
  }
  await markTakeover(plane, rollout, 0);
  console.log("One empty OverridePolicy stays, from which the workers record this; they then remove it.");
}
