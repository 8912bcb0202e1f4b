// What the commands do to the record, without Slack, roles or Redis, and what the judge hears of them.
import { takeOver } from "../../../src/commands/change.js";
import { requirePartitionCan, requireReplaceable } from "../../../src/commands/kinds.js";
import { type Command, parseCommand } from "../../../src/commands/parse/command.js";
import { pathFor, requireProgress } from "../../../src/commands/path.js";
import { setRoute } from "../../../src/commands/routing.js";
import { commandsOf, pathOfSteps } from "../../../src/commands/steps.js";
import { Refusal } from "../../../src/common/refusal.js";
import { abort, abortIn } from "../../../src/planner/actions/abort.js";
import { retry, skip } from "../../../src/planner/actions/failures.js";
import { continuePath, isOnPath } from "../../../src/planner/actions/path.js";
import { lift, pause, resume } from "../../../src/planner/actions/pause.js";
import { extendRollback } from "../../../src/planner/actions/rollback.js";
import { approve, enqueue, newRollout, type Signature } from "../../../src/planner/actions/targets.js";
import { decide, type Draft } from "../../../src/planner/context.js";
import type { Release } from "../../../src/planner/model/release.js";
import {
  isFinalizing,
  isPastAbort,
  latestRelease,
  type Rollout,
  targetOf,
} from "../../../src/planner/model/rollout.js";
import { isAllNew, isRouted, newPods, PROMOTED, type Target } from "../../../src/planner/model/targets.js";
import { clusterStates } from "./clusters.js";
import { baselineOf, revisionOf } from "./guard.js";
import { ROUTE } from "./network.js";
import type { World } from "./world.js";

const parsed = new Map<string, Command>();

function appOf({ setup }: World): any {
  const workload = { namespace: "a", kind: setup.partitioned ? "StatefulSet" : "Deployment", name: "app" };
  return {
    name: "app",
    groups: [],
    steps: setup.steps,
    route: setup.routed ? ROUTE.name : undefined,
    workload,
    workloads: [workload],
  };
}

function releaseOf(version: number, { karmada: { seen }, setup }: World, isRollback = false): Release {
  const newDependencies = setup.newDependencies ? [{ kind: "ConfigMap", name: "new" }] : [];
  return {
    ...revisionOf(version),
    overrides: seen.guard && [],
    approved: { ...revisionOf(baselineOf(seen).version), overrides: seen.guard && [] },
    inKarmada: seen.guard && !isRollback ? `v${seen.template.version}` : undefined,
    by: "U1",
    source: "typed",
    changes: [],
    newDependencies,
    droppedDependencies: newDependencies,
    notes: [],
  };
}

/** The revision that a guard holds, unless the command brings its own. */
function versionMeant({ karmada: { seen }, versions }: World, isTyped: boolean) {
  const { version } = seen.template;
  return isTyped || version === baselineOf(seen).version ? versions + 1 : version;
}

function hearOfRelease(world: World, version: number, isRollback = false) {
  const { ledger, custody } = world.judge;
  ledger.releases.add(version);
  custody?.asked(version, isRollback ? undefined : world.karmada.seen.template.version);
  world.versions = Math.max(world.versions, version);
}

/** Queues the app's steps up to the first that waits for a click. */
function startSteps(world: World, draft: Draft, signature: Signature) {
  const { rollout } = draft;
  const app = appOf(world);
  const known = world.members.map(({ name }) => ({ metadata: { name } }));
  const context: any = { app, planes: { of: () => ({ clusters: { values: () => known } }) } };
  const state = { app, rollout, fleet: world.bot.observe().clusters, rules: world.rules };
  rollout.spec.path = pathOfSteps(context, state, commandsOf(app)!, signature).steps;
  divideBy(rollout, rollout.spec.path);
  continuePath(draft, signature);
}

function divideBy(rollout: Rollout, steps: { to: Target }[]) {
  if (!steps.some(({ to }) => isRouted(to))) return;
  need(!rollout.spec.rollbackOf);
  setRoute(rollout, ROUTE);
}

class Refused extends Error {}
const REFUSED = new Refused();

function need(condition: unknown): asserts condition {
  if (!condition) throw REFUSED;
}

/**
 * False when the command is refused. `replace` stands for the Replace button, with the next version; `replace held`
 * takes the one that a guard holds, and `replace start` goes on with the app's steps.
 */
