// What the commands do to the record, without Slack, roles or Redis, and what the judge hears of them.
import { requirePartitionCan, requireReplaceable } from "../../../src/commands/kinds.js";
import { itineraryOf, requireProgress } from "../../../src/commands/moves.js";
import { type Command, parseCommand } from "../../../src/commands/parse.js";
import { Refusal } from "../../../src/commands/refusal.js";
import * as intents from "../../../src/rollout/intents.js";
import type { Release } from "../../../src/rollout/model.js";
import { decide, type Draft } from "../../../src/rollout/pass.js";
import { extendRollback } from "../../../src/rollout/rollback.js";
import { newPods, PROMOTED, stageOf } from "../../../src/rollout/stages.js";
import type { World } from "./world.js";

const parsed = new Map<string, Command>();

const appOf = ({ setup }: World): any => ({
  name: "app",
  workload: { namespace: "a", kind: setup.partitioned ? "StatefulSet" : "Deployment", name: "app" },
});

function releaseOf(version: number, { karmada, setup }: World): Release {
  const template = { spec: { containers: [] } };
  const carries = setup.carries ? [{ kind: "ConfigMap", name: "new" }] : [];
  return {
    template,
    fingerprint: `v${version}`,
    base: { template, fingerprint: `v${karmada.seen.template.version}` },
    by: "U1",
    source: "typed",
    changes: [],
    carries,
    drops: carries,
    notes: [],
  };
}

class Refused extends Error {}
const REFUSED = new Refused();

function need(condition: unknown): asserts condition {
  if (!condition) throw REFUSED;
}

/** False when the command is refused. `replace` stands for the Replace button, with the next version. */
export function type(world: World, text: string, by: string) {
  const { bot, clock, judge } = world;
  const { ledger } = judge;
  const opens = !bot.rollout || bot.rollout.phase === "closed";
  const isRollback = text.startsWith("rollback");
  if (opens && !(isRollback ? ledger.previous !== undefined : /^(canary|rolling|wave)/.test(text))) return false;
  if (opens && !world.isAtRest) return false;
  const version = isRollback ? ledger.previous! : world.versions + 1;
  const identity = { id: `r${bot.rollouts + 1}`, app: "app", channel: "C1", workload: appOf(world).workload };
  const rollout = opens
    ? intents.newRollout(identity, releaseOf(version, world), clock.now)
    : structuredClone(bot.rollout!);
  if (opens && isRollback) rollout.rollbackOf = bot.rollout!.id;
  const draft: Draft = { rollout, now: clock.now, events: [] };
  const { lastMove } = rollout;
  let heard: () => void;
  try {
    heard = act(world, draft, text, by);
  } catch (error) {
    if (error instanceof Refused || error instanceof Refusal) return false;
    throw error;
  }
  if (opens) {
    judge.begin();
    ledger.releases.add(version);
    world.versions = Math.max(world.versions, version);
    bot.open();
  }
  const { wait, surge, unavailable } = parsed.get(text)?.options ?? {};
  for (const [index, { id }] of rollout.queue.filter((move) => move.id > lastMove).entries()) {
    const approvals = new Map(world.askingApproves ? [[by, clock.now]] : []);
    const together = text === "promote" ? rollout.queue[0].kind === "promote" : isRollback && wait === undefined;
    ledger.asks.set(id, { by, at: clock.now, wait, approvals, together, unasked: index > 0 && text !== "retry" });
  }
  if (text.includes("--emergency"))
    for (const ask of ledger.asks.values()) ask.passes = world.rules.freezes.map(({ id }) => id);
  Object.assign(ledger.limits, surge !== undefined && { surge }, unavailable !== undefined && { unavailable });
  heard();
  bot.record(rollout, draft.events);
  bot.wake();
  return true;
}

