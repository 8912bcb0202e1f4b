// Refuses what the app's kind of workload cannot do.
import type { App } from "../config/schema.js";
import { hasStatus } from "../karmada/client.js";
import type { ControlPlane } from "../karmada/control-plane.js";
import { versionConflict } from "../karmada/kruise.js";
import { MEMBER_TIMEOUT_MS } from "../karmada/member-pods.js";
import { type Kind, pathOf, proxied } from "../karmada/names.js";
import { type Site, sitesOf } from "../karmada/placement.js";
import { differencesOf, fieldName } from "../karmada/template.js";
import { adapterOf } from "../karmada/workloads/index.js";
import { isZero } from "../rollout/amounts.js";
import type { MoveRequest } from "../rollout/intents.js";
import type { Release, Rollout } from "../rollout/model.js";
import { isBehind, newPods } from "../rollout/stages.js";
import { count, listOf } from "../rollout/words.js";
import type { AppContext } from "./context.js";
import { plannedStage, type Situation } from "./moves.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";

/** Of the workload and of the checks that are Jobs. */
export function kindsOf({ workload, checks }: App): Kind[] {
  return [adapterOf(workload).kind, ...checks.flatMap(({ manifest }) => manifest?.kind ?? [])];
}

function cannot({ name, workload }: App, reason: string, advice: string): Refusal {
  return new Refusal("state", `The ${adapterOf(workload).title} of ${name} ${reason}. ${advice}`);
}

export function requireKindCan(app: App, { verb, clusters, options }: Command): void {
  const adapter = adapterOf(app.workload);
  if ((verb === "canary" || verb === "wave") && !adapter.copied && !adapter.partition)
    throw cannot(app, "has no partition, and a canary workload would run a second pod on each node", "Use `rolling`.");
  if (verb === "canary" && !adapter.copied && clusters.some((term) => /^any(:|$)/i.test(term)))
    throw cannot(
      app,
      "gets no canary workload, so Karmada's scheduler has nothing to place for `any`",
      "Name the clusters.",
    );
  if ((options.surge ?? options.unavailable) === undefined) return;
  if (!adapter.limitFields)
    throw cannot(
      app,
      "replaces its pods at the pace of its own update strategy",
      "Leave out `--surge` and `--unavailable`.",
    );
  const reason = adapter.refuseLimits?.(options);
  if (reason) throw cannot(app, reason, "Change or leave out `--surge` and `--unavailable`.");
}

/** No option holds a way back up. Limits that the workload cannot have are left out, and `note` says so. */
export function withUsableLimits({ app, planes }: AppContext, command: Command): { usable: Command; note?: string } {
  const { surge, unavailable, ...options } = command.options;
  if ((surge ?? unavailable) === undefined) return { usable: command };
  try {
    requireKindCan(app, command);
  } catch {
    return {
      usable: { ...command, options },
      note: `The ${adapterOf(app.workload).title} cannot take those limits, so it keeps its own.`,
    };
  }
  const overlays = sitesOf(planes.of(app), app.workload).map(({ overlay }) => overlay);
  const leavesNoRoom = overlays.some((own) => isZero(surge ?? own.surge) && isZero(unavailable ?? own.unavailable));
  return { usable: command, note: leavesNoRoom ? "With no surge, one pod at a time is unavailable." : undefined };
}

/** A partition only holds old pods back. It starts no extra pod, and raising it takes no new pod away. */
export function requirePartitionCan(app: App, { rollout, fleet }: Situation, [move]: MoveRequest[]): void {
  if (!move || move.to.kind === "promoted") return;
  for (const cluster of fleet.filter(({ name, partitioned }) => partitioned && move.clusters.includes(name))) {
    const { name, size } = cluster;
    const from = plannedStage(rollout, name);
    if (!isBehind(from, move.to)) continue;
    const [running, wanted] = [newPods(from, cluster, fleet), newPods(move.to, cluster, fleet)];
    if (cluster.evictsAfter !== undefined && wanted < size)
      throw cannot(
        app,
        "counts as unhealthy to Karmada while a partition splits it, and `failover.application` in its PropagationPolicy would then evict it",
        "Use `rolling`, or take that out of the policy.",
      );
    if (move.to.kind === "canary" && wanted >= size)
      throw cannot(
        app,
        `runs its canary in place of old pods, which would leave none in ${name}`,
        "Ask for fewer `--replicas`, or use `rolling`.",
      );
    if (wanted < running)
      throw cannot(
        app,
        `has ${count(running, "new pod")} in ${name}, and a partition takes none back`,
        `Abort ${name} first.`,
      );
    if (from.kind === "stable" && rollout.clusters[name]?.base?.rollingFrom)
      throw cannot(app, `is still going back in ${name}, and a partition would keep new pods there`, "Wait for that.");
  }
}

/** Below a partition, a pod that dies comes back as whatever revision the controller takes for the current one. */
export function requireReplaceable(app: App, { clusters }: Rollout): void {
  const split = Object.entries(clusters)
    .filter(([, { stage, base }]) => stage.kind === "canary" || (base ? base.partition : stage.kind === "shifted"))
    .map(([name]) => name);
  if (adapterOf(app.workload).partition && split.length > 0)
    throw cannot(
      app,
      `is split by a partition in ${listOf(split)}, where another release would make three versions`,
      `Abort or promote ${listOf(split)} first.`,
    );
}

export async function vetKind(plane: ControlPlane, app: App, sites: Site[], release: Release): Promise<void> {
  const adapter = adapterOf(app.workload);
  const conflict = await versionConflict(plane.client, kindsOf(app));
  if (conflict) throw new Refusal("state", conflict);
  const specs = new Set(sites.map(({ overlay }) => overlay.object.spec));
  for (const { path } of differencesOf(release.base.template, release.template)) {
    const reason = [...specs].map((spec) => adapter.refuseChange?.(path, spec)).find(Boolean);
    if (reason) throw cannot(app, reason, `The release changes ${fieldName(path, true)}; apply that outside the bot.`);
  }
  const unseen = sites
    .filter(({ cluster }) => adapter.unreflected && cluster.ready)
    .map(async ({ cluster }) => {
      const { name } = cluster.metadata;
      const path = proxied(name, `${pathOf(adapter.kind)}?limit=1`);
      const error = await plane.client.request({ path, timeoutMs: MEMBER_TIMEOUT_MS }).then(
        () => undefined,
        (cause: unknown) => cause,
      );
      // A member that is merely away can be skipped later.
      return hasStatus(error, 401, 403, 404, 500) || (error && cluster.spec?.syncMode === "Pull") ? [name] : [];
    });
  const closed = (await Promise.all(unseen)).flat();
  if (closed.length > 0)
    throw cannot(
      app,
      `can be followed only through Karmada's cluster proxy, which does not show it to the bot in ${listOf(closed)}`,
      "Give the bot the proxy and member rights.",
    );
}
