// Real processes of the bot, and the moments at which to hit them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import type { ProcessRole } from "../../src/main/bot.js";
import type { Interceptor } from "../../src/sandbox/karmada/api/server.js";
import { key } from "../../src/store/redis.js";
import { end, printed, REDIS_SERVER } from "../support/programs.js";
import { MEMBERS, openWorld, type World, type WorldOptions } from "../support/world.js";

type Env = Record<string, string | undefined>;
export type KarmadaRequest = Parameters<Interceptor>[0];

export const STABLE = MEMBERS.map(() => ({ v1: 2 }));
export const CANARY = [{ v1: 2, v2: 1 }, { v1: 2 }, { v1: 2 }];
export const AOF = ["--appendonly", "yes", "--appendfsync", "always"];

export const WITHOUT_REDIS = REDIS_SERVER ? "" : " (needs redis-server)";

/** Runs the built program, until the test ends at the latest. */
export function runCli(env: Env, ...args: string[]) {
  const child = spawn(process.execPath, ["dist/cli.js", ...args], { env: { ...env, LOG_LEVEL: "info" } });
  onTestFinished(() => end(child));
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.on("data", (chunk: Buffer) => (output = (output + chunk.toString()).slice(-20_000)));
  return { child, output: () => output, exited: once(child, "close").then(([code]) => code as number | null) };
}

export async function startProcess(env: Env, role?: ProcessRole) {
  const run = runCli(env, "start", ...(role ? ["--role", role] : []));
  const port = Number(/"port":(\d+)/.exec(await printed(run.child, /"msg":"started"/))?.[1]);
  return { ...run, port };
}

/** Refills the bot's Slack budgets, which would otherwise set the pace of every test. */
export function liftPace(redis: Redis, buckets: string[]) {
  const refill = setInterval(() => void redis.del(buckets.map((name) => key("bucket", name))).catch(() => {}), 100);
  onTestFinished(() => clearInterval(refill));
}

export async function openFastWorld(options: WorldOptions = {}) {
  const world = await openWorld({ ...options, slack: { rateLimits: false, ...options.slack } });
  liftPace(world.redis, ["slack:update", "slack:post:C0DEPLOYS"]);
  return world;
}

export async function startCanary(world: World) {
  await world.type("canary member1 --tag v2");
  await world.offered(/Promote member1/);
}

export const isWrite = ({ method, query }: KarmadaRequest) => method !== "GET" && !query.has("dryRun");

/** Fills with the writes from now on. */
export function recordWrites(world: World) {
  const writes: string[] = [];
  world.fleet.sandbox!.intercept((request) => {
    if (isWrite(request)) writes.push(`${request.method} ${request.path}`);
    return undefined;
  });
  return writes;
}

/** Holds the next such request inside Karmada's door. `release` lets it in, or answers it with a fault. */
export function holdNext(world: World, matches: (request: KarmadaRequest) => boolean, count = 1) {
  let release!: (fault?: { reset: true }) => void;
  const released = new Promise<{ reset: true } | undefined>((resolve) => (release = resolve));
  const arrived = new Promise<void>((resolve) => {
    const stop = world.fleet.sandbox!.intercept((request) => {
      if (!matches(request)) return undefined;
      if (--count === 0) stop();
      resolve();
      return released;
    });
  });
  return { arrived, release };
}

export async function readiness(port: number) {
  const response = await fetch(`http://127.0.0.1:${port}/readyz`);
  return { status: response.status, ...((await response.json()) as Record<string, string>) };
}

/** Waits until the thread has one line for each entry of the audit log that people are told of. */
export async function expectWholeThread(world: World) {
  await world.until(async () => {
    const told = (await world.audit()).filter(({ kind, rollout }) => rollout && kind !== "write" && kind !== "refusal");
    const lines = world.thread().split("\n");
    expect(lines).toEqual(told.map(({ text }) => expect.stringContaining(text)));
  });
}