/** Returns how to tell the judge, once the command has been taken. */
function act(world: World, draft: Draft, text: string, by: string): () => void {
  const { rules, clock } = world;
  const { ledger } = world.judge;
  const { rollout } = draft;
  const { queue, paused, waiting } = rollout;
  const fleet = world.bot.observe().clusters;
  const all = fleet.map(({ name }) => name);
  const everywhere = world.members.map(({ name }) => name);
  const passes = text.includes("--emergency")
    ? { freezes: rules.freezes.map(({ id }) => id), approvals: false }
    : undefined;
  const signature = { by, selfApproved: world.askingApproves, passes };
  const isPastAbort = rollout.phase === "committing" || rollout.outcome?.kind === "finalized";
  need(rollout.phase === "open" || /^(skip|resume)/.test(text) || (isPastAbort && text.startsWith("rollback")));

  if (text === "approve" || (text === "promote" && waiting?.kind === "approval" && queue[0].by !== by)) {
    need(waiting?.kind === "approval");
    const [move] = queue;
    intents.approve(draft, move, text, by);
    return () => {
      ledger.asks.get(move.id)?.approvals.set(by, clock.now);
      const group = `${move.release?.fingerprint.slice(1) ?? world.versionOf(rollout)}/${waiting.text.split("group ")[1]?.slice(0, -1)}`;
      ledger.groupApprovals.set(group, (ledger.groupApprovals.get(group) ?? new Set()).add(by));
    };
  }
  need(rules.freezes.length === 0 || passes || rollout.rollbackOf || /^(abort|pause|skip|rollback)/.test(text));
  if (text === "replace") {
    need(!rollout.rollbackOf);
    requireReplaceable(appOf(world), rollout);
    const release = releaseOf(world.versions + 1, world);
    rollout.queue = [];
    intents.enqueue(draft, { ...signature, kind: "replace", to: PROMOTED, clusters: [], release });
    decide(draft, "command", text, by);
    return () => {
      ledger.releases.add(++world.versions);
      ledger.wantsFinalize = false;
    };
  }

  const command = parsed.get(text) ?? parseCommand(text);
  parsed.set(text, command);
  const { verb, clusters: terms, options } = command;
  const pick = terms[0]?.startsWith("any") ? Number(terms[0].slice(4) || 1) : undefined;
  const names = terms[0] === "all" || pick ? all : terms;
  need(names.every((name) => all.includes(name)) && !(pick && world.setup.partitioned));
  const states = Object.values(rollout.clusters).filter(({ skipped }) => skipped === undefined);
  const { surge, unavailable, deadline } = rollout.options;
  rollout.options = {
    surge: options.surge ?? surge,
    unavailable: options.unavailable ?? unavailable,
    deadline: options.deadline ?? deadline,
  };
  if (passes) for (const move of queue) move.passes = passes;

  if (verb === "rollback") {
    need(rollout.rollbackOf ? rollout.phase === "open" && !paused?.drift : isPastAbort && !rollout.rollbackAsked);
    const asked = { by, clusters: names.length > 0 ? names : undefined, wait: options.wait };
    if (rollout.rollbackOf) extendRollback(draft, all, asked);
    else rollout.rollbackAsked = asked;
    decide(draft, "command", text, by);
    return () => {
      Object.assign(ledger, { isRollback: true, isPaused: false, wantsFinalize: true });
      ledger.releases.add(Number(rollout.releases.at(-1)!.base.fingerprint.slice(1)));
      ledger.allow(
        asked.clusters && all.some((name) => !names.includes(name) && !ledger.named.has(name)) ? names : everywhere,
        PROMOTED,
      );
      // The planner queues the move itself, as it turns the rollout round.
      if (!rollout.rollbackOf)
        ledger.asks.set(rollout.lastMove + 1, {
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
      intents.abort(draft, text, { by });
      return () => ledger.furthest.clear();
    }
    const involved = names.filter(
      (name) => stageOf(rollout, name).kind !== "stable" || queue.some((move) => move.clusters.includes(name)),
    );
    need(involved.length > 0);
    const holdsOthers = queue.some(
      (move) => move.kind !== "finalize" && move.clusters.some((name) => !names.includes(name)),
    );
    intents.abortIn(draft, involved, text, by);
    return () => {
      for (const name of involved) ledger.furthest.delete(name);
      ledger.isPaused ||= holdsOthers;
      ledger.wantsFinalize = false;
    };
  }
  if (verb === "pause") {
    need(!paused);
    intents.pause(draft, text, by);
    return () => (ledger.isPaused = true);
  }
  if (verb === "resume") {
    need(paused && !paused.drift && !states.some(({ failure, stage }) => failure && stage.kind !== "stable"));
    intents.resume(draft, text, by);
    return () => (ledger.isPaused = false);
  }
  if (verb === "retry") {
    need(!paused?.drift && states.some(({ failure }) => failure));
    intents.retry(draft, text, signature);
    return () => {};
  }
  if (verb === "skip") {
    intents.skip(draft, names, options.reason ?? "", text, by);
    return () => {};
  }

  const goesOn = verb === "finalize" && paused?.afterAbort && !paused.drift;
  if (goesOn) intents.lift(draft);
  need(!rollout.paused && !rollout.awaitsGit && !queue.some(({ kind }) => kind === "finalize"));
  let heard: () => void;
  if (verb === "finalize") {
    intents.enqueue(draft, { ...signature, kind: "finalize", to: PROMOTED, clusters: all, wait: options.wait });
    heard = () => {
      Object.assign(ledger, { wantsFinalize: true, isPaused: false });
      ledger.allow(everywhere, PROMOTED);
    };
  } else if (names.length === 0) {
    const { next } = rollout;
    need(next && waiting?.kind === "click");
    const kind = next.to.kind === "shifted" ? "wave" : "promote";
    intents.enqueue(draft, { ...signature, ...next, kind, together: kind === "promote" });
    heard = () => ledger.allow(next.clusters, next.to);
  } else {
    const targets = { clusters: names, pick };
    const itinerary = itineraryOf({ rollout, fleet, rules }, command, targets, signature);
    const moves = itinerary.moves.slice(0, itinerary.queued);
    requirePartitionCan(appOf(world), { rollout, fleet, rules }, moves);
    requireProgress(rollout, itinerary, targets);
    for (const move of moves) intents.enqueue(draft, move);
    rollout.steps = itinerary.steps ?? rollout.steps;
    heard = () =>
      ledger.allow(
        names,
        stageNamedBy(
          command,
          fleet.filter(({ name }) => names.includes(name)),
        ),
      );
  }
  decide(draft, "command", text, by);
  return heard;
}

/** Its first step, or one that comes to the same pods; with `--wait`, its last. */
function stageNamedBy({ verb, steps, options }: Command, clusters: { name: string; size: number }[]) {
  if (verb !== "wave")
    return verb === "canary" && options.wait === undefined ? ({ kind: "canary", replicas: 1 } as const) : PROMOTED;
  const across = options["across-fleet"] ? clusters.map(({ name }) => name) : undefined;
  const stages = steps.map((percent) => ({ kind: "shifted" as const, percent, across }));
  const pods = (stage: (typeof stages)[0]) => clusters.map((cluster) => newPods(stage, cluster, clusters)).join();
  return stages.findLast((stage) => options.wait !== undefined || pods(stage) === pods(stages[0]))!;
}
