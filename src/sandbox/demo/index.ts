import { rmSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { assembled, type Defer } from "../../common/assembly.js";
import { startBot } from "../../main/bot.js";
import { runUntilSignal } from "../../cli/lifetime.js";
import { loadApps } from "../../config/load.js";
import { KarmadaClient } from "../../kube/client.js";
import { loadKubeconfig } from "../../kube/kubeconfig.js";
import { startKarmadaSandbox } from "../karmada/index.js";
import { startEmbeddedRedis } from "../redis.js";
import { startSlackSandbox } from "../slack/index.js";
import { discoverConfig, forStandIn, readConfig } from "./apps.js";
import { CHANNEL } from "./cast.js";
import { pipelineTo } from "./pipeline.js";
import { PodReader } from "./pods.js";
import type { Setup } from "./protocol.js";
import { SAMPLE_APP, SAMPLE_SUGGESTIONS, seedSampleApp, untilGuarded } from "./sample-app.js";
import { servePage } from "./server.js";

interface DemoOptions {
  /** Drive this Karmada instead of the stand-in. */
  kubeconfig?: string;
  /** Take the apps from this file. */
  config?: string;
  /** Give the sample app a route. */
  route?: boolean;
  /** Default: any free port. */
  port?: number;
}

/** Slow enough to watch a pod start. */
const POD_START_MS = 1200;
/** Well within the soak of the sample app's canary. */
const CRASH_AFTER_MS = 2000;
/** So that a command can choose clusters by label. */
const REGIONS = { member1: "eu", member2: "eu", member3: "us" };

// Nothing that changes a real cluster is one click away.
const REAL_SUGGESTIONS = ["clusters", "status", "help"].map((verb) => ({ label: verb, command: `/rollout ${verb}` }));

async function startStandInKarmada(folder: string, defer: Defer): Promise<string> {
  const karmada = await startKarmadaSandbox({ members: 0, podStartMs: POD_START_MS, crashAfterMs: CRASH_AFTER_MS });
  defer(() => karmada.close());
  for (const [name, region] of Object.entries(REGIONS)) karmada.addCluster(name, { region });
  return (await karmada.writeKubeconfigs(folder)).karmada;
}

async function start(options: DemoOptions, folder: string, defer: Defer): Promise<{ greeting: string }> {
  const given = options.config === undefined ? undefined : readConfig(options.config);
  const isReal = options.kubeconfig !== undefined;
  const kubeconfig = options.kubeconfig ?? (await startStandInKarmada(folder, defer));
  const connect = (context?: string): KarmadaClient => {
    const client = new KarmadaClient(kubeconfig, context);
    defer(() => client.close());
    return client;
  };
  const sample = isReal ? undefined : await seedSampleApp(connect(), options.route);
  const { config, users } = forStandIn(given ?? sample ?? (await discoverConfig(connect())));
  const configPath = join(folder, "rollout.yaml");
  await writeFile(configPath, dump(config, { noRefs: true }));

  const redis = await startEmbeddedRedis();
  defer(() => redis.close());
  const slack = await startSlackSandbox({ users, channels: [CHANNEL] });
  defer(() => slack.close());
  const bot = await startBot({
    SLACK_BOT_TOKEN: slack.botToken,
    SLACK_APP_TOKEN: slack.appToken,
    SLACK_API_URL: slack.apiUrl,
    REDIS_URL: redis.url,
    KUBECONFIG: kubeconfig,
    ROLLOUT_CONFIG: configPath,
    HOST: "127.0.0.1",
    PORT: "0",
    LOG_LEVEL: "warn",
  }).catch((error: Error) => {
    // The copy is about to be removed; name the file that the user can correct.
    error.message = error.message.replaceAll(configPath, options.config ?? configPath);
    throw error;
  });
  defer(() => bot.stop());

  if (sample && !given) await untilGuarded(connect());

  const pods = new Map<string, PodReader>();
  const servers = new Set<string>();
  for (const { name, workload, workloads, route } of loadApps(configPath).values()) {
    pods.set(name, new PodReader(connect(workload.context), workloads, route));
    servers.add(loadKubeconfig(kubeconfig, workload.context).server);
  }
  const push = sample && pods.has(SAMPLE_APP) ? pipelineTo(connect()) : undefined;
  const setup: Setup = {
    realKarmada: isReal ? [...servers].join(", ") : undefined,
    channel: CHANNEL,
    users,
    apps: [...pods.keys()],
    canPush: push !== undefined,
    suggestions: isReal ? REAL_SUGGESTIONS : SAMPLE_SUGGESTIONS,
  };
  const page = await servePage({ setup, slack, pods, push }, options.port ?? 0);
  defer(() => page.close());

  const about = isReal
    ? `Slack is a local stand-in, but the clusters are REAL: commands change ${setup.realKarmada}.\n` +
      "Rollouts are kept in memory, so finalize or abort them before you stop the demo with Ctrl-C."
    : "The bot is the real one; Slack, Karmada and Redis are local stand-ins. Ctrl-C stops them all.";
  return { greeting: `Open ${page.url}\n${about}` };
}

/** Runs the real bot on stand-ins, all in this process, until a signal. */
export async function runDemo(options: DemoOptions): Promise<never> {
  const folder = await mkdtemp(join(tmpdir(), "rollout-bot-demo-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return runUntilSignal(async () => {
    const demo = await assembled((defer) => start(options, folder, defer));
    console.log(demo.greeting);
    return demo;
  });
}
