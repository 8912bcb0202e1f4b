// A guarded app, and the writes that a pipeline makes to it.
import { expect } from "vitest";
import { buttonsOf, textOf } from "../../src/sandbox/slack/index.js";
import { openFastWorld } from "../faults/support.js";
import { APP } from "./fleet-objects.js";
import { API_ENV } from "./incident.js";
import { probeApp } from "./probe-app.js";
import { CHANNEL, MEMBERS, type World, type WorldOptions } from "./world.js";

export const everywhere = (pods: object) => MEMBERS.map(() => pods);

/** The channel's messages that are no card and in no thread. */
export const notices = (world: World, pattern: RegExp) =>
  world.slack
    .messages(CHANNEL)
    .filter((message) => !message.thread_ts && message.blocks?.[0]?.type !== "header" && pattern.test(textOf(message)));

export async function notice(world: World, pattern: RegExp) {
  await expect.poll(() => notices(world, pattern).length, { message: `a notice like ${pattern}` }).toBeGreaterThan(0);
  return notices(world, pattern).at(-1)!;
}

export async function openGuarded(config: object = {}, options: WorldOptions = {}) {
  const world = await openFastWorld({ env: API_ENV, ...options, config: { guard: true, ...config } });
  if (!options.noBot) await notice(world, /is guarded/);
  return world;
}

export function push(world: World, tag: string, annotations = {}) {
  const [deployment] = probeApp({ image: `registry.example/shop/http-probe:${tag}` });
  return world.ns.apply({ ...deployment, metadata: { ...deployment.metadata, annotations } });
}

export async function offered(world: World, tag: string) {
  await push(world, tag);
  const offer = await notice(world, new RegExp(`holds a new revision[^]*→ \`[^\`]*${tag}\``));
  expect(buttonsOf(offer)).toHaveLength(1);
  return offer;
}

export const tagInKarmada = async (world: World) =>
  (await world.ns.get("Deployment", APP)).spec.template.spec.containers[0].image.split(":").at(-1);

export const says = (world: World, pattern: RegExp) =>
  expect.poll(() => world.ask("status"), { interval: 600 }).toMatch(pattern);
