// Turns a strategy and its clusters into moves.
import type { FleetCluster } from "../rollout/fleet.js";
import { SUSPENDED } from "../rollout/health.js";
import type { MoveRequest } from "../rollout/intents.js";
import type { Rollout, Stage } from "../rollout/model.js";
import { inGroupOrder, mandatoryGroupOf } from "../rollout/pace.js";
import type { Rules } from "../rollout/rules.js";
import { isBehind, mergeSteps, newPods, PROMOTED, STABLE, stageOf } from "../rollout/stages.js";
import { listOf, stageWords } from "../rollout/words.js";
import type { Command } from "./parse.js";
import { Refusal } from "./refusal.js";
import type { Targets } from "./targets.js";

export interface Situation {
  rollout: Rollout;
  fleet: FleetCluster[];
  rules: Rules;
}

export interface Itinerary {
  /** Every step, for a preview. */
  moves: MoveRequest[];
  /** How many of them go without a click. */
  queued: number;
  /** A wave's steps, for later clicks. */
  steps?: Stage[];
}

/** Where a cluster will be once the queue is done. */
export function plannedStage(rollout: Rollout, name: string): Stage {
  const queued = rollout.queue
    .filter((move) => move.kind !== "replace" && move.clusters.includes(name))
    .map(({ to }) => to);
  return queued.reduce((stage, to) => (isBehind(stage, to) ? to : stage), stageOf(rollout, name));
}

export function itineraryOf(
  situation: Situation,
  { verb, steps, options }: Command,
  targets: Targets,
  signature: Pick<MoveRequest, "by" | "passes" | "selfApproved">,
): Itinerary {
  const { rollout, fleet, rules } = situation;
  const { clusters: names, pick } = narrowPick(situation, verb, targets);
  const clusters = inGroupOrder(rules, fleet).filter(({ name }) => names.includes(name));
  const { replicas = 1, wait } = options;
  const across = options["across-fleet"] ? clusters.map(({ name }) => name) : undefined;
  const stages: Stage[] =
    verb === "canary"
      ? [{ kind: "canary", replicas }, PROMOTED]
      : verb === "wave"
        ? mergeSteps(
            steps.map((percent) => ({ kind: "shifted", percent, across })),
            clusters,
          )
        : [PROMOTED];

  const small = clusters.find(({ size }) => size < (verb === "canary" ? replicas : 0));
  if (small)
    throw new Refusal(
      "state",
      `${small.name} runs ${small.size} pods of the app, so a canary of ${replicas} would be more than all of it.`,
    );
  const suspended = clusters.filter((cluster) => cluster.suspended).map(({ name }) => name);
  if (suspended.length > 0)
    throw new Refusal("state", `Nothing can start in ${listOf(suspended)}: ${SUSPENDED}, or name only the others.`);
  requireMandatoryFirst(situation, names, pick);

  const changes = (to: Stage): boolean =>
    clusters.some((cluster) => {
      const from = plannedStage(rollout, cluster.name);
      const isSkipped = rollout.clusters[cluster.name]?.skipped !== undefined;
      return (
        isSkipped ||
        (isBehind(from, to) &&
          (to.kind !== "shifted" ||
            from.kind !== "shifted" ||
            newPods(to, cluster, fleet) > newPods(from, cluster, fleet)))
      );
    });
  // A command names a state: its first step, or with `--wait` its last. A step that is behind is not traded for the next.
  const first = stages.findIndex(changes);
  const moves = (first < 0 ? [] : stages.slice(first)).map((to, index): MoveRequest => {
    const kind = to.kind === "shifted" ? "wave" : to.kind === "canary" ? "canary" : "promote";
    return { ...signature, kind, to, clusters: names, pick, wait, unasked: first + index > 0 };
  });
  const queued = wait === undefined ? Number(first === 0) : moves.length;
  return { moves, queued, steps: verb === "wave" ? stages : undefined };
}

export function requireProgress(
  rollout: Rollout,
  { moves, queued, steps }: Itinerary,
  { clusters: names }: Targets,
): void {
  const changesSteps =
    steps !== undefined && moves.length > 0 && JSON.stringify(steps) !== JSON.stringify(rollout.steps);
  if (queued > 0 || changesSteps) return;
  const at = [...new Set(names.map((name) => stageWords(plannedStage(rollout, name))))].join(" or ");
  throw new Refusal(
    "idle",
    `Nothing to do: ${listOf(names)} ${names.length > 1 ? "are" : "is"} there already (${at}), or on the way. \`promote\` goes on, and \`abort CLUSTERS\` goes back.`,
  );
}

function narrowPick({ rollout, fleet, rules }: Situation, verb: string, targets: Targets): Targets {
  const { pick } = targets;
  if (pick === undefined) return targets;
  if (verb !== "canary") throw new Refusal("syntax", "`any` is for a canary. Name the clusters, or use `all`.");
  if (rollout.queue.length > 0 || Object.values(rollout.clusters).some(({ copy }) => copy)) {
    throw new Refusal("state", "The scheduler can pick only while no canary or wave is running. Name the clusters.");
  }
  const free = fleet.filter(
    ({ name, ready, size, suspended }) => ready && !suspended && size > 0 && stageOf(rollout, name).kind === "stable",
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

function requireMandatoryFirst({ rollout, fleet, rules }: Situation, names: string[], pick: number | undefined): void {
  const order = rules.strategy?.mandatoryGroups ?? [];
  const place = (cluster: FleetCluster): number => {
    const group = mandatoryGroupOf(rules, cluster);
    return group ? order.indexOf(group) : order.length;
  };
  const furthest = Math.max(...fleet.filter(({ name }) => names.includes(name)).map(place));
  const passedOver = fleet
    .filter(({ name }) => !names.includes(name) && plannedStage(rollout, name).kind === STABLE.kind)
    .filter((cluster) => place(cluster) < furthest && rollout.clusters[cluster.name]?.skipped === undefined);
  const [first] = passedOver;
  if (!first || pick !== undefined) return;
  throw new Refusal(
    "state",
    `Group \`${mandatoryGroupOf(rules, first)}\` is mandatory and goes first. Name ${listOf(passedOver.map(({ name }) => name))} too, or start there.`,
  );
}
