// Every kind of fault. Each resolves with whether it hit anything, and only then does it count.
import { setTimeout as sleep } from "node:timers/promises";
import type { Interceptor as KarmadaInterceptor } from "../../../src/sandbox/karmada/api/server.js";
import type { Interceptor as SlackInterceptor } from "../../../src/sandbox/slack/web-api.js";
import type { startRedisServer } from "../../support/programs.js";
import type { World } from "../../support/world.js";
import type { Actor } from "./actor.js";
import type { Replica, Replicas, Write } from "./replicas.js";

export interface Target {
  world: World;
  store: Awaited<ReturnType<typeof startRedisServer>>;
  replicas: Replicas;
  actors: Actor[];
  random: () => number;
  /** Milliseconds from each kill before a write until that app's next write. */
  recoveries: number[];
}

/** How long a fault lies in wait for a request. */
const AMBUSH_MS = 4000;

export function faultsOf({ world, store, replicas, actors, random, recoveries }: Target) {
  const karmada = world.fleet.sandbox!;
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)]!;
  const between = (least: number, most: number) => sleep(least + random() * (most - least));

  async function ambush<T>(lay: (hit: (what: T) => void) => () => void, patience = AMBUSH_MS) {
    let lift = () => {};
    const hit = new Promise<T>((resolve) => (lift = lay((what) => (lift(), resolve(what)))));
    return Promise.race([hit, sleep(patience, undefined, { ref: false })]).finally(() => lift());
  }
  const trap = (takes: (write: Write) => boolean, keeps: boolean, patience?: number) =>
    ambush<Write>((hit) => {
      const each = (write: Write) => takes(write) && (hit(write), keeps);
      replicas.traps.add(each);
      return () => void replicas.traps.delete(each);
    }, patience);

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
    const write = await trap(({ replica }) => claim(replica), true);
    if (write) await harm(write);
    return write !== undefined;
  };
  async function freeze(replica: Replica, onWaking = () => {}) {
    replica.run.child.kill("SIGSTOP");
    const thawed = between(3500, 6000).then(() => {
      onWaking();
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
    await harm();
    redisIsOut = false;
    return true;
  };
  const karmadaFault =
    (fault: () => Awaited<ReturnType<KarmadaInterceptor>>, writesOnly = false) =>
    async () =>
      (await ambush<true>((hit) =>
        karmada.intercept(({ method }) => (writesOnly && method === "GET" ? undefined : (hit(true), fault()))),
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
      atWrite(async ({ replica, namespace }) => {
        replica.run.child.kill("SIGKILL");
        const killedAt = Date.now();
        await replica.run.exited;
        const next = await trap((write) => write.namespace === namespace, false, 60_000);
        // Another replica may have made that write already, and it may have been the app's last.
        const isOver = !next && !actors.find(({ app }) => app.ns.name === namespace)!.current;
        if (!isOver) recoveries.push(Date.now() - killedAt);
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
    "Slack redelivery": [3, byActor((actor) => actor.redeliver())],
    "Slack socket dropped": [
      1,
      atOnce(() => (random() < 0.5 ? world.slack.dropSockets() : world.slack.askToReconnect())),
    ],
    "card deleted": [1, byActor(async (actor) => actor.deleteCard())],
    "channel archived": [0.5, byActor((actor) => actor.archive(between(500, 2500)))],
    "Promote and Abort together": [2, byActor((actor) => actor.clickBoth())],
  } satisfies Record<string, [number, () => Promise<boolean>]>;
}
