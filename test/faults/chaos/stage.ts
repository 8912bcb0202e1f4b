// Three replicas on a Redis with an append-only file, the stand-ins, and the apps with their people.
import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { seededRandom } from "../../../src/sandbox/karmada/clock.js";
import { Rollouts } from "../../../src/store/rollouts.js";
import { startRedisServer } from "../../support/programs.js";
import { openWorld } from "../../support/world.js";
import { AOF, liftPace } from "../support.js";
import { Actor } from "./actor.js";
import { type App, firstRevision, objectsOf, surroundingsOf, type Way } from "./apps.js";
import { Configuration, IDLE } from "./configuration.js";
import { Recoveries } from "./recoveries.js";
import { startReplicas } from "./replicas.js";

const USERS = 120;

export async function openStage(ways: Way[], seed: number, breach: (text: string) => void) {
  // Rewritten early, or each restart of a long run would replay all that the queues ever did.
  const store = await startRedisServer(...AOF, "--auto-aof-rewrite-min-size", "4mb");
  const redis = new Redis(store.url, { retryStrategy: () => 100, maxRetriesPerRequest: null }).on("error", () => {});
  onTestFinished(() => (redis.disconnect(), store.close()));
  const plans = ways.map((way, app) => ({
    name: `shop${app}`,
    channel: `C0SHOP${app}`,
    way,
    users: Array.from({ length: USERS }, (_, user) => `U0A${app}N${user}`),
  }));
  const channels = [...plans, IDLE].map(({ channel }) => channel);
  const world = await openWorld({
    noBot: true,
    objects: IDLE.objects,
    env: { REDIS_URL: store.url },
    fleet: { seed },
    slack: {
      rateLimits: false,
      users: [...plans, IDLE].flatMap(({ users }) => users.map((id) => ({ id, name: id }))),
      channels: channels.map((id) => ({ id, name: id.toLowerCase(), botIsMember: true })),
    },
  });
  liftPace(redis, ["slack:update", ...channels.map((channel) => `slack:post:${channel}`)]);

  const apps = await Promise.all(
    plans.map(async (plan): Promise<App> => {
      const ns = await world.fleet.namespace();
      await ns.apply([...surroundingsOf(plan.way), ...objectsOf(firstRevision(plan.way))]);
      await ns.settled();
      return { ...plan, ns };
    }),
  );
  const actors = apps.map(
    (app, index) => new Actor(world, new Rollouts(redis), app, seededRandom(seed * 100 + index), breach),
  );
  for (const { app, pipeline, stable } of actors) if (app.way.by === "manifest") await pipeline.writeManifest(stable);
  const configuration = new Configuration(world, apps);
  await configuration.write();
  const replicas = (configuration.replicas = await startReplicas(world, 3));
  const recoveries = new Recoveries(replicas);
  const thaws: number[] = [];
  return { world, store, redis, actors, replicas, configuration, recoveries, thaws, random: seededRandom(seed) };
}
