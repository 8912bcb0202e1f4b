// Rollouts of three apps while the bot, Redis and Karmada's controller manager are killed. FAULTS_SEED sets the moments.
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { dump } from "js-yaml";
import { expect, it, onTestFinished, vi } from "vitest";
import { seededRandom } from "../../src/sandbox/karmada/clock.js";
import { textOf } from "../../src/sandbox/slack/index.js";
import { Rollouts } from "../../src/store/rollouts.js";
import { AOF, liftPace, startProcess } from "../faults/support.js";
import type { TestNamespace } from "../support/fleet-namespace.js";
import type { TestPod } from "../support/fleet-pods.js";
import { sixEach } from "../support/probe-app.js";
import { end, REDIS_SERVER, startRedisServer } from "../support/programs.js";
import { DEPLOYER, MEMBERS, openWorld, type World } from "../support/world.js";
import { CAN_KILL_MANAGER, killManager } from "./controller-manager.js";

const SEED = Number(process.env.FAULTS_SEED ?? 1);
/** For so long, an app that is through its releases starts them over. */
const STORM_MS = 150_000;
const STUCK = { timeout: 180_000, interval: 100 };
const SIZE = 2;
/** How a start fails when Redis is away, or goes while it lasts. */
const NO_REDIS =
  /^rollout-bot: (REDIS_URL: cannot use|Stream isn't writeable|Connection is closed|Reached the max retries)/m;

interface Release {
  command: string;
  /** Where its pods may start. */
  clusters: string[];
  /** Pods on top of SIZE: the surge, and any canary. */
  extra: number;
  /** Typed once the release has `readyPods`, or else one. */
  decision?: string;
  readyPods?: number;
  ending: "finalized" | "aborted" | "failed and was undone";
}

const ABORT = { decision: "abort", ending: "aborted" } as const;
const FINALIZE = { decision: "finalize --wait 0", ending: "finalized", clusters: MEMBERS } as const;
const APPS: Record<string, { config?: object; releases: Release[] }> = {
  waves: {
    releases: [
      { command: "wave member1,member2 50", clusters: ["member1", "member2"], extra: 1, ...ABORT },
      { command: "wave all 50,100", extra: 1, ...FINALIZE },
    ],
  },
  canaries: {
    releases: [
      { command: "canary member2", extra: 2, ...FINALIZE },
      // Turned back in mid-roll, a busy Deployment controller may count a deleted pod as available, and go one short.
      { command: "rolling member3", clusters: ["member3"], extra: 1, readyPods: SIZE, ...ABORT },
    ],
  },
  guarded: {
    config: { guard: true, steps: ["canary member1 --wait 0", "rolling all --wait 0", "finalize"] },
    releases: [
      { command: "start", clusters: MEMBERS, extra: 2, ending: "finalized" },
      { command: "start", clusters: ["member1"], extra: 1, ending: "failed and was undone" },
    ],
  },
};

const channelOf = (app: string) => `C0${app.toUpperCase()}`;
const tagOf = ({ image }: TestPod) => image.split(":").at(-1)!;
const objectsOf = (name: string, tag: string) =>
  sixEach({ name, replicas: SIZE, image: `registry.example/shop/http-probe:${tag}` });

/** The people and the pipeline of one app. One witness sees all its releases, so no pod falls between two. */
function teamOf({ slack }: World, rollouts: Rollouts, name: string, ns: TestNamespace) {
  const witness = ns.witness();
  const messages = () => slack.messages(channelOf(name)).filter(({ thread_ts }) => !thread_ts);
  const cards = () => messages().filter(({ blocks }) => blocks?.[0]?.type === "header");
  const says = (text: string) =>
    vi.waitFor(
      () => expect(messages().map((each) => textOf(each))).toContainEqual(expect.stringContaining(text)),
      STUCK,
    );
  const allowed = new Map(MEMBERS.map((member) => [member, new Set(["v1"])]));
  const ended: string[] = [];
  let approved = "v1";

  /** A command dies with the bot or finds no Redis, so it is typed until it has counted. */
  async function insist(text: string, hasCounted: () => Promise<unknown>) {
    for (const began = Date.now(); !(await hasCounted());) {
      const answer = textOf(slack.ephemerals(DEPLOYER).at(-1));
      expect(Date.now() - began, `${name}: ${text}; the last answer: ${answer}`).toBeLessThan(STUCK.timeout);
      await slack.command(DEPLOYER, channelOf(name), text).catch(() => {});
      await vi.waitUntil(hasCounted, { timeout: 5000, interval: 100 }).catch(() => {});
    }
  }

  function expectConfined() {
    for (const [member, { started, fewestReady }] of Object.entries(witness.report())) {
      const strays = started.map(tagOf).filter((tag) => !allowed.get(member)!.has(tag));
      expect({ strays, fewestReady }, `${name} in ${member}`).toEqual({ strays: [], fewestReady: SIZE });
    }
  }

  async function rollOut({ command, clusters, extra, decision, readyPods = 1, ending }: Release) {
    const tag = `${ending === "failed and was undone" ? "missing" : "v"}${ended.length + 2}`;
    const own = ns.witness();
    if (command === "start") {
      await ns.apply(objectsOf(name, tag)[0]);
      await says(`:${tag}\``);
    }
    expectConfined();
    for (const member of clusters) allowed.get(member)!.add(tag);
    const latest = async () => (await rollouts.openIds())[name] ?? (await rollouts.history(name, 0, 1))[0]?.id;
    const opened = () => latest().then((id) => (id === ended.at(-1) ? undefined : id));
    await insist(command === "start" ? command : `${command} --tag ${tag} --wait 0`, opened);
    const id = (await opened())!;
    const card = () => textOf(cards().find((each) => textOf(each).includes(`rollout ${id}`)));

    if (decision) {
      const ready = () => MEMBERS.flatMap((member) => ns.pods(member).filter((pod) => pod.ready)).map(tagOf);
      const readyNow = () => ready().filter((each) => each === tag).length;
      await vi.waitFor(() => expect(readyNow(), card()).toBeGreaterThanOrEqual(readyPods), STUCK);
      await insist(decision, async () => {
        const { spec } = (await rollouts.get(id))!.rollout;
        return spec.outcome ?? spec.queue.some(({ kind }) => kind === "finalize");
      });
    }
    await vi.waitFor(() => expect(card(), card()).toMatch(/^.*: (finalized|aborted|failed and was undone)\n/), STUCK);
    expect(card(), card()).toMatch(new RegExp(`^.*: ${ending}\n`));
    ended.push(id);

    const known = [approved, tag];
    if (ending === "finalized") approved = tag;
    for (const member of MEMBERS) {
      const where = `${name} in ${member} after ${command} of ${tag}`;
      // A canary's pod may outlast its Deployment by a moment.
      await expect.poll(() => ns.pods(member).map(tagOf), { message: where }).toEqual(Array(SIZE).fill(approved));
      const { started, mostPods, mostLastingPods } = own.report()[member]!;
      const strays = started.map(tagOf).filter((each) => !clusters.includes(member) || !known.includes(each));
      expect(strays, where).toEqual([]);
      expect(mostLastingPods, where).toBeLessThanOrEqual(SIZE + extra);
      // In Kubernetes's own roll two ReplicaSets act at once, so on a busy machine a new pod may come just before an old one goes.
      expect(mostPods, where).toBeLessThanOrEqual(SIZE + extra + 1);
    }
  }

  async function expectAtRest() {
    const kinds = ["Deployment", "PropagationPolicy", "OverridePolicy", "ResourceBinding", "Work"] as const;
    const objects = (await Promise.all(kinds.map((kind) => ns.list(kind)))).flat();
    expect(objects.map(({ metadata }) => metadata.name).filter((each) => /-rollout-\w{6}/.test(each))).toEqual([]);
    // A pipeline reverts what was rejected, which starts no pod.
    const quiet = ns.witness();
    if (APPS[name]!.config) await ns.apply(objectsOf(name, approved)[0]);
    await ns.settled();
    expect((await ns.get("Deployment", name)).spec.template.spec.containers[0].image).toMatch(RegExp(`:${approved}$`));
    expect(Object.values(quiet.report()).flatMap(({ started }) => started)).toEqual([]);
    expect(cards()).toHaveLength(ended.length);
    expectConfined();
  }

  return { name, ended, says, rollOut, expectAtRest };
}

it.skipIf(!REDIS_SERVER || !CAN_KILL_MANAGER)(
  `rollouts keep their bounds and end as decided while the bot, Redis and Karmada's controllers are killed (seed ${SEED})`,
  async () => {
    const names = Object.keys(APPS);
    const store = await startRedisServer(...AOF);
    const redis = new Redis(store.url, { retryStrategy: () => 100, maxRetriesPerRequest: null }).on("error", () => {});
    onTestFinished(() => (redis.disconnect(), store.close()));
    const channels = names.map((name) => ({ id: channelOf(name), name, botIsMember: true }));
    const slack = { rateLimits: false, channels };
    const world = await openWorld({ objects: [], noBot: true, env: { REDIS_URL: store.url }, slack });
    onTestFinished(() => {
      // A bot that is dead cannot acknowledge.
      const { violations } = world.slack;
      violations.splice(0, Infinity, ...violations.filter((each) => !each.includes("not acknowledged")));
    });
    liftPace(redis, ["slack:update", ...channels.map(({ id }) => `slack:post:${id}`)]);

    const apps: Record<string, object> = {};
    const teams = await Promise.all(
      names.map(async (name) => {
        const ns = await world.fleet.namespace();
        await ns.apply(objectsOf(name, "v1"));
        await ns.settled();
        apps[name] = { namespace: ns.name, channel: channelOf(name), deployers: [DEPLOYER], ...APPS[name]!.config };
        return teamOf(world, new Rollouts(redis), name, ns);
      }),
    );
    await world.write("rollout.yaml", dump({ apps }));
    let bot = await startProcess(world.env);
    await teams.at(-1)!.says("is guarded");

    /** Each kills its process, and returns the way to start it again. `gap` is the mean time that it then runs. */
    const faults = {
      bot: {
        gap: 14_000,
        kill: async () => {
          await end(bot.child);
          expect(bot.child.signalCode, bot.output()).toBe("SIGKILL");
          // It does not start without Redis, and Kubernetes would try again.
          const start = (): Promise<unknown> =>
            startProcess(world.env).then(
              (started) => (bot = started),
              (error: Error) => (NO_REDIS.test(error.message) ? start() : Promise.reject(error)),
            );
          return start;
        },
      },
      Redis: { gap: 20_000, kill: () => store.stop().then(() => store.start) },
      "controller manager": { gap: 24_000, kill: async () => killManager(world.fleet) },
    };
    const over = new AbortController();
    const { signal } = over;
    const began = Date.now();
    const kills: Record<string, number> = {};
    const storms = Object.entries(faults).map(async ([victim, { gap, kill }], index) => {
      const random = seededRandom(SEED * 10 + index);
      kills[victim] = 0;
      while (await sleep(gap * (0.5 + random()), true, { signal }).catch(() => false)) {
        const restart = await kill();
        kills[victim]++;
        await sleep(random() * 3000);
        await restart();
      }
    });
    const work = teams.map(async ({ name, ended, rollOut }) => {
      const { releases } = APPS[name]!;
      while (!signal.aborted && (ended.length < releases.length || Date.now() - began < STORM_MS))
        await rollOut(releases[ended.length % releases.length]!);
    });
    // However this ends, the controller manager is running again by then.
    const calm = () => (over.abort(), Promise.allSettled(storms));
    onTestFinished(() => calm().then(() => {}));
    await Promise.all([Promise.all(work).finally(calm), ...storms]);

    console.log(`Kills: ${JSON.stringify(kills)}; rollouts: ${teams.map(({ ended }) => ended.length).join(", ")}`);
    for (const team of teams) await team.expectAtRest();
    expect(await new Rollouts(redis).openIds()).toEqual({});
    expect(bot.child.exitCode, bot.output()).toBeNull();
    expect(Math.min(...Object.values(kills))).toBeGreaterThanOrEqual(3);
  },
  780_000,
);
