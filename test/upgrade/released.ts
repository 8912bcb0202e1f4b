// The released bot, as a real process.
import { existsSync } from "node:fs";
import { isWrite } from "../faults/support.js";
import { launch } from "../install/support.js";
import { APP } from "../support/fleet-objects.js";
import { end, printed } from "../support/programs.js";
import type { World } from "../support/world.js";

export type Released = Awaited<ReturnType<typeof startReleased>>;

const CLI = process.env.RELEASED_CLI ?? "";
if (!existsSync(CLI))
  throw new Error("RELEASED_CLI must be the path of dist/cli.js in a built checkout of the release, commit 4160eb1");

export async function startReleased(world: World, ...args: string[]) {
  const run = launch([process.execPath, CLI, "start", ...args], { env: { ...world.env, LOG_LEVEL: "info" } });
  const port = Number(/"port":(\d+)/.exec(await printed(run.child, /"msg":"started"/))?.[1]);
  return { ...run, port };
}

/** The open rollout's record, byte for byte. */
export async function openRecord({ redis }: World) {
  const id = await redis.hget("rollout-bot:open", APP);
  return id && redis.hget(`rollout-bot:rollout:${id}`, "record");
}

/** Kills it at its first write in this phase, and loses that write. A record is stored before its writes. */
export function killIn(world: World, { child }: Released, phase: string) {
  return new Promise<void>((resolve) => {
    const stop = world.fleet.sandbox!.intercept(async (request) => {
      if (!isWrite(request) || JSON.parse((await openRecord(world)) ?? "{}").phase !== phase) return undefined;
      await end(child);
      stop();
      resolve();
      return { reset: true };
    });
  });
}
