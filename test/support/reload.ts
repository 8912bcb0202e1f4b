// Changes to the configuration of a bot that runs.
import { dump } from "js-yaml";
import { expect } from "vitest";
import { CHANNEL, DEPLOYER, type World } from "./world.js";

export const configOf = (world: World, apps: Record<string, object>) =>
  dump({ defaults: { namespace: world.ns.name, channel: CHANNEL, deployers: [DEPLOYER] }, apps });

export const reconfigure = (world: World, apps: Record<string, object>) =>
  world.write("rollout.yaml", configOf(world, apps));

/** What the audit log says of the configuration. */
export const configNews = async (world: World) =>
  (await world.audit()).filter(({ app, text }) => !app && text.includes("configuration")).map(({ text }) => text);

export const lastNewsIs = (world: World, pattern: RegExp) =>
  world.until(async () => expect((await configNews(world)).at(-1) ?? "").toMatch(pattern));

export async function reloadMetric({ port }: { port: number }) {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  return Number(/^rollout_bot_config_last_reload_successful (\d)/m.exec(text)?.[1]);
}
