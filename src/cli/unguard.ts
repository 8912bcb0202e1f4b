// The way out without Slack or Redis: removes an app's guard, and all else that the bot has in Karmada for it.
import { pino } from "pino";
import { changeList } from "../commands/offers.js";
import { didYouMean } from "../common/values.js";
import { ControlPlane } from "../karmada/cache/control-plane.js";
import { GUARD_LABEL } from "../karmada/names.js";
import { changesOf, guardIn, guardOf, guardPolicyOf, liveRevision } from "../karmada/observe/guard.js";
import { isOn } from "../karmada/observe/leftovers.js";
import { reread } from "../karmada/observe/reread.js";
import { removeGuard } from "../karmada/write/guard.js";
import { removeLease } from "../karmada/write/lease.js";
import { recordsIn } from "../karmada/write/records.js";
import { KarmadaClient } from "../kube/client.js";
import { pathOf } from "../kube/kinds.js";
import type { List, OverridePolicy } from "../kube/types.js";
import { standingOf } from "../planner/model/guard.js";
import type { Workload } from "../planner/model/rollout.js";
import { type AbortOptions, undo, watch } from "./abort.js";

export async function unguard(options: AbortOptions & { yes?: boolean }): Promise<void> {
  const client = new KarmadaClient(options.kubeconfig ?? process.env.KUBECONFIG, options.context);
  try {
    const lists = await Promise.all(
      (["OverridePolicy", "ClusterOverridePolicy"] as const).map((kind) =>
        client.request<List<OverridePolicy>>({
          path: `${pathOf(kind)}?labelSelector=${encodeURIComponent(GUARD_LABEL)}`,
        }),
      ),
    );
    const guards = lists.flatMap(({ items }) => items).map(guardIn);
    const found = guards.filter(({ app }) => app === options.app);
    const hint = didYouMean(
      options.app,
      guards.map(({ app }) => app),
    );
    if (found.length === 0) throw new Error(`Karmada has no guard of ${options.app}; nothing was changed.${hint}`);
    for (const { workload } of found) {
      const plane = new ControlPlane(client, new Set([workload.namespace]), pino({ level: "silent" }), [workload]);
      await lift(plane, workload, options).finally(() => plane.close());
    }
  } finally {
    client.close();
  }
}

async function lift(plane: ControlPlane, workload: Workload, options: AbortOptions & { yes?: boolean }): Promise<void> {
  const changes = await watch(plane);
  const records = [...(await recordsIn(plane, workload.namespace)).latest.values()].filter((each) =>
    isOn(each, workload),
  );
  const open = records.filter(({ status }) => status.phase !== "closed");
  const [guard, live] = [guardOf(plane, workload), liveRevision(plane, workload)];
  const ships = guard && live && standingOf(guard, live.fingerprint) !== "approved";
  if (ships) {
    console.log(`Every cluster will get this revision at once. It is ${standingOf(guard, live.fingerprint)}:`);
    console.log(changeList(changesOf(plane, workload, guard.approved, live)).join("\n"));
  } else console.log("Karmada has the approved revision, so nothing new will ship.");
  for (const { id } of open) console.log(`Rollout ${id} is open, and will be aborted first.`);
  if ((ships || open.length > 0) && !options.yes) throw new Error("nothing was changed. To go ahead, add --yes");

  for (const rollout of open) await undo(plane, changes, rollout, options.skip?.split(",") ?? []);
  await reread(plane, workload, "template");
  if (liveRevision(plane, workload)?.fingerprint !== live?.fingerprint)
    throw new Error("another revision was written meanwhile, so the guard stays. Run this again");
  const policy = guardPolicyOf(plane, workload);
  if (policy) await removeGuard(plane, workload, policy.metadata);
  await Promise.all(records.map((rollout) => removeLease(plane, rollout)));
  console.log(
    "The guard is removed. A bot that runs with `guard: true` sets it again once the members run that revision.",
  );
}
