// Many rollouts and many clusters, on the Karmada stand-in.
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { readAudit } from "../src/store/audit.js";

import { Rollouts } from "../src/store/rollouts.js";
import { type Row, seconds, spread, until } from "./figures.js";
import { startKarmadaProcess } from "./karmada-process.js";
import { APPROVER, type Rig, startRig } from "./rig.js";

export const AT_ONCE = { rolloutStrategy: { type: "All" } };

export async function withRig<T>(
  shape: Parameters<typeof startKarmadaProcess>[0],
  config: (index: number) => object,
  work: (rig: Rig, karmada: Awaited<ReturnType<typeof startKarmadaProcess>>, redis: Redis) => Promise<T>,
) {
  const karmada = await startKarmadaProcess(shape);
  const rig = await startRig(karmada.kubeconfig, karmada.apps(config));
  const redis = new Redis(rig.env.REDIS_URL);
  try {
    return await work(rig, karmada, redis);
  } finally {
    redis.disconnect();
    await rig.stop();
    await karmada.stop();
  }
}

/** By the record, because the cards of hundreds of rollouts wait their turn under Slack's limits. */
export function waitsForClick(redis: Redis, app: string, afterTurn = 0) {
  const isWaiting = async () => {
    const rollout = (await new Rollouts(redis).open(app))?.rollout;
    return rollout?.status.waiting?.kind === "click" && rollout.status.turn > afterTurn && rollout.status.turn;
  };
  return until(`${app} to wait for a click`, isWaiting, { every: 100 });
}

export async function writesPerStep(): Promise<Row[]> {
  const steps = ["canary all --tag v2", "wave all 50 --surge 100%", "promote all"];
  const count = (clusters: number) =>
    withRig(
      { apps: 1, clusters, replicas: 4 },
      () => AT_ONCE,
      async (rig, karmada, redis) => {
        const [writes, attempts]: number[][] = [[], []];
        let [turn, recorded] = [0, 0];
        await karmada.requests();
        for (const step of steps) {
          await rig.type("app-0", step);
          turn = await waitsForClick(redis, "app-0", turn);
          await sleep(1000);
          let all = 0;
          for await (const { kind } of readAudit(redis)) if (kind === "write") all++;
          writes!.push(all - recorded);
          recorded = all;
          // More, where a deletion meets a change of status and is tried again.
          attempts!.push((await karmada.requests()).writes);
        }
        return `${writes!.join(", ")} for ${clusters} clusters (in ${attempts!.join(", ")} requests)`;
      },
    );
  return [
    [
      "Writes for a canary, a wave step and a promotion",
      "the same for 3 and 300 clusters",
      `${await count(3)}; ${await count(300)}`,
    ],
  ];
}

export function underSlackLimits(): Promise<Row[]> {
  const fate = (index: number) =>
    index % 10 === 3 ? "failed and was undone" : index % 10 === 7 ? "needs approval" : "healthy at 100%";
  const withApprovers = (index: number) => (fate(index) === "needs approval" ? { approvers: [APPROVER] } : {});
  return withRig({ apps: 100, clusters: 3, replicas: 4 }, withApprovers, async (rig, { names }, redis) => {
    const start = Date.now();
    const command = (index: number) => {
      if (fate(index) === "needs approval") return "canary member1 --tag v2 --wait 5";
      return `wave all 25,50,100 --wait 5 --tag v2${fate(index) === "healthy at 100%" ? "" : "-missing"}`;
    };
    await Promise.all(names.map((app, index) => rig.type(app, command(index))));
    await Promise.all(
      names.map((app, index) => until(app, () => rig.card(app)?.text === `${app}: ${fate(index)}`, { every: 1000 })),
    );
    const allRight = Date.now() - start;

    const sent = rig.slack.calls.filter(({ ok, method }) => ok && method.startsWith("chat."));
    const lags = { thread: [] as number[], card: [] as number[] };
    for await (const { kind, app, at } of readAudit(redis)) {
      if (kind !== "alert" && kind !== "approval-request") continue;
      const after = sent.filter(({ time, args }) => time >= at && args.channel === rig.channelOf(app!));
      lags.thread.push(after.find(({ args }) => String(args.reply_broadcast) === "true")!.time - at);
      lags.card.push(
        after.find(({ method, args }) => method === "chat.update" && /failed|approval/.test(String(args.text)))!.time -
          at,
      );
    }
    const limited = rig.slack.calls.filter(({ error }) => /rate/.test(error ?? "")).length;
    const worst = (values: number[]) => seconds(Math.max(...values));
    return [
      [
        "100 rollouts at once under Slack's rate limits; 10 fail and 10 need approval",
        "approvals and failures first; every card ends right",
        `those ${lags.card.length} in the channel within ${worst(lags.thread)} and on their cards within ${worst(lags.card)}; all 100 cards right after ${seconds(allRight)}; ${limited} calls answered 429`,
      ],
    ];
  });
}

export function acknowledgements(): Promise<Row[]> {
  return withRig(
    { apps: 50, clusters: 10, replicas: 2 },
    () => ({}),
    async (rig, { names }) => {
      const commands = [
        "status",
        "canary member1 --tag v2",
        "clusters",
        "history",
        "plan wave all --tag v2",
        "cnary member1",
        "pause",
        "resume",
      ];
      const acks: Promise<{ ackMs: number }>[] = [];
      const start = performance.now();
      for (let index = 0; index < 2000; index++) {
        await sleep(start + index * 10 - performance.now());
        acks.push(rig.type(names[(index * 7) % names.length]!, commands[index % commands.length]!));
      }
      return [
        [
          "Acknowledgement, at 100 commands a second",
          "p99 under 50 ms",
          spread((await Promise.all(acks)).map(({ ackMs }) => ackMs)),
        ],
      ];
    },
  );
}
