// Turns a strategy and its clusters into steps.
import { Refusal } from "../common/refusal.js";
import type { App } from "../config/schema.js";
import type { StepRequest } from "../planner/actions/targets.js";
import type { FleetCluster } from "../planner/model/fleet.js";
import { inGroupOrder, mandatoryGroupOf } from "../planner/model/pace.js";
import { explain } from "../planner/model/reasons.js";
import { isSkipped, type Rollout, targetOf } from "../planner/model/rollout.js";
import type { Rules } from "../planner/model/rules.js";
import type { NextStep } from "../planner/model/status.js";
import {
  isBehind,
  isFurther,
  mergeTargets,
  PROMOTED,
  STABLE,
  type Target,
  targetFor,
} from "../planner/model/targets.js";
import { listOf, namesIn, targetWords } from "../planner/model/words.js";
import { placedIn } from "../planner/model/workloads.js";
import type { Selection } from "./parse/clusters.js";
import { type Command, isStrategy } from "./parse/command.js";
import { requireRouteCan, routedCanary } from "./routing.js";

export interface RolloutState {
  app: App;
  rollout: Rollout;
  fleet: FleetCluster[];
  rules: Rules;
}

export interface Path {
  /** Every step, for a preview. */
  steps: StepRequest[];
  /** How many of them go without a click. */
  queued: number;
  /** They are the app's `steps`, so the rollout keeps those that wait for a click too. */
  isConfigured?: boolean;
  /** A wave's steps, for later clicks. */
  waveTargets?: Target[];
}

/** Where a cluster will be once the queue is done. */
export function plannedTarget(rollout: Rollout, name: string): Target {
  const queued = rollout.spec.queue
    .filter((step) => step.kind !== "replace" && step.clusters.includes(name))
    .map(({ to }) => to);
  return queued.reduce((target, to) => (isBehind(target, to) ? to : target), targetOf(rollout, name));
}

function targetsOf({ app, rollout }: RolloutState, command: Command, clusters: FleetCluster[]): Target[] {
  const { verb, percentages, options } = command;
  const routed = (app.route ?? rollout.spec.route) !== undefined;
  if (isStrategy(verb)) requireRouteCan(app, routed, command);
  if (verb === "canary" || verb === "bluegreen")
    return [routed ? routedCanary(rollout, command) : { kind: "canary", replicas: options.replicas ?? 1 }, PROMOTED];
  if (verb !== "wave") return [PROMOTED];
  const across = options["across-fleet"] ? namesIn(clusters) : undefined;
  return mergeTargets(
    percentages.map((percent) => ({ kind: "wave", percent, across, ...(routed && { routed }) })),
    clusters,
  );
}

export function pathFor(
  state: RolloutState,
  command: Command,
  selection: Selection,
  signature: Pick<StepRequest, "by" | "passes" | "selfApproved">,
): Path {
  const { rollout, fleet, rules } = state;
  const { verb, options } = command;
  const { clusters: names, pick } = narrowPick(state, verb, selection);
  const clusters = inGroupOrder(rules, fleet).filter(({ name }) => names.includes(name));
  const { replicas = 1, wait } = options;
  const targets = targetsOf(state, command, clusters);

  const small = clusters.find(({ size }) => size < (verb === "canary" ? replicas : 0));
  if (small)
    throw new Refusal(
      "state",
      `${small.name} runs ${small.size} pods of the app, so a canary of ${replicas} would be more than all of it.`,
    );
  const suspended = clusters.filter((cluster) => cluster.suspended).map(({ name }) => name);
  if (suspended.length > 0)
    throw new Refusal(
      "state",
      `Nothing can start in ${listOf(suspended)}: ${explain({ code: "DispatchSuspended" })}, or name only the others.`,
    );
  requireMandatoryFirst(state, names, pick);

  const changes = (to: Target): boolean =>
    clusters.some((cluster) => {
      const from = plannedTarget(rollout, cluster.name);
      const wasSkipped = isSkipped(rollout, cluster.name);
      return (
        wasSkipped ||
        (isBehind(from, to) && (to.kind !== "wave" || from.kind !== "wave" || isFurther(to, from, cluster, fleet)))
      );
    });
  // A command names a state: its first step, or with `--wait` its last. A step that is behind is not traded for the next.
  const first = targets.findIndex(changes);
  const steps = (first < 0 ? [] : targets.slice(first)).map((to, index): StepRequest => {
    const kind = to.kind === "wave" ? "wave" : to.kind === "canary" ? "canary" : "promote";
    return { ...signature, kind, to, clusters: names, pick, wait, unasked: first + index > 0 };
  });
  const queued = wait === undefined ? Number(first === 0) : steps.length;
  return { steps, queued, waveTargets: verb === "wave" ? targets : undefined };
}

