// What the commands do to the record, without Slack, roles or Redis.
import { itineraryOf, requireProgress } from "../../../src/commands/moves.js";
import { type Command, parseCommand } from "../../../src/commands/parse.js";
import { Refusal } from "../../../src/commands/refusal.js";
import * as intents from "../../../src/rollout/intents.js";
import type { Release } from "../../../src/rollout/model.js";
import { decide, type Draft } from "../../../src/rollout/pass.js";
import { PROMOTED, stageOf } from "../../../src/rollout/stages.js";
import type { World } from "./world.js";

const IDENTITY = { id: "r1", app: "app", channel: "C1", workload: { namespace: "a", kind: "Deployment", name: "app" } };
const parsed = new Map<string, Command>();

function releaseOf(version: number, { karmada, setup }: World): Release {
  const template = { spec: { containers: [] } };
  return {
    template,
    fingerprint: `v${version}`,
    base: { template, fingerprint: `v${karmada.seen.template.version}` },
    by: "U1",
    source: "typed",
    changes: [],
    carries: setup.carries ? [{ kind: "ConfigMap", name: "new" }] : [],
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
  const { bot, clock } = world;
  const rollout = structuredClone(bot.rollout) ?? intents.newRollout(IDENTITY, releaseOf(1, world), clock.now);
  const draft: Draft = { rollout, now: clock.now, events: [] };
  try {
    need(bot.rollout ? rollout.phase !== "closed" : /^(canary|rolling|wave)/.test(text));
    need(rollout.phase === "open" || /^(skip|resume)/.test(text));
    act(world, draft, text, by);
  } catch (error) {
    if (error instanceof Refused || error instanceof Refusal) return false;
    throw error;
  }
  bot.record(rollout, draft.events);
  bot.wake();
  return true;
}

function act(world: World, draft: Draft, text: string, by: string) {
  const { rules, setup, judge } = world;
  const { rollout } = draft;
  const { queue, paused, waiting } = rollout;
  const signature = { by, selfApproved: setup.selfApproval ?? true };
  if (text === "approve" || (text === "promote" && waiting?.kind === "approval")) {
    need(waiting?.kind === "approval");
    return intents.approve(draft, queue[0], text, by);
  }
  need(rules.freezes.length === 0 || /^(abort|pause|skip)/.test(text));
  if (text === "replace") {
    const release = releaseOf(rollout.releases.length + 1, world);
    rollout.queue = [];
    intents.enqueue(draft, { ...signature, kind: "replace", to: PROMOTED, clusters: [], release });
    return decide(draft, "command", text, by);
  }

  const command = parsed.get(text) ?? parseCommand(text);
  parsed.set(text, command);
  const { verb, clusters: terms, options } = command;
  const fleet = world.bot.observe().clusters;
  const all = fleet.map(({ name }) => name);
  const pick = terms[0]?.startsWith("any") ? Number(terms[0].slice(4) || 1) : undefined;
  const names = terms[0] === "all" || pick ? all : terms;
  need(names.every((name) => all.includes(name)));
  const states = Object.values(rollout.clusters).filter(({ skipped }) => skipped === undefined);

  if (verb === "abort") {
    if (names.length === 0) return intents.abort(draft, text, { by });
    const involved = names.filter(
      (name) => stageOf(rollout, name).kind !== "stable" || queue.some((move) => move.clusters.includes(name)),
    );
    need(involved.length > 0);
    return intents.abortIn(draft, involved, text, by);
  }
  if (verb === "pause") {
    need(!paused);
    return intents.pause(draft, text, by);
  }
  if (verb === "resume") {
    need(paused && !paused.drift && !states.some(({ failure, stage }) => failure && stage.kind !== "stable"));
    return intents.resume(draft, text, by);
  }
  if (verb === "retry") {
    need(!paused?.drift && states.some(({ failure }) => failure));
    return intents.retry(draft, text, signature);
  }
  if (verb === "skip") return intents.skip(draft, names, options.reason ?? "", text, by);

  need(!paused && !rollout.awaitsGit && !queue.some(({ kind }) => kind === "finalize"));
  if (verb === "finalize") {
    intents.enqueue(draft, { ...signature, kind: "finalize", to: PROMOTED, clusters: all, wait: options.wait });
    judge.name(world.members.map(({ name }) => name));
  } else if (names.length === 0) {
    const { next } = rollout;
    need(next && waiting?.kind === "click");
    const kind = next.to.kind === "shifted" ? "wave" : "promote";
    intents.enqueue(draft, { ...signature, ...next, kind, together: kind === "promote" });
    judge.name(next.clusters);
  } else {
    const itinerary = itineraryOf({ rollout, fleet, rules }, command, { clusters: names, pick }, signature);
    requireProgress(rollout, itinerary, { clusters: names });
    for (const move of itinerary.moves.slice(0, itinerary.queued)) intents.enqueue(draft, move);
    rollout.steps = itinerary.steps ?? rollout.steps;
    judge.name(names);
  }
  const { surge, unavailable, deadline } = rollout.options;
  rollout.options = {
    surge: options.surge ?? surge,
    unavailable: options.unavailable ?? unavailable,
    deadline: options.deadline ?? deadline,
  };
  decide(draft, "command", text, by);
}
