// Every command, view and subcommand, from the request to its answer.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Redis } from "ioredis";
import { AUDIT_FORMAT } from "../src/store/commit.js";
import { key } from "../src/store/redis.js";
import { Rollouts } from "../src/store/rollouts.js";
import { median, ms, timed, until } from "./figures.js";
import { areGuarded, guarded } from "./fleet.js";
import { APPROVER, peakMegabytes, type Rig } from "./rig.js";
import { waitsForClick, withRig } from "./scale.js";

const REPEATS = 7;

export interface Size {
  apps: number;
  clusters: number;
  entries: number;
}

/** Copies of a real ending and real entries, as years of use would leave. */
async function age(redis: Redis, app: string, entries: number) {
  const ended = (await redis.lindex(key("endings", app), 0))!;
  const entry = JSON.stringify({
    format: AUDIT_FORMAT,
    at: Date.now(),
    app,
    kind: "decision",
    text: "member1 is healthy (canary).",
  });
  for (let done = 0; done < entries; done += 1000) {
    const batch = redis.pipeline().rpush(key("endings", app), ...Array<string>(50).fill(ended));
    for (let index = 0; index < 1000; index++) batch.xadd(key("audit"), "*", "entry", entry);
    await batch.exec();
  }
}

async function subcommand(rig: Rig, ...args: string[]) {
  let peak = 0;
  const time = await timed(async () => {
    const child = spawn(process.execPath, ["dist/cli.js", ...args], {
      env: rig.env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    let tail = "";
    child.stdout.on("data", (chunk) => (tail = (tail + chunk).slice(-2000)));
    const watching = setInterval(() => {
      try {
        peak = peakMegabytes(child.pid!) || peak;
      } catch {
        // It has just ended.
      }
    }, 10);
    const [code] = await once(child, "exit");
    clearInterval(watching);
    if (code !== 0) throw new Error(`${args.join(" ")} ended with ${code}:\n${tail}`);
  });
  return `${ms(time)}, ${peak.toFixed(0)} MB`;
}

function stopwatch(rig: Rig, redis: Redis) {
  const samples = new Map<string, number[]>();
  const sample = async (name: string, work: () => Promise<unknown>) =>
    samples.set(name, [...(samples.get(name) ?? []), await timed(work)]);
  return {
    sample,
    answered: (app: string, text: string, name = `\`${text.split(" ")[0]}\``, by?: string) =>
      sample(name, async () => {
        const answer = await rig.ask((user) => rig.type(app, text, user), by);
        if (answer.startsWith("🚫")) throw new Error(`${text}: ${answer}`);
      }),
    carded: (app: string, text: string, name = `\`${text.split(" ")[0]}\``) => {
      const before = rig.card(app)?.ts;
      return sample(`${name}, to its card`, () =>
        rig.type(app, text).then(() => until(`a card for ${text}`, () => rig.card(app)?.ts !== before, { every: 1 })),
      );
    },
    closed: (app: string) =>
      until(`${app} to close`, async () => !(await redis.hexists(key("open"), app)), { every: 50 }),
    medians: () => new Map([...samples].map(([name, values]) => [name, ms(median(values))])),
  };
}

/** Of apps with a guard, three workloads, a ConfigMap, a route and steps. */
export function guardedCommandTimes({ apps, clusters }: Size): Promise<Map<string, string>> {
  const steps = ["canary member1 --weight 5", "finalize"];
  const config = (index: number) => ({
    ...guarded(index),
    ...(index < REPEATS && { route: `app-${index}`, routeDelay: 0, approvers: [APPROVER], steps }),
  });
  const shape = { apps, clusters, replicas: 1, whole: { withConfiguration: REPEATS, routed: true } };
  return withRig(shape, config, async (rig, karmada, redis) => {
    const { answered, carded, closed, medians } = stopwatch(rig, redis);
    const waitsFor = (app: string, code: string) =>
      until(
        `${app}: ${code}`,
        async () => (await new Rollouts(redis).open(app))?.rollout.status.waiting?.code === code,
        { every: 50 },
      );
    await areGuarded(redis, karmada.names);
    for (const app of karmada.names.slice(0, REPEATS)) {
      await karmada.push(app, "v2");
      await until("the offer", () =>
        rig.slack.messages(rig.channelOf(app)).some(({ text }) => /holds a new/.test(text)),
      );
      await answered(app, "status", "Guarded: `status`");
      await answered(app, "plan start", "Guarded: `plan start`");
      await carded(app, "start", "Guarded: `start`");
      await waitsForClick(redis, app);
      await answered(app, "bluegreen member2 --header x-canary=1", "Guarded: `bluegreen`");
      await answered(app, "wave member3 10", "Guarded: `wave`");
      await waitsFor(app, "ApprovalNeeded");
      await answered(app, "approve", "Guarded: `approve`", APPROVER);
      await waitsForClick(redis, app);
      await answered(app, "abort", "Guarded: `abort`");
      await closed(app);
    }
    const times = medians();
    times.set(
      "`rollout-bot doctor --test-card`",
      await subcommand(rig, "doctor", "--test-card", rig.channelOf("app-0")),
    );
    return times.set("`rollout-bot unguard`", await subcommand(rig, "unguard", "--app", `app-${REPEATS}`));
  });
}

export function commandTimes({ apps, clusters, entries }: Size): Promise<Map<string, string>> {
  const config = { rolloutStrategy: { type: "All" } };
  return withRig(
    { apps, clusters, replicas: 2 },
    (index) => ({ ...config, ...(index >= REPEATS && { channel: "C0SHARED" }) }),
    async (rig, { names }, redis) => {
      const { sample, answered, carded, closed, medians } = stopwatch(rig, redis);

      const steered = names.slice(0, REPEATS);
      for (const app of steered) {
        await carded(app, "canary member1 --tag v2");
        await waitsForClick(redis, app);
        for (const text of [
          "pause",
          "resume",
          "wave member2 50,100",
          "rolling member3",
          "promote member1",
          "abort member2",
          "skip member4 --reason away",
          "finalize --wait 0",
        ]) {
          await answered(app, text);
        }
      }
      for (const app of steered) await closed(app);
      for (const app of steered) await answered(app, "rollback");
      for (const app of steered) await closed(app);
      for (const text of ["restart member1", "start --tag v5"]) {
        for (const app of steered) {
          await carded(app, text);
          await waitsForClick(redis, app);
          await rig.ask((user) => rig.type(app, "abort", user));
        }
        for (const app of steered) await closed(app);
      }

      await age(redis, "app-0", entries);
      for (let repeat = 0; repeat < REPEATS; repeat++) {
        for (const text of [
          "help",
          "status",
          "clusters",
          "history",
          "plan wave all --tag v3",
          "freeze --reason sale",
          "unfreeze",
        ])
          await answered("app-0", text);
        await sample("`history --all`", () => rig.ask((user) => rig.slack.command(user, "C0SHARED", "history --all")));
        await sample("`status` of the channel that has most apps", () =>
          rig.ask((user) => rig.slack.command(user, "C0SHARED", "status")),
        );
        const user = rig.someone();
        await sample("App Home", () =>
          rig.slack.openHome(user).then(() => until("the App Home", () => rig.slack.home(user), { every: 1 })),
        );
      }

      const times = medians();
      const run = async (name: string, more = "") =>
        times.set(`\`rollout-bot ${name}\``, await subcommand(rig, ...`${name} ${more}`.trim().split(" ")));
      await run("audit");
      await run("audit --format csv");
      await run("schema");
      await run("init", `--output ${rig.env.ROLLOUT_CONFIG}.new`);
      await run("doctor");
      await run("stage", "--app app-0 --tag v4");
      await run("status", "--app app-0");
      await rig.type("app-1", "canary all --tag v4");
      await waitsForClick(redis, "app-1");
      await run("abort", "--app app-1");
      return times;
    },
  );
}
