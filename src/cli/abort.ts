// Undoes a rollout with the same planner as the workers, keeping its record in memory and in Karmada alone.
import { EventEmitter, once } from "node:events";
import { userInfo } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { type Input, runLoop } from "../jobs/loop.js";
import { ControlPlane } from "../karmada/cache/control-plane.js";
import { probe } from "../karmada/members/probe.js";
import { leaseName } from "../karmada/names.js";
import { observe } from "../karmada/observe/fleet.js";
import { rereadAll } from "../karmada/observe/reread.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { removeLease, renewLease } from "../karmada/write/lease.js";
import { progress, recordsIn } from "../karmada/write/records.js";
import { hasStatus, KarmadaClient } from "../kube/client.js";
import { skip } from "../planner/actions/failures.js";
import { abortOffline } from "../planner/actions/recovery.js";
import { draftOf, type Plan } from "../planner/context.js";
import { explain } from "../planner/model/reasons.js";
import { currentRelease, type Rollout } from "../planner/model/rollout.js";
import type { Rules } from "../planner/model/rules.js";
import { workloadsIn } from "../planner/model/workloads.js";
import { plan } from "../planner/plan.js";
import { ofApp, type OfflineOptions } from "./offline.js";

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

export async function abort(options: OfflineOptions): Promise<void> {
  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, options.context);
  try {
    const { latest, unreadable } = await recordsIn({ client });
    for (const cause of unreadable) console.error(`Passing over ${cause}`);
    const all = [...latest.values()].filter(({ status }) => status.phase !== "closed");
    for (const rollout of ofApp(all, options, "open rollout")) {
      const plane = new ControlPlane(
        client,
        new Set([rollout.workload.namespace]),
        pino({ level: "silent" }),
        workloadsIn(rollout),
      );
      await watch(plane)
        .then((changes) => undo(plane, changes, rollout, options.skip?.split(",") ?? []))
        .finally(() => plane.close());
    }
  } finally {
    client.close();
  }
}

/** Emits "change". */
export async function watch(plane: ControlPlane): Promise<EventEmitter> {
  const changes = new EventEmitter();
  await plane.start(() => changes.emit("change"));
  if (plane.problemFor()) throw new Error(`cannot watch Karmada: ${plane.problemFor()}`);
  return changes;
}

export async function undo(
  plane: ControlPlane,
  changes: EventEmitter,
  found: Rollout,
  skipped: string[],
): Promise<void> {
  const { fleet } = observe(plane, found, undefined);
  const isFinal = (record: Rollout): boolean =>
    record.spec.outcome?.kind === "finalized" ||
    observe(plane, record, undefined).workloads.some(({ rollout, fleet: { template } }) => {
      const { fingerprint, approved } = currentRelease(rollout);
      return template?.fingerprint === fingerprint && fingerprint !== approved.fingerprint;
    });
  const tooLate = `the release of rollout ${found.id} is saved in Karmada already, so there is nothing to abort; nothing was changed`;
  if (isFinal(found)) throw new Error(tooLate);
  const unknown = skipped.find((name) => !fleet.clusters.some((cluster) => cluster.name === name));
  if (unknown) throw new Error(`--skip: ${unknown} does not run ${found.app}; nothing was changed`);

  const by = `${userName()} (command line)`;
  const aborted = (record: Rollout): Rollout => {
    const draft = draftOf(record, Date.now());
    abortOffline(draft, by);
    if (skipped.length > 0) skip(draft, skipped, "skipped on the command line", "skipped", by);
    return draft.rollout;
  };
  await renewLease(plane, aborted(found), Date.now() + LEASE_MS);
  await sleep(WORKERS_STOP_MS);
  const { latest } = await recordsIn(plane, found.workload.namespace, leaseName(found));
  const current = latest.get(found.id) ?? found;
  await rereadAll(plane, current);
  if (isFinal(current)) {
    await removeLease(plane, found);
    throw new Error(tooLate);
  }
  let rollout = aborted(current);
  const printed = new Set<string>();
  const print = async (id: string, text: string): Promise<void> => {
    if (!printed.has(id)) console.log(text);
    printed.add(id);
  };
  console.log(`Undoing rollout ${rollout.id} of ${rollout.app}.`);

  let renewedAt = 0;
  const read = async (): Promise<Input> => {
    const now = Date.now();
    if (renewedAt > 0 && now - renewedAt > LEASE_MS) {
      const newest = (await recordsIn(plane, rollout.workload.namespace)).latest.get(rollout.id);
      if (!newest || progress(newest) > progress(rollout))
        throw new Final("this was held up for so long that the workers have taken the abort over");
    }
    if (now - renewedAt > LEASE_MS / 3) {
      await renewLease(plane, rollout, now + LEASE_MS);
      renewedAt = now;
    }
    if (plane.problemFor()) throw new Error(plane.problemFor());
    return { rollout, rules: NO_RULES };
  };
  const record = async (next: Plan): Promise<boolean> => {
    const { rejection, waiting } = next.rollout.status;
    if (rejection) throw new Final(`Karmada refused a write: ${rejection}`);
    if (waiting && explain(waiting) !== explain(rollout.status.waiting)) console.log(explain(waiting));
    for (const { kind, text } of next.events) if (kind !== "write") console.log(text);
    rollout = next.rollout;
    for (const cluster of workloadsIn(rollout).some((workload) => adapterOf(workload).waitsFor)
      ? next.probes.keys()
      : []) {
      const { problem } = await probe(plane, rollout, cluster, print);
      if (problem) await print(problem.text, `${cluster}: ${problem.text}`);
    }
    return true;
  };
  while (rollout.status.phase !== "closed") {
    const changed = once(changes, "change", { signal: AbortSignal.timeout(LOOK_AGAIN_MS) }).catch(() => {});
    await persist(() => runLoop(plane, { planner: plan, read, record, recordWrite: print }));
    if (!rollout.status.closedAt) await changed;
  }
  await persist(() => renewLease(plane, rollout, 0));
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
