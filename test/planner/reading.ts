// What the behaviour tests ask of a world.
import { type RolloutEvent, targetOf } from "../../src/planner/model/rollout.js";
import type { Group, Strategy } from "../../src/planner/model/rules.js";
import { isBehind } from "../../src/planner/model/targets.js";
import { targetName } from "../../src/planner/model/words.js";
import { START } from "./model/clock.js";
import type { World } from "./model/world.js";

export const ones = (clusters: number) => Array<number>(clusters).fill(1);

export const group = (name: string, members: number[], approval = false): Group => ({
  name,
  clusters: members.map((index) => `member${index}`),
  approval,
});

export const strategy = (type: Strategy["type"], more: Partial<Strategy> = {}): Strategy => ({
  type,
  mandatoryGroups: [],
  maxFailures: 0,
  ...more,
});

export const said = ({ bot }: World, kind: RolloutEvent["kind"]) =>
  bot.events.filter((event) => event.kind === kind).map(({ text }) => text);

export const targets = ({ members, rollout }: World) => members.map(({ name }) => targetName(targetOf(rollout, name)));

/** The versions of each cluster's ready pods. */
export const running = ({ members }: World) =>
  members.map(({ pods }) => pods.flatMap(({ ready, version }) => (ready ? version : [])).join(""));

/** From now on, which members move forward in which whole second. */
export function entries(world: World) {
  const seen: Record<number, number[]> = {};
  world.bot.onPlan = ({ rollout }, before) =>
    world.members.forEach(({ name }, index) => {
      if (isBehind(targetOf(before, name), targetOf(rollout, name)))
        (seen[Math.floor((world.clock.now - START) / 1000)] ??= []).push(index + 1);
    });
  return seen;
}
