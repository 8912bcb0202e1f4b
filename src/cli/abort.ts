// Undoes a rollout with the same planner as the workers, keeping its record in memory and in Karmada alone.
import { EventEmitter, once } from "node:events";
import { userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { apply, rereadAll } from "../karmada/apply.js";
import { sweepJobs } from "../karmada/check-jobs.js";
import { hasStatus, KarmadaClient } from "../karmada/client.js";
import { ControlPlane } from "../karmada/control-plane.js";
import { inspect } from "../karmada/inspect.js";
import { takeoverName } from "../karmada/names.js";
import { observe } from "../karmada/observe.js";
import { progress, snapshotsIn } from "../karmada/snapshots.js";
import { markTakeover, removeTakeover } from "../karmada/takeover.js";
import { adapterOf } from "../karmada/workloads/index.js";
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
const MOST_FAILURES = 60;
/** Undoing passes no gate. */
const NO_RULES: Rules = { groups: [], approvals: 1, approvalExpiry: 0, onFailure: "pause", freezes: [] };

/** Trying again would not help. */
class Final extends Error {}

export async function abort(options: AbortOptions): Promise<void> {
  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, options.context);
  try {
    const { latest, unreadable } = await snapshotsIn({ client });
    for (const cause of unreadable) console.error(`Passing over ${cause}`);
    const all = [...latest.values()].filter(({ phase }) => phase !== "closed");
    const found = all.filter(({ app }) => app === options.app);
    if (found.length === 0)
      throw new Error(
        `Karmada has no open rollout of ${options.app}; nothing was changed.${didYouMean(
          options.app,
          all.map(({ app }) => app),
        )}`,
      );
    for (const rollout of found) {
      const plane = new ControlPlane(client, new Set([rollout.workload.namespace]), pino({ level: "silent" }), [
        rollout.workload,
      ]);
      await undo(plane, rollout, options.skip?.split(",") ?? []).finally(() => plane.close());
    }
  } finally {
    client.close();
  }
}

async function undo(plane: ControlPlane, found: Rollout, skipped: string[]): Promise<void> {
  const changes = new EventEmitter();
  await plane.start(() => changes.emit("change"));
  if (plane.problemFor()) throw new Error(`cannot watch Karmada: ${plane.problemFor()}`);
  const { fleet } = observe(plane, found, undefined);
  const isFinal = (record: Rollout): boolean =>
    record.outcome?.kind === "finalized" ||
    observe(plane, record, undefined).fleet.template?.fingerprint === currentRelease(record).fingerprint;
  const tooLate = `the release of rollout ${found.id} is saved in Karmada already, so there is nothing to abort; nothing was changed`;
  if (isFinal(found)) throw new Error(tooLate);
  const unknown = skipped.find((name) => !fleet.clusters.some((cluster) => cluster.name === name));
  if (unknown) throw new Error(`--skip: ${unknown} does not run ${found.app}; nothing was changed`);

  const by = `${userName()} (command line)`;
  const aborted = (record: Rollout): Rollout => {
    const draft: Draft = { rollout: structuredClone(record), now: Date.now(), events: [] };
    abortOffline(draft, by);
    if (skipped.length > 0) skip(draft, skipped, "skipped on the command line", "skipped", by);
    return draft.rollout;
  };
  await markTakeover(plane, aborted(found), Date.now() + LEASE_MS);
  await sleep(WORKERS_STOP_MS);
  const { latest } = await snapshotsIn(plane, found.workload.namespace, takeoverName(found));
  const current = latest.get(found.id) ?? found;
  await rereadAll(plane, current);
  if (isFinal(current)) {
    await removeTakeover(plane, found);
    throw new Error(tooLate);
  }
  let rollout = aborted(current);
  const printed = new Set<string>();
  const print = async (id: string, text: string): Promise<void> => {
    if (!printed.has(id)) console.log(text);
    printed.add(id);
  };
  console.log(`Undoing rollout ${rollout.id} of ${rollout.app}.`);

  let markedAt = 0;
  let confirmed = false;
  /** True if it should go on at once. */
  const step = async (): Promise<boolean> => {
    const now = Date.now();
    if (markedAt > 0 && now - markedAt > LEASE_MS) {
      const newest = (await snapshotsIn(plane, rollout.workload.namespace)).latest.get(rollout.id);
      if (!newest || progress(newest) > progress(rollout))
        throw new Final("this was held up for so long that the workers have taken the abort over");
    }
    if (now - markedAt > LEASE_MS / 3) {
      await markTakeover(plane, rollout, now + LEASE_MS);
      markedAt = now;
    }
    if (plane.problemFor()) throw new Error(plane.problemFor());
    const observation = observe(plane, rollout, undefined);
    const next = plan(rollout, { ...observation.fleet, confirmed }, NO_RULES, now);
    confirmed = false;
    if (next.confirm) {
      await rereadAll(plane, rollout);
      return (confirmed = true);
    }
    const waiting = next.rollout.waiting?.text;
    if (waiting && waiting !== rollout.waiting?.text) console.log(waiting);
    for (const { kind, text } of next.events) if (kind !== "write") console.log(text);
    rollout = next.rollout;
    const answers = await Promise.all(next.writes.map((write) => apply(plane, next.rollout, observation, write)));
    const rejection = answers.find(Boolean);
    if (rejection) throw new Final(`Karmada refused a write: ${rejection}`);
    await sweepJobs(plane, rollout, print);
    for (const cluster of adapterOf(rollout.workload).waitsFor ? next.inspect.keys() : []) {
      const { problem } = await inspect(plane, rollout, cluster, print);
      if (problem) await print(problem.text, `${cluster}: ${problem.text}`);
    }
    return rollout.phase === "closed";
  };
  while (rollout.phase !== "closed") {
    const changed = once(changes, "change", { signal: AbortSignal.timeout(LOOK_AGAIN_MS) }).catch(() => {});
    if (!(await persist(step))) await changed;
  }
  await persist(() => markTakeover(plane, rollout, 0));
  console.log("One empty OverridePolicy stays, from which the workers record this; they then remove it.");
}

/** This runs in an outage, so it does not leave a rollout half undone for a passing error. */
async function persist<T>(attempt: () => Promise<T>): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Final || hasStatus(error, 400, 401, 403, 422) || failures === MOST_FAILURES) throw error;
      console.error(`Trying again after: ${(error as Error).message}`);
      await sleep(LOOK_AGAIN_MS);
    }
  }
}

/** A container's user often has no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}
