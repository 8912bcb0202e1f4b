// What a large fleet costs the bot, on the Karmada stand-in.
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { sightingOf } from "../src/store/sightings.js";
import { median, ms, type Row, seconds, timed, until } from "./figures.js";
import { workloadsOf } from "./karmada-process.js";
import { AT_ONCE, waitsForClick, withRig } from "./scale.js";

const [STEADY, BURST] = [30, 60];
const CLICKS = 9;

export const guarded = (index: number) => ({
  ...AT_ONCE,
  guard: true,
  workloads: workloadsOf(`app-${index}`).map((name) => `deployment/${name}`),
});

export async function areGuarded(redis: Redis, apps: string[]) {
  for (const app of apps)
    await until(`${app}'s guard`, async () => (await sightingOf(redis, app))?.approved, { every: 200 });
}

export function manyGuardedApps(apps: number, clusters: number): Promise<Row[]> {
  const shape = { apps, clusters, replicas: 1, whole: { withConfiguration: STEADY + BURST } };
  const config = (index: number) => ({
    ...guarded(index),
    autoStart: true,
    steps: ["canary member1,member2,member3", "finalize"],
  });
  return withRig(shape, config, async (rig, karmada, redis) => {
    console.error("  The fleet runs.");
    await areGuarded(redis, karmada.names);
    await until("the bot to come to rest", async () => (await karmada.requests()).all === 0, { every: 5000 });
    const guarding = rig.peakMegabytes();
    console.error("  Its guards are set.");
    const restart = await timed(() => rig.restart());
    await until("the bot to come to rest", async () => (await karmada.requests()).all === 0, { every: 5000 });
    const before = rig.processorMs();
    await sleep(30_000);
    const [idle, idleMs] = [await karmada.requests(), rig.processorMs() - before];

    const release = async (moving: string[], everyMs: number) => {
      const [reactions, began] = [await rig.reactions(), rig.processorMs()];
      for (const app of moving) await Promise.all([karmada.push(app, "v2"), sleep(everyMs)]);
      for (const app of moving) await waitsForClick(redis, app, -1);
      const each = ms((rig.processorMs() - began) / moving.length);
      return `${await reactions()}; ${each} of processor time for each; ${rig.peakMegabytes().toFixed(0)} MB at the peak`;
    };
    const steady = await release(karmada.names.slice(0, STEADY), 2000);
    const burst = await release(karmada.names.slice(STEADY, STEADY + BURST), 500);
    const target = "reaction p99 under 250 ms, under 400 MB";
    return [
      [
        `${apps} guarded apps of three workloads on ${clusters} clusters, at rest`,
        "no request but the watches",
        `${idle.all} requests and ${ms(idleMs)} of processor time in 30 s; ready ${seconds(restart)} after a restart; ${guarding.toFixed(0)} MB while the guards were set`,
      ],
      ["The same while one is released to three clusters every 2 s", target, steady],
      ["The same while two are released every second", target, burst],
    ];
  });
}

export async function unrelatedObjects(): Promise<Row[]> {
  const cost = (unrelated: number) =>
    withRig(
      { apps: 1, clusters: 10, replicas: 1, unrelated, whole: { withConfiguration: 1 } },
      guarded,
      async (rig, karmada, redis) => {
        await areGuarded(redis, ["app-0"]);
        const before = rig.processorMs();
        await karmada.push("app-0", "v2");
        await rig.type("app-0", "canary all");
        await waitsForClick(redis, "app-0");
        return `${rig.peakMegabytes().toFixed(0)} MB and ${ms(rig.processorMs() - before)}`;
      },
    );
  return [
    [
      "Peak memory, and processor time of a canary, for one guarded app beside 100 and 1,000 unrelated ones",
      "no more for ten times as many",
      `${await cost(100)}; ${await cost(1000)}`,
    ],
  ];
}

export async function clickCost(): Promise<Row[]> {
  const cost = (clusters: number) =>
    withRig(
      { apps: 1, clusters, replicas: 1 },
      () => AT_ONCE,
      async (rig, karmada, redis) => {
        const atRest = () => until("rest", async () => (await karmada.requests()).all === 0, { every: 1000 });
        await rig.type("app-0", "canary all --tag v2");
        let turn = await waitsForClick(redis, "app-0");
        const [requests, times]: [number[], number[]] = [[], []];
        for (let member = 1; member <= CLICKS; member++) {
          await atRest();
          let all = 0;
          const isWritten = async () => {
            const seen = await karmada.requests();
            all += seen.all;
            return seen.writes > 0;
          };
          times.push(
            await timed(() => rig.type("app-0", `promote member${member}`).then(() => until("a write", isWritten))),
          );
          requests.push(all);
          turn = await waitsForClick(redis, "app-0", turn);
        }
        return `${median(requests)} requests and ${ms(median(times))}`;
      },
    );
  return [
    [
      "From `promote` of one cluster to its first write, with a canary in 20, 100 and 300",
      "does not grow",
      `${await cost(20)}; ${await cost(100)}; ${await cost(300)}`,
    ],
  ];
}
