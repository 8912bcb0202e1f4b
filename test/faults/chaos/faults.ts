// Every kind of fault. Each resolves with whether it hit anything, and only then does it count.
import { setTimeout as sleep } from "node:timers/promises";
import type { Interceptor as KarmadaInterceptor } from "../../../src/sandbox/karmada/api/server.js";
import type { Interceptor as SlackInterceptor } from "../../../src/sandbox/slack/web-api.js";
import type { startRedisServer } from "../../support/programs.js";
import type { World } from "../../support/world.js";
import type { Actor } from "./actor.js";
import type { Configuration } from "./configuration.js";
import type { Recoveries } from "./recoveries.js";
import type { Replica, Replicas, Write } from "./replicas.js";

export interface Target {
  world: World;
  store: Awaited<ReturnType<typeof startRedisServer>>;
  replicas: Replicas;
  actors: Actor[];
  random: () => number;
  configuration: Configuration;
  recoveries: Recoveries;
  /** When each frozen replica was let go on. */
  thaws: number[];
}

/** How long a fault lies in wait for a request. */
const AMBUSH_MS = 4000;

export type Faults = ReturnType<typeof faultsOf>;
export type FaultKind = keyof Faults;

export function faultsOf({ world, store, replicas, actors, random, configuration, recoveries, thaws }: Target) {
  const karmada = world.fleet.sandbox!;
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)]!;
  const between = (least: number, most: number) => sleep(least + random() * (most - least));

  async function ambush<T>(lay: (hit: (what: T) => void) => () => void) {
    let lift = () => {};
    const hit = new Promise<T>((resolve) => (lift = lay((what) => (lift(), resolve(what)))));
    return Promise.race([hit, sleep(AMBUSH_MS, undefined, { ref: false })]).finally(() => lift());
  }
  const trap = (takes: (write: Write) => boolean) =>
    ambush<Write>((hit) => {
      const each = (write: Write) => takes(write) && (hit(write), true);
      replicas.traps.add(each);
      return () => void replicas.traps.delete(each);
    });

  /** One replica is always left alone. */
  const claim = (replica?: Replica) =>
    replica !== undefined && !replica.busy && replicas.idle().length > 1 && (replica.busy = true);
  const anyReplica = (harm: (replica: Replica) => unknown) => async () => {
    const replica = pick(replicas.idle());
    if (!claim(replica)) return false;
    await harm(replica);
    return true;
  };
  const atWrite = (harm: (write: Write) => unknown) => async () => {
    const write = await trap(({ replica }) => claim(replica));
    if (write) await harm(write);
    return write !== undefined;
  };
  async function freeze(replica: Replica, onWaking = () => {}) {
    replica.run.child.kill("SIGSTOP");
    const thawed = between(3500, 6000).then(() => {
      onWaking();
      thaws.push(Date.now());
      replica.run.child.kill("SIGCONT");
      replica.busy = false;
    });
    for (const actor of actors) actor.thawed = Promise.all([actor.thawed, thawed]);
    await thawed;
  }

  let redisIsOut = false;
  const redisFault = (harm: () => Promise<unknown>) => async () => {
    if (redisIsOut) return false;
    redisIsOut = true;
    await recoveries.withoutRedis(harm);
    redisIsOut = false;
    return true;
  };
  /** A fault that only the test's own client meets would prove nothing. */
  const isPipelines = (path: string) =>
    actors.some(({ app, pipeline }) => pipeline.isWriting && path.includes(app.ns.name));
  const karmadaFault =
    (fault: () => Awaited<ReturnType<KarmadaInterceptor>>, writesOnly = false) =>
    async () =>
      (await ambush<true>((hit) =>
        karmada.intercept(({ method, path }) =>
          (writesOnly && method === "GET") || isPipelines(path) ? undefined : (hit(true), fault()),
        ),
      )) ?? false;
  const slackFault = (fault: () => Awaited<ReturnType<SlackInterceptor>>) => async () =>
    (await ambush<true>((hit) => world.slack.intercept(() => (hit(true), fault())))) ?? false;
  const atOnce = (harm: () => void) => async () => (harm(), true);
  const byActor = (harm: (actor: Actor) => Promise<boolean>) => async () => {
    const first = Math.floor(random() * actors.length);
    for (const actor of [...actors.slice(first), ...actors.slice(0, first)]) if (await harm(actor)) return true;
    return false;
  };

  /** Each with how often it is in a round. */
  return {
    "kill -9 at any point": [1, anyReplica(({ run }) => run.child.kill("SIGKILL"))],
    "kill -9 between a record and its write": [
      1,
      atWrite(({ replica: { run }, namespace }) => {
        run.child.kill("SIGKILL");
        return recoveries.time(
          run,
          actors.find(({ app }) => app.ns.name === namespace)!,
        );
      }),
    ],
    "kill -9 between a write and the next record": [
      2,
      atWrite((write) => (write.replica.run.child.kill("SIGKILL"), write.forward())),
    ],
    "frozen at any point": [1, anyReplica(freeze)],
    "frozen, then a late write": [2, atWrite((write) => freeze(write.replica, () => write.forward()))],
    SIGTERM: [1, anyReplica(({ run }) => run.child.kill("SIGTERM"))],
    "Redis restarted": [1, redisFault(() => store.stop().then(store.start))],
    "Redis away": [
      0.5,
      redisFault(() =>
        store
          .stop()
          .then(() => between(500, 2500))
          .then(store.start),
      ),
    ],
    "Redis stopped": [
      0.5,
      redisFault(async () => (store.signal("SIGSTOP"), await between(500, 5000), store.signal("SIGCONT"))),
    ],
    "Karmada 409": [3, karmadaFault(() => ({ status: 409 }), true)],
    "Karmada 410": [1, atOnce(() => karmada.dropWatches({ expire: true }))],
    "Karmada 429": [3, karmadaFault(() => ({ status: 429 }))],
    "Karmada 5xx": [3, karmadaFault(() => ({ status: pick([500, 502, 503, 504]), after: random() < 0.5 }))],
    "Karmada reset": [3, karmadaFault(() => ({ reset: true, after: random() < 0.5 }))],
    "Karmada watches reset": [1, atOnce(() => karmada.dropWatches())],
    "Karmada watches silent": [0.5, atOnce(() => karmada.silenceWatches())],
    "Slack 429": [3, slackFault(() => ({ status: 429, retryAfter: 1 }))],
    "Slack 5xx": [2, slackFault(() => pick([{ status: 500 }, { status: 503 }, { error: "internal_error" }]))],
    "Slack reply lost": [4, slackFault(() => "lose-reply")],
    "Slack redelivery": [3, byActor((actor) => actor.people.redeliver())],
    "Slack socket dropped": [
      1,
      atOnce(() => (random() < 0.5 ? world.slack.dropSockets() : world.slack.askToReconnect())),
    ],
    "card deleted": [1, byActor(async (actor) => actor.deleteCard())],
    "channel archived": [0.5, byActor((actor) => actor.archive(between(500, 2500)))],
    "rollout.yaml changed": [0.5, () => configuration.change()],
    "rollout.yaml broken, then mended": [0.25, () => configuration.breakAndMend()],
    "Promote and Abort together": [2, byActor((actor) => actor.clickBoth())],
  } satisfies Record<string, [number, () => Promise<boolean>]>;
}
