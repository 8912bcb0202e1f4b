// The built bot in a process of its own, on a real Redis that syncs every write, with the Slack stand-in in this one.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump } from "js-yaml";
import { buttonsOf, startSlackSandbox, textOf } from "../src/sandbox/slack/index.js";
import { readYaml } from "../src/common/yaml.js";
import { end, freePort, startRedisServer } from "../test/support/programs.js";
import { until } from "./figures.js";

/** Enough people that none of them meets the limit on requests. */
const USERS = Array.from({ length: 60 }, (_, index) => `U0BENCH${index}`);
export const APPROVER = "U0APPROVER";

export type Rig = Awaited<ReturnType<typeof startRig>>;

export function peakMegabytes(pid: number) {
  return (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024) / 1e6;
}

/** Each app gets a channel of its own, unless it names one. */
export async function startRig(kubeconfig: string, apps: Record<string, { namespace: string; channel?: string }>) {
  const config = Object.fromEntries(
    Object.entries(apps).map(([name, app], index) => [name, { channel: `C0BENCH${index}`, deployers: USERS, ...app }]),
  );
  const store = await startRedisServer("--appendonly", "yes", "--appendfsync", "always");
  const slack = await startSlackSandbox({
    users: [...USERS, APPROVER].map((id) => ({ id, name: id })),
    channels: [...new Set(Object.values(config).map(({ channel }) => channel))].map((id) => ({
      id,
      name: id,
      botIsMember: true,
    })),
    scopes: (readYaml("app-manifest.yml")[0] as any).oauth_config.scopes.bot,
  });
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const token = randomUUID();
  const env = {
    PATH: process.env.PATH,
    SLACK_BOT_TOKEN: slack.botToken,
    SLACK_APP_TOKEN: slack.appToken,
    SLACK_API_URL: slack.apiUrl,
    REDIS_URL: store.url,
    KUBECONFIG: kubeconfig,
    ROLLOUT_CONFIG: join(store.dir, "rollout.yaml"),
    ROLLOUT_API_TOKEN_BENCH: token,
    ROLLOUT_API_APPS_BENCH: Object.keys(config).join(),
    ROLLOUT_URL: url,
    ROLLOUT_TOKEN: token,
    HOST: "127.0.0.1",
    PORT: String(port),
    LOG_LEVEL: process.env.LOG_LEVEL ?? "error",
  };
  await writeFile(env.ROLLOUT_CONFIG, dump({ apps: config }));
  const flags = process.env.BOT_NODE_FLAGS?.split(" ") ?? [];
  const isReady = () =>
    fetch(`${url}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  async function startBot() {
    const child = spawn(process.execPath, [...flags, "dist/cli.js", "start"], { env, stdio: "inherit" });
    await until("the bot", isReady, { every: 50 });
    return child;
  }
  let bot = await startBot();

  let turn = 0;
  const someone = () => USERS[turn++ % USERS.length]!;
  const card = (app: string) =>
    slack
      .messages(config[app]!.channel)
      .findLast((message) => !message.thread_ts && message.text.startsWith(`${app}: `));
  const type = (app: string, text: string, user = someone()) =>
    slack.command(user, config[app]!.channel, `${text} --app ${app}`);
  const histogram = async () =>
    [...(await (await fetch(`${url}/metrics`)).text()).matchAll(/reaction_seconds_bucket\{le="(.+?)"\} (\d+)/g)].map(
      ([, edge, count]) => [Number(edge) * 1000, Number(count)] as const,
    );

  return {
    slack,
    env,
    url,
    someone,
    card,
    type,
    channelOf: (app: string) => config[app]!.channel,
    peakMegabytes: () => peakMegabytes(bot.pid!),
    /** Linux counts it in hundredths of a second. */
    processorMs() {
      const [user, system] = readFileSync(`/proc/${bot.pid}/stat`, "utf8").split(" ").slice(13, 15);
      return (Number(user) + Number(system)) * 10;
    },
    shows: (app: string, state: string) =>
      until(`${app}: ${state}`, () => card(app)?.text === `${app}: ${state}` && card(app)),
    offered: (app: string, label: RegExp) =>
      until(`${app}: ${label}`, () => buttonsOf(card(app)).some((each) => label.test(each)) && card(app)),
    /** Resolves with the private answer. */
    async ask(send: (user: string) => Promise<unknown>, user = someone()) {
      const before = slack.ephemerals(user).length;
      const answered = new Promise<string>((resolve) => {
        const stop = slack.onChange(() => {
          const answer = slack.ephemerals(user)[before];
          if (!answer) return;
          stop();
          resolve(textOf(answer));
        });
      });
      await send(user);
      return answered;
    },
    /** Starts counting. The function that it returns tells the percentiles since, as the edges of the bot's histogram. */
    async reactions() {
      const before = await histogram();
      return async () => {
        const counts = (await histogram()).map(
          ([edge, count], index) => [edge, count - (before[index]?.[1] ?? 0)] as const,
        );
        const total = counts.at(-1)![1];
        const edge = (share: number) => counts.find(([, count]) => count >= total * share)![0];
        return `p50 ≤ ${edge(0.5)} ms, p99 ≤ ${edge(0.99)} ms (${total} samples)`;
      };
    },
    async restart() {
      await end(bot, "SIGTERM");
      bot = await startBot();
    },
    async stop() {
      await end(bot, "SIGTERM");
      await slack.close();
      await store.close();
      if (slack.violations.length > 0) throw new Error(`Slack's rules were broken: ${slack.violations[0]}`);
    },
  };
}
