// Refuses what the app's kind of workload cannot do.
import type { App } from "../config/schema.js";
import { targetClustersOf } from "../karmada/observe/placement.js";
import { adapterOf } from "../karmada/workloads/index.js";
import type { StepRequest } from "../planner/actions/targets.js";
import { isZero } from "../planner/model/amounts.js";
import { changesWorkload } from "../planner/model/release.js";
import { clustersIn, currentRelease, type Rollout } from "../planner/model/rollout.js";
import { isBehind, newPods, targetFor } from "../planner/model/targets.js";
import { count, listOf, namesIn } from "../planner/model/words.js";
import { viewOf, workloadIn } from "../planner/model/workloads.js";
import { cannot } from "../release/preflight/kind.js";
import { workloadApps } from "../release/preflight/placed.js";
import type { AppContext } from "./context.js";
import type { Command } from "./parse/command.js";
import { plannedTarget, type RolloutState } from "./path.js";

export function requireKindCan(app: App, command: Command): void {
  const apps = workloadApps(app);
  // The others wait for promotion.
  const best =
    apps.find((own) => adapterOf(own.workload).hasCanaryWorkload) ??
    apps.find((own) => adapterOf(own.workload).partition);
  requireVerb(best ?? app, command);
  for (const own of apps) if (apps.length === 1 || !adapterOf(own.workload).podless) requireLimits(own, command);
}

function requireVerb(app: App, { verb, clusters }: Command): void {
  const adapter = adapterOf(app.workload);
  if ((verb === "canary" || verb === "wave") && app.workload.custom)
    throw cannot(app, "is a custom resource, which the bot can neither copy nor split", "Use `rolling`.");
  if ((verb === "canary" || verb === "wave") && adapter.podless)
    throw cannot(app, "starts its pods by a schedule", "Use `rolling`.");
  if ((verb === "canary" || verb === "wave") && !adapter.hasCanaryWorkload && !adapter.partition)
    throw cannot(app, "has no partition, and a canary workload would run a second pod on each node", "Use `rolling`.");
  if (verb === "canary" && !adapter.hasCanaryWorkload && clusters.some((term) => /^any(:|$)/i.test(term)))
    throw cannot(
      app,
      "gets no canary workload, so Karmada's scheduler has nothing to place for `any`",
      "Name the clusters.",
    );
}

function requireLimits(app: App, { options }: Command): void {
  const adapter = adapterOf(app.workload);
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
      note:
        app.workloads.length > 1
          ? "Not every workload can take those limits, so all keep their own."
          : `The ${adapterOf(app.workload).title} cannot take those limits, so it keeps its own.`,
    };
  }
  const overridesByCluster = app.workloads
    .flatMap((workload) => targetClustersOf(planes.of(app), workload))
    .map(({ userOverrides }) => userOverrides);
  const leavesNoRoom = overridesByCluster.some(
    (own) => isZero(surge ?? own.surge) && isZero(unavailable ?? own.unavailable),
  );
  return { usable: command, note: leavesNoRoom ? "With no surge, one pod at a time is unavailable." : undefined };
}

/** A partition only holds old pods back. It starts no extra pod, and raising it takes no new pod away. */
export function requirePartitionCan(
  app: App,
  { rollout, fleet }: Pick<RolloutState, "rollout" | "fleet">,
  [step]: StepRequest[],
): void {
  if (!step || step.to.kind === "promoted") return;
  for (const own of rollout.workloads ? workloadApps(app) : []) {
    const clusters = fleet.flatMap(({ workloads }) => workloads?.[own.workload.name] ?? []);
    const splitting = clusters.filter((cluster) => targetFor(step.to, cluster) === step.to);
    requirePartitionCan(own, { rollout: viewOf(rollout, own.workload), fleet: splitting }, [step]);
  }
  for (const cluster of fleet.filter(({ name, partitioned }) => partitioned && step.clusters.includes(name))) {
    const { name, size } = cluster;
    const from = plannedTarget(rollout, name);
    if (!isBehind(from, step.to)) continue;
    const [running, wanted] = [newPods(from, cluster, fleet), newPods(step.to, cluster, fleet)];
    if (cluster.evictsAfter !== undefined && wanted < size)
      throw cannot(
        app,
        "counts as unhealthy to Karmada while a partition splits it, and `failover.application` in its PropagationPolicy would then evict it",
        "Use `rolling`, or take that out of the policy.",
      );
    if (step.to.kind === "canary" && wanted >= size)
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
    if (from.kind === "stable" && rollout.status.clusters[name]?.stable?.rollingFrom)
      throw cannot(app, `is still going back in ${name}, and a partition would keep new pods there`, "Wait for that.");
  }
}

/** A canary or a wave must reach no more pods than it says. */
export function requireExactSplit(
  { app, planes }: AppContext,
  fleet: RolloutState["fleet"],
  [step]: StepRequest[],
): void {
  if (!step || step.to.kind === "promoted") return;
  for (const own of workloadApps(app)) {
    const adapter = adapterOf(own.workload);
    if (!adapter.refuseSplit) continue;
    const splitting = fleet
      .flatMap((cluster) => workloadIn(cluster, own.workload.name) ?? [])
      .filter((cluster) => step.clusters.includes(cluster.name) && targetFor(step.to, cluster) === step.to);
    for (const { cluster, userOverrides } of targetClustersOf(planes.of(app), own.workload)) {
      const reason = adapter.refuseSplit(userOverrides.object.spec);
      if (reason && splitting.some(({ name }) => name === cluster.metadata.name))
        throw cannot(own, reason, "Use `rolling`, or give it `unorderedUpdate`.");
    }
  }
}

/** Below a partition, a pod that dies comes back as whatever revision the controller takes for the current one. */
export function requireReplaceable(app: App, rollout: Rollout): void {
  if (rollout.workloads) {
    for (const own of workloadApps(app))
      if (changesWorkload(currentRelease(rollout), own.workload))
        requireReplaceable(own, viewOf(rollout, own.workload));
    return;
  }
  const split = namesIn(
    clustersIn(rollout).filter(
      ({ spec: { target }, status: { stable } }) =>
        target.kind === "canary" || (stable ? stable.partition : target.kind === "wave"),
    ),
  );
  if (adapterOf(app.workload).partition && split.length > 0)
    throw cannot(
      app,
      `is split by a partition in ${listOf(split)}, where another release would make three versions`,
      `Abort or promote ${listOf(split)} first.`,
    );
}