export function type(world: World, text: string, by: string) {
  const { bot, clock, judge } = world;
  const { ledger } = judge;
  const opens = !bot.rollout || bot.rollout.status.phase === "closed";
  const isRollback = text.startsWith("rollback");
  if (opens && !(isRollback ? ledger.previous !== undefined : /^(canary|bluegreen|rolling|wave|start)/.test(text)))
    return false;
  if (opens && !world.isAtRest) return false;
  const version = isRollback ? ledger.previous! : versionMeant(world, text.includes("--tag"));
  const identity = { id: `r${bot.rollouts + 1}`, app: "app", channel: "C1", workload: appOf(world).workload };
  const rollout = opens
    ? newRollout(identity, releaseOf(version, world, isRollback), clock.now)
    : structuredClone(bot.rollout!);
  if (opens && isRollback) rollout.spec.rollbackOf = bot.rollout!.id;
  const draft: Draft = { rollout, now: clock.now, events: [] };
  const { lastStep } = rollout.spec;
  let heard: () => void;
  try {
    heard = act(world, draft, text, by);
  } catch (error) {
    if (error instanceof Refused || error instanceof Refusal) return false;
    throw error;
  }
  if (opens) {
    judge.begin();
    hearOfRelease(world, version, isRollback);
    bot.open();
  }
  const { wait, surge, unavailable } = parsed.get(text)?.options ?? {};
  for (const [index, { id }] of rollout.spec.queue.filter((step) => step.id > lastStep).entries()) {
    const approvals = new Map(world.askingApproves ? [[by, clock.now]] : []);
    const together = text === "promote" ? rollout.spec.queue[0].kind === "promote" : isRollback && wait === undefined;
    ledger.asks.set(id, { by, at: clock.now, wait, approvals, together, unasked: index > 0 && text !== "retry" });
  }
  if (text.includes("--emergency"))
    for (const ask of ledger.asks.values()) ask.passes = world.rules.freezes.map(({ id }) => id);
  Object.assign(ledger.limits, surge !== undefined && { surge }, unavailable !== undefined && { unavailable });
  // Any move that a person names takes over from the app's steps.
  if (!opens && /^(canary|bluegreen|rolling|wave|finalize|replace|start)/.test(text))
    judge.path.takenOver(bot.rollout!.spec.queue);
  heard();
  if (rollout.spec.path) judge.path.wentOn(rollout.spec.path, lastStep);
  bot.record(rollout, draft.events);
  bot.wake();
  return true;
}