/** The release leaves alone what runs in the step's clusters, or changes only workloads that wait for promotion. */
export function changesNothing({ to, clusters }: NextStep, fleet: FleetCluster[]): boolean {
  const moves = (cluster: FleetCluster): boolean =>
    clusters.includes(cluster.name) &&
    (!cluster.workloads || placedIn(cluster).some((own) => targetFor(to, own).kind !== "stable"));
  return !fleet.some(moves);
}

export function requireEffect({ fleet }: RolloutState, { steps: [first] }: Path, { clusters }: Selection): void {
  if (changesNothing({ to: PROMOTED, clusters }, fleet))
    throw new Refusal(
      "state",
      `The release changes no workload that runs in ${listOf(clusters)}. It changes those in ${listOf(namesIn(fleet)) || "no cluster"}.`,
    );
  if (first && changesNothing(first, fleet))
    throw new Refusal(
      "state",
      "The release changes only workloads that cannot run two versions side by side, such as a CronJob or a DaemonSet. Use `rolling`.",
    );
}

export function requireProgress(
  rollout: Rollout,
  { steps, queued, waveTargets }: Path,
  { clusters: names }: Selection,
): void {
  const changesSteps =
    waveTargets !== undefined &&
    steps.length > 0 &&
    JSON.stringify(waveTargets) !== JSON.stringify(rollout.spec.waveTargets);
  if (queued > 0 || changesSteps) return;
  const at = [...new Set(names.map((name) => targetWords(plannedTarget(rollout, name))))].join(" or ");
  throw new Refusal(
    "idle",
    `Nothing to do: ${listOf(names)} ${names.length > 1 ? "are" : "is"} there already (${at}), or on the way. \`promote\` goes on, and \`abort CLUSTERS\` goes back.`,
  );
}

function narrowPick({ rollout, fleet, rules }: RolloutState, verb: string, selection: Selection): Selection {
  const { pick } = selection;
  if (pick === undefined) return selection;
  if (verb !== "canary") throw new Refusal("syntax", "`any` is for a canary. Name the clusters, or use `all`.");
  if (rollout.spec.queue.length > 0 || Object.values(rollout.status.clusters).some(({ canary }) => canary)) {
    throw new Refusal("state", "The scheduler can pick only while no canary or wave is running. Name the clusters.");
  }
  const free = fleet.filter(
    ({ name, ready, size, suspended }) => ready && !suspended && size > 0 && targetOf(rollout, name).kind === "stable",
  );
  const mandatory = free.filter((cluster) => mandatoryGroupOf(rules, cluster));
  const clusters = (mandatory.length > 0 ? mandatory : free).map(({ name }) => name);
  if (pick < 1 || pick > clusters.length)
    throw new Refusal(
      "state",
      `\`any:${pick}\` cannot be met: there is ${listOf(clusters) || "no cluster"} to pick from.`,
    );
  return { clusters, pick };
}

function requireMandatoryFirst(
  { rollout, fleet, rules }: RolloutState,
  names: string[],
  pick: number | undefined,
): void {
  const order = rules.strategy?.mandatoryGroups ?? [];
  const place = (cluster: FleetCluster): number => {
    const group = mandatoryGroupOf(rules, cluster);
    return group ? order.indexOf(group) : order.length;
  };
  const furthest = Math.max(...fleet.filter(({ name }) => names.includes(name)).map(place));
  const passedOver = fleet
    .filter(({ name }) => !names.includes(name) && plannedTarget(rollout, name).kind === STABLE.kind)
    .filter((cluster) => place(cluster) < furthest && !isSkipped(rollout, cluster.name));
  const [first] = passedOver;
  if (!first || pick !== undefined) return;
  throw new Refusal(
    "state",
    `Group \`${mandatoryGroupOf(rules, first)}\` is mandatory and goes first. Name ${listOf(namesIn(passedOver))} too, or start there.`,
  );
}
