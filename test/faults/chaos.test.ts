// Three replicas, a Redis with AOF and many rollouts under random faults. The seed fixes which faults are tried and
// what is rolled out; where each one lands is up to the processes.
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { dump } from "js-yaml";
import { expect, it, onTestFinished } from "vitest";
import { seededRandom } from "../../src/sandbox/karmada/clock.js";
import { readAudit } from "../../src/store/audit.js";
import { Rollouts } from "../../src/store/rollouts.js";
import { REDIS_SERVER, startRedisServer } from "../support/programs.js";
import { openWorld } from "../support/world.js";
import { Actor, WAYS } from "./chaos/actor.js";
import {
  expectGuardHeld,
  expectNothingLeft,
  expectRequestsCountOnce,
  expectWholeRecords,
  followWrites,
  postsIn,
} from "./chaos/checks.js";
import { faultsOf } from "./chaos/faults.js";
import { objectsOf } from "./chaos/pipeline.js";
import { startReplicas } from "./chaos/replicas.js";
import { AOF, WITHOUT_REDIS, liftPace } from "./support.js";

const FAULTS = Number(process.env.CHAOS_FAULTS ?? 30);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const APPS = FAULTS < 100 ? 5 : 12;
/** Kills with nothing else going wrong, to time what a kill alone costs. */
const LONE_KILLS = Math.floor(FAULTS / 80);
const GAP_MS = 220;

function figures(times: number[]) {
  const sorted = times.toSorted((a, b) => a - b);
  return times.length > 0
    ? `median ${sorted[times.length >> 1]} ms, longest ${sorted.at(-1)} ms, of ${times.length}`
    : "none";
}

async function openStage() {
  const store = await startRedisServer(...AOF);
  const redis = new Redis(store.url, { retryStrategy: () => 100, maxRetriesPerRequest: null }).on("error", () => {});
  onTestFinished(() => (redis.disconnect(), store.close()));
  const plans = Array.from({ length: APPS }, (_, app) => ({
    name: `shop${app}`,
    channel: `C0SHOP${app}`,
    way: WAYS[app % WAYS.length]!,
    users: Array.from({ length: 100 + Math.ceil(FAULTS / 3) }, (_, user) => `U0A${app}N${user}`),
  }));
  const world = await openWorld({
    noBot: true,
    env: { REDIS_URL: store.url },
    fleet: { seed: SEED },
    slack: {
      rateLimits: false,
      users: plans.flatMap(({ users }) => users.map((id) => ({ id, name: id }))),
      channels: plans.map(({ name, channel }) => ({ id: channel, name, botIsMember: true })),
    },
  });
  liftPace(redis, ["slack:update", ...plans.map(({ channel }) => `slack:post:${channel}`)]);

  const actors: Actor[] = [];
  for (const [index, plan] of plans.entries()) {
    const ns = await world.fleet.namespace();
    await ns.apply(objectsOf(plan.name, "v1"));
    actors.push(new Actor(world, new Rollouts(redis), { ...plan, ns }, seededRandom(SEED * 100 + index)));
  }
  await Promise.all(actors.map(({ app }) => app.ns.settled()));
  const apps = actors.map(({ app: { name, channel, users, ns, way } }) => [
    name,
    { namespace: ns.name, channel, deployers: users, ...way.config },
  ]);
  await world.write("rollout.yaml", dump({ apps: Object.fromEntries(apps) }));
  const replicas = await startReplicas(world, 3);
  return { world, store, redis, actors, replicas, random: seededRandom(SEED), recoveries: [] as number[] };
}

it.skipIf(!REDIS_SERVER)(
  `loses nothing under ${FAULTS} faults (seed ${SEED})${WITHOUT_REDIS}`,
  async () => {
    const stage = await openStage();
    const { world, redis, actors, replicas, random, recoveries } = stage;
    onTestFinished(() => {
      replicas.stopRestarting();
      // A replica that is dead or frozen cannot acknowledge.
      const { violations } = world.slack;
      violations.splice(0, Infinity, ...violations.filter((each) => !each.includes("not acknowledged")));
    });
    const writes = followWrites(world);
    const faults = faultsOf(stage);
    const counts = Object.fromEntries(Object.keys(faults).map((kind) => [kind, 0]));
    const total = () => Object.values(counts).reduce((sum, count) => sum + count);
    const inject = async (kind: keyof typeof faults) => {
      if (await faults[kind][1]()) counts[kind]!++;
    };
    const allAreUp = () => expect.poll(() => replicas.idle().length, { timeout: 90_000 }).toBe(3);

    await allAreUp();
    for (const { pipeline } of actors) await pipeline?.untilGuarded();
    let storming = true;
    const acting = Promise.all(
      actors.map(async (actor) => {
        while (storming) await actor.rollOut();
      }),
    );
    acting.catch(() => (storming = false));
    while (storming && recoveries.length < LONE_KILLS)
      await inject("kill -9 between a record and its write").then(allAreUp);
    const lone = recoveries.splice(0);

    const kinds = Object.keys(faults) as (keyof typeof faults)[];
    const injected: Promise<void>[] = [];
    const shuffled = (some: typeof kinds) =>
      some
        .map((kind) => [random(), kind] as const)
        .sort(([a], [b]) => a - b)
        .map(([, kind]) => kind);
    const round = () => kinds.flatMap((kind) => Array<typeof kind>(Math.floor(faults[kind][0] + random())).fill(kind));
    for (let deck: typeof kinds = []; storming; await sleep(GAP_MS)) {
      const missing = kinds.filter((kind) => counts[kind] === 0);
      if (missing.length === 0 && total() >= FAULTS) break;
      if (deck.length === 0) deck = shuffled(injected.length === 0 || total() >= FAULTS ? missing : round());
      injected.push(inject(deck.pop()!));
    }
    storming = false;
    // Silent watches would otherwise be given up only after their timeout.
    world.fleet.sandbox!.dropWatches();
    await Promise.all([acting, ...injected]);
    await allAreUp();

    const ended = actors.flatMap((actor) => actor.ended);
    console.log(
      [
        `${total()} faults, seed ${SEED}; ${ended.length} rollouts of ${APPS} apps (${actors.flatMap((actor) => (actor.pipeline ? actor.ended : [])).length} under a guard), ${ended.filter(({ spec }) => spec.outcome?.kind === "finalized").length} finalized`,
        ...Object.entries(counts).map(([kind, count]) => `${String(count).padStart(6)}  ${kind}`),
        `A killed worker's rollout wrote again, with no other fault: ${figures(lone)}`,
        `The same among all the other faults: ${figures(recoveries)}`,
      ].join("\n"),
    );
    expect(replicas.crashes).toEqual([]);
    for (const actor of actors) await expectGuardHeld(actor);
    for (const actor of actors) await expectNothingLeft(actor);
    await expect.poll(() => redis.exists("rollout-bot:undelivered", "rollout-bot:open", "rollout-bot:due")).toBe(0);
    const audit = [];
    for await (const entry of readAudit(redis)) audit.push(entry);
    for (const actor of actors) {
      expectRequestsCountOnce(world, audit, actor);
      expectWholeRecords(audit, postsIn(world), writes, actor);
    }
    expect(audit.filter(({ kind }) => kind === "ending")).toHaveLength(ended.length);
  },
  400_000 + FAULTS * 2000,
);
