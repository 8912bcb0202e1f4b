// The way out without Slack or Redis: removes an app's guard, and all else that the bot has in Karmada for it.
import { type EventEmitter, once } from "node:events";
import { pino } from "pino";
import { changeList } from "../commands/offers.js";
import { ControlPlane } from "../karmada/cache/control-plane.js";
import { GUARD_LABEL } from "../karmada/names.js";
import { appGuardOf, changesIn, liveFingerprint } from "../karmada/observe/app.js";
import { copiesIn } from "../karmada/observe/config-maps.js";
import { idOf, keptBy, runsOnlyApproved } from "../karmada/observe/dependencies.js";
import { guardIn, guardPolicyOf, guardProblem } from "../karmada/observe/guard.js";
import { isOn } from "../karmada/observe/leftovers.js";
import { rereadRevisions } from "../karmada/observe/reread.js";
import { choresFor, removeHold } from "../karmada/write/dependencies.js";
import { removeGuard } from "../karmada/write/guard.js";
import { removeLease } from "../karmada/write/lease.js";
import { recordsIn } from "../karmada/write/records.js";
import { KarmadaClient } from "../kube/client.js";
import { isCopy } from "../kube/config-map.js";
import { pathOf } from "../kube/kinds.js";
import type { List, OverridePolicy } from "../kube/types.js";
import { revisionsIn } from "../planner/model/revision.js";
import type { Rollout, Workload } from "../planner/model/rollout.js";
import { listOf } from "../planner/model/words.js";
import { workloadsIn } from "../planner/model/workloads.js";
import { undo, watch } from "./abort.js";
import { ofApp, type OfflineOptions } from "./offline.js";

const OLD_PODS_MS = 600_000;

export async function unguard(options: OfflineOptions & { yes?: boolean }): Promise<void> {
  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, options.context);
  try {
    const lists = await Promise.all(
      (["OverridePolicy", "ClusterOverridePolicy"] as const).map((kind) =>
        client.request<List<OverridePolicy>>({
          path: `${pathOf(kind)}?labelSelector=${encodeURIComponent(GUARD_LABEL)}`,
        }),
      ),
    );
    const policies = lists.flatMap(({ items }) => items);
    for (const problem of policies.map(guardProblem).filter(Boolean)) console.error(`Passing over ${problem}`);
    const guards = policies.filter((policy) => !guardProblem(policy)).map(guardIn);
    const found = ofApp(guards, options, "guard");
    const { namespace } = found[0].workload;
    const guarded = found.map(({ workload }) => workload);
    const isOfApp = (rollout: Rollout): boolean =>
      workloadsIn(rollout).some((each) => guarded.some((other) => isOn({ workload: each }, other)));
    const records = [...(await recordsIn({ client }, namespace)).latest.values()].filter(isOfApp);
    const plane = new ControlPlane(client, new Set([namespace]), pino({ level: "silent" }), [
      ...guarded,
      ...records.flatMap(workloadsIn),
    ]);
    await lift(plane, guarded, records, options).finally(() => plane.close());
  } finally {
    client.close();
  }
}

async function lift(
  plane: ControlPlane,
  workloads: Workload[],
  records: Rollout[],
  options: OfflineOptions & { yes?: boolean },
): Promise<void> {
  const changes = await watch(plane);
  await rereadRevisions(plane, workloads);
  const app = { workload: workloads[0]!, workloads };
  const open = records.filter(({ status }) => status.phase !== "closed");
  const [guard, live] = [appGuardOf(plane, app), liveFingerprint(plane, app)];
  const ships = guard && guard.standing !== "approved";
  const restarts = guard && revisionsIn(guard.record.approved).some((revision) => copiesIn(revision).length > 0);
  if (ships) {
    console.log(`Every cluster will get this revision at once. It is ${guard.standing}:`);
    console.log(changeList(changesIn(plane, app, guard.record.approved, guard.live)).join("\n"));
  } else console.log("Karmada has the approved revision, so nothing new will ship.");
  if (restarts)
    console.log(
      "Pods that read a copy of a ConfigMap will be replaced, in every cluster at once, by ones that read the ConfigMap itself.",
    );
  for (const { id } of open) console.log(`Rollout ${id} is open, and will be aborted first.`);
  if ((ships || restarts || open.length > 0) && !options.yes)
    throw new Error("nothing was changed. To go ahead, add --yes");

  for (const rollout of open) await undo(plane, changes, rollout, options.skip?.split(",") ?? []);
  await rereadRevisions(plane, workloads);
  if (liveFingerprint(plane, app) !== live)
    throw new Error("another revision was written meanwhile, so the guard stays. Run this again");
  for (const workload of workloads) {
    // First, or the new pods would start with the content that was held.
    for (const kept of keptBy(plane, workload)) if (!isCopy(kept)) await removeHold(plane, workload, kept);
    const policy = guardPolicyOf(plane, workload);
    if (policy) await removeGuard(plane, workload, policy.metadata);
  }
  await Promise.all(records.map((rollout) => removeLease(plane, rollout)));
  console.log(
    "The guard is removed. A bot that runs with `guard: true` sets it again once the members run that revision.",
  );
  await releaseDependencies(plane, changes, workloads);
}

/** What old pods read stays until those are gone, or else until a running bot finds them gone. */
async function releaseDependencies(plane: ControlPlane, changes: EventEmitter, workloads: Workload[]): Promise<void> {
  const deadline = Date.now() + OLD_PODS_MS;
  for (let isOver = false; !isOver && Date.now() < deadline;) {
    const changed = once(changes, "change", { signal: AbortSignal.timeout(1000) }).catch(() => {});
    if (workloads.some((workload) => guardPolicyOf(plane, workload))) return;
    isOver = workloads.every((workload) => keptBy(plane, workload).length === 0 || runsOnlyApproved(plane, workload));
    const results = await Promise.all(
      choresFor(plane, workloads).map((chore) => chore.run(async (text) => console.log(text))),
    );
    isOver &&= !results.includes("later");
    if (!isOver) await changed;
  }
  const kept = new Set(workloads.flatMap((workload) => keptBy(plane, workload)).map(idOf));
  if (kept.size > 0)
    console.log(
      `Pods may still read ${listOf([...kept], 20)}, so these are kept. docs/applications.md says how to remove them.`,
    );
}