/** Returns how to tell the judge, once the command has been taken. */
function act(world: World, draft: Draft, text: string, by: string): () => void {
  const { rules, clock } = world;
  const { ledger } = world.judge;
  const { rollout } = draft;
  const { queue, paused } = rollout.spec;
  const { waiting } = rollout.status;
  const fleet = world.bot.observe().clusters;
  const all = fleet.map(({ name }) => name);
  const everywhere = world.members.map(({ name }) => name);
  const passes = text.includes("--emergency")
    ? { freezes: rules.freezes.map(({ id }) => id), approvals: false }
    : undefined;
  const signature = { by, selfApproved: world.askingApproves, passes };
  need(
    rollout.status.phase === "open" ||
      /^(skip|resume)/.test(text) ||
      (isPastAbort(rollout) && text.startsWith("rollback")),
  );

  if (text === "approve" || (text === "promote" && waiting?.kind === "approval" && queue[0].by !== by)) {
    need(waiting?.kind === "approval");
    const [step] = queue;
    approve(draft, step, text, by);
    return () => {
      ledger.asks.get(step.id)?.approvals.set(by, clock.now);
      const group = `${step.release?.fingerprint.slice(1) ?? world.versionOf(rollout)}/${waiting.cause?.name}`;
      ledger.groupApprovals.set(group, (ledger.groupApprovals.get(group) ?? new Set()).add(by));
    };
  }
  need(rules.freezes.length === 0 || passes || rollout.spec.rollbackOf || /^(abort|pause|skip|rollback)/.test(text));
  if (text.startsWith("replace")) {
    need(!rollout.spec.rollbackOf);
    requireReplaceable(appOf(world), rollout);
    const version = versionMeant(world, text === "replace");
    const release = releaseOf(version, world);
    need(release.fingerprint !== latestRelease(rollout).fingerprint);
    Object.assign(rollout.spec, { queue: [], path: undefined });
    enqueue(draft, { ...signature, kind: "replace", to: PROMOTED, clusters: [], release });
    if (text === "replace start") startSteps(world, draft, signature);
    decide(draft, "command", text, by);
    return () => {
      hearOfRelease(world, version);
      ledger.wantsFinalize = false;
    };
  }

  const command = parsed.get(text) ?? parseCommand(text);
  parsed.set(text, command);
  const { verb, clusters: terms, options } = command;
  const pick = terms[0]?.startsWith("any") ? Number(terms[0].slice(4) || 1) : undefined;
  const names = terms[0] === "all" || pick ? all : terms;
  need(names.every((name) => all.includes(name)) && !(pick && world.setup.partitioned));
  const states = clusterStates(rollout).filter(({ skipped }) => skipped === undefined);
  const { surge, unavailable, deadline } = rollout.spec.options;
  rollout.spec.options = {
    surge: options.surge ?? surge,
    unavailable: options.unavailable ?? unavailable,
    deadline: options.deadline ?? deadline,
  };
  if (passes) for (const step of queue) step.passes = passes;

  if (verb === "rollback") {
    need(
      rollout.spec.rollbackOf
        ? rollout.status.phase === "open" && !paused?.drift
        : isPastAbort(rollout) && !rollout.spec.rollbackAsked,
    );
    const asked = { by, clusters: names.length > 0 ? names : undefined, wait: options.wait };
    if (rollout.spec.rollbackOf) extendRollback(draft, all, asked);
    else rollout.spec.rollbackAsked = asked;
    decide(draft, "command", text, by);
    return () => {
      Object.assign(ledger, { isRollback: true, isPaused: false, wantsFinalize: true });
      ledger.releases.add(Number(rollout.spec.releases.at(-1)!.approved.fingerprint.slice(1)));
      ledger.allow(
        asked.clusters && all.some((name) => !names.includes(name) && !ledger.named.has(name)) ? names : everywhere,
        PROMOTED,
      );
      // The planner queues the move itself, as it turns the rollout round.
      if (!rollout.spec.rollbackOf)
        ledger.asks.set(rollout.spec.lastStep + 1, {
          by,
          at: clock.now,
          wait: options.wait,
          approvals: new Map(),
          together: options.wait === undefined,
        });
    };
  }
  if (verb === "abort") {
    if (names.length === 0) {
      abort(draft, text, by);
      return () => ledger.furthest.clear();
    }
    const involved = names.filter(
      (name) => targetOf(rollout, name).kind !== "stable" || queue.some((step) => step.clusters.includes(name)),
    );
    need(involved.length > 0);
    const holdsOthers = queue.some(
      (step) => step.kind !== "finalize" && step.clusters.some((name) => !names.includes(name)),
    );
    abortIn(draft, involved, text, by);
    return () => {
      for (const name of involved) ledger.furthest.delete(name);
      world.judge.path.begin();
      ledger.isPaused ||= holdsOthers;
      ledger.wantsFinalize = false;
    };
  }
  if (verb === "pause") {
    need(!paused);
    pause(draft, text, by);
    return () => (ledger.isPaused = true);
  }
  if (verb === "resume") {
    need(paused && !paused.drift && !states.some(({ failure, target }) => failure && target.kind !== "stable"));
    resume(draft, text, by);
    return () => (ledger.isPaused = false);
  }
  if (verb === "retry") {
    need(!paused?.drift && states.some(({ failure }) => failure));
    retry(draft, text, signature);
    return () => {};
  }
  if (verb === "skip") {
    skip(draft, names, options.reason ?? "", text, by);
    return () => {};
  }

  const goesOn = verb === "finalize" && paused?.afterAbort && !paused.drift;
  if (goesOn) lift(draft);
  need(verb !== "start" || !isOnPath(rollout));
  if (text !== "promote") takeOver(draft);
  need(!rollout.spec.paused && !rollout.status.awaitsGit && !isFinalizing(rollout));
  let heard = () => {};
  if (verb === "start") {
    startSteps(world, draft, signature);
    need(rollout.spec.path?.length);
  } else if (verb === "finalize") {
    enqueue(draft, { ...signature, kind: "finalize", to: PROMOTED, clusters: all, wait: options.wait });
    heard = () => {
      Object.assign(ledger, { wantsFinalize: true, isPaused: false });
      ledger.allow(everywhere, PROMOTED);
    };
  } else if (names.length === 0) {
    const { next } = rollout.status;
    need(next && waiting?.kind === "click");
    const kind = next.to.kind === "wave" ? "wave" : "promote";
    if (isOnPath(rollout)) continuePath(draft, signature);
    else {
      enqueue(draft, { ...signature, ...next, kind, together: kind === "promote" });
      heard = () => ledger.allow(next.clusters, next.to);
    }
  } else {
    const selection = { clusters: names, pick };
    const path = pathFor({ app: appOf(world), rollout, fleet, rules }, command, selection, signature);
    const steps = path.steps.slice(0, path.queued);
    requirePartitionCan(appOf(world), { rollout, fleet }, steps);
    requireProgress(rollout, path, selection);
    divideBy(rollout, path.steps);
    for (const step of steps) enqueue(draft, step);
    rollout.spec.waveTargets = path.waveTargets ?? rollout.spec.waveTargets;
    heard = () =>
      ledger.allow(
        names,
        targetNamedBy(
          command,
          fleet.filter(({ name }) => names.includes(name)),
          world.setup.routed,
        ),
      );
  }
  decide(draft, "command", text, by);
  return heard;
}

/** Its first step, or one that comes to the same pods; with `--wait`, its last. */
function targetNamedBy(
  { verb, percentages, options }: Command,
  clusters: { name: string; size: number }[],
  routed = false,
) {
  if (verb !== "wave")
    return (verb === "canary" || verb === "bluegreen") && options.wait === undefined
      ? ({ kind: "canary", replicas: 1 } as const)
      : PROMOTED;
  const across = options["across-fleet"] ? clusters.map(({ name }) => name) : undefined;
  const targets = percentages.map((percent) => ({ kind: "wave" as const, percent, across }));
  const pods = (target: (typeof targets)[0]) =>
    routed
      ? target.percent
      : clusters.map((cluster) => [newPods(target, cluster, clusters), isAllNew(target, cluster, clusters)]).join();
  return targets.findLast((target) => options.wait !== undefined || pods(target) === pods(targets[0]))!;
}
