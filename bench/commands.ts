// Every command, view and subcommand, from the request to its answer.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Redis } from "ioredis";
import { AUDIT_FORMAT } from "../src/store/commit.js";
import { key } from "../src/store/redis.js";
import { median, ms, timed, until } from "./figures.js";
import { peakMegabytes, type Rig } from "./rig.js";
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

export function commandTimes({ apps, clusters, entries }: Size): Promise<Map<string, string>> {
  const config = { rolloutStrategy: { type: "All" } };
  return withRig(
    { apps, clusters, replicas: 2 },
    (index) => ({ ...config, ...(index >= REPEATS && { channel: "C0SHARED" }) }),
    async (rig, { names }, redis) => {
      const samples = new Map<string, number[]>();
      const sample = async (name: string, work: () => Promise<unknown>) =>
        samples.set(name, [...(samples.get(name) ?? []), await timed(work)]);
      const answered = (app: string, text: string, name = text.split(" ")[0]!) =>
        sample(`\`${name}\``, async () => {
          const answer = await rig.ask((user) => rig.type(app, text, user));
          if (answer.startsWith("🚫")) throw new Error(`${text}: ${answer}`);
        });
      const closed = (app: string) =>
        until(`${app} to close`, async () => !(await redis.hexists(key("open"), app)), { every: 50 });

      const steered = names.slice(0, REPEATS);
      for (const app of steered) {
        await sample("`canary`, to its card", () =>
          rig.type(app, "canary member1 --tag v2").then(() => until("a card", () => rig.card(app), { every: 1 })),
        );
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
          const before = rig.card(app)?.ts;
          await sample(`\`${text.split(" ")[0]}\`, to its card`, () =>
            rig.type(app, text).then(() => until("a card", () => rig.card(app)?.ts !== before, { every: 1 })),
          );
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

      const times = new Map([...samples].map(([name, values]) => [name, ms(median(values))]));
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
