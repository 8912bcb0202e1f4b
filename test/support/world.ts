// The real bot between the Slack stand-in and a fleet, with an app already running, as one test needs it.
import { readFileSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { dump, load } from "js-yaml";
import { expect, onTestFinished, vi } from "vitest";
import { type ProcessRole, startBot } from "../../src/main/bot.js";
import { buttonsOf, type Message, startSlackSandbox, textOf } from "../../src/sandbox/slack/index.js";
import { readAudit } from "../../src/store/audit.js";
import { openFleet } from "./fleet.js";
import { APP } from "./fleet-objects.js";
import type { TestPod } from "./fleet-pods.js";
import { probeApp } from "./probe-app.js";
import { startRedis } from "./programs.js";

export const [CHANNEL, OTHER_CHANNEL, CLOSED_CHANNEL] = ["C0DEPLOYS", "C0OTHER", "C0CLOSED"];
export const [DEPLOYER, SECOND, LEAD, VIEWER, GUEST, STRANGER] = [
  "U0DEPLOYER",
  "U0SECOND",
  "U0LEAD",
  "U0VIEWER",
  "U0GUEST",
  "U0STRANGER",
];
/** Has LEAD, GUEST and STRANGER. */
export const GROUP = "S0LEADS";
export const MEMBERS = ["member1", "member2", "member3"];
export const SCOPES: string[] = (load(readFileSync("app-manifest.yml", "utf8")) as any).oauth_config.scopes.bot;

const PATIENCE = { timeout: process.env.REAL_KARMADA ? 120_000 : 45_000, interval: 20 };

export interface WorldOptions {
  /** The app's objects. Default: `probeApp()`, which has two pods in each of three members. */
  objects?: object[];
  /** Added to the app's configuration. */
  config?: object;
  /** Further apps, each added to the same namespace, channel and deployers. */
  otherApps?: Record<string, object>;
  /** Written beside the configuration. */
  files?: Record<string, string>;
  env?: Record<string, string | undefined>;
  fleet?: Parameters<typeof openFleet>[0];
  slack?: Partial<Parameters<typeof startSlackSandbox>[0]>;
  /** Signed HTTP instead of Socket Mode. */
  http?: boolean;
  /** For a test that starts the bot itself. */
  noBot?: boolean;
}

export type World = Awaited<ReturnType<typeof openWorld>>;

/** Closes with the test, which fails if the bot broke any of Slack's rules. */
export async function openWorld(options: WorldOptions = {}) {
  const dir = await mkdtemp(join(tmpdir(), "world-"));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  const fleet = await openFleet(options.fleet);
  onTestFinished(() => fleet.close());
  const store = await startRedis();
  const redis = new Redis(store.url).on("error", () => {});
  onTestFinished(() => (redis.disconnect(), store.close()));
  const slack = await startSlackSandbox({
    users: [
      ...[DEPLOYER, SECOND, LEAD, VIEWER].map((id) => ({ id, name: id.slice(2).toLowerCase() })),
      { id: GUEST, name: "guest", guest: true },
      { id: STRANGER, name: "stranger", teamId: "T0ELSEWHERE" },
    ],
    userGroups: { [GROUP]: [LEAD, GUEST, STRANGER] },
    channels: [CHANNEL, OTHER_CHANNEL, CLOSED_CHANNEL].map((id) => ({
      id,
      name: id.toLowerCase(),
      botIsMember: id !== CLOSED_CHANNEL,
    })),
    scopes: SCOPES,
    ...options.slack,
  });
  onTestFinished(async () => {
    await slack.close();
    expect(slack.violations).toEqual([]);
  });

  const ns = await fleet.namespace();
  await ns.apply(options.objects ?? probeApp());
  await ns.settled();
  const common = { namespace: ns.name, channel: CHANNEL, deployers: [DEPLOYER, SECOND] };
  const apps = Object.entries({ [APP]: options.config, ...options.otherApps }).map(([name, app]) => [
    name,
    { ...common, ...app },
  ]);
  const write = (name: string, text: string | Buffer) => writeFile(join(dir, name), text);
  await write("rollout.yaml", dump({ apps: Object.fromEntries(apps) }, { noRefs: true }));
  for (const [name, text] of Object.entries(options.files ?? {})) await write(name, text);

  const env = {
    SLACK_BOT_TOKEN: slack.botToken,
    ...(options.http ? { SLACK_SIGNING_SECRET: slack.signingSecret } : { SLACK_APP_TOKEN: slack.appToken }),
    SLACK_API_URL: slack.apiUrl,
    REDIS_URL: store.url,
    // A narrower identity than the harness has proves the chart's role.
    KUBECONFIG: (!fleet.sandbox && process.env.BOT_KUBECONFIG) || fleet.kubeconfig,
    ROLLOUT_CONFIG: join(dir, "rollout.yaml"),
    HOST: "127.0.0.1",
    PORT: "0",
    LOG_LEVEL: process.env.LOG_LEVEL ?? "error",
    ...options.env,
  };
  async function runBot(role?: ProcessRole) {
    const started = await startBot(env, role);
    onTestFinished(() => started.stop());
    if (options.http && role !== "worker") slack.deliverTo(`http://127.0.0.1:${started.port}/slack/events`);
    return started;
  }
  const bot = options.noBot ? undefined : await runBot();

  const cards = () =>
    slack.messages(CHANNEL).filter((message) => !message.thread_ts && message.blocks?.[0]?.type === "header");
  const card = () => cards().at(-1);
  const answers = (user: string) => slack.ephemerals(user).map((message) => textOf(message));
  const until = <T>(check: () => T | Promise<T>) => vi.waitFor(check, PATIENCE);

  /** Does something, and returns the private message that answers it. */
  async function answerTo(user: string, action: () => Promise<unknown>) {
    const before = new Set(slack.ephemerals(user).map((message) => JSON.stringify(message)));
    await action();
    return until(() => {
      const answer = slack.ephemerals(user).find((message) => !before.has(JSON.stringify(message)));
      expect(answer, "a private answer").toBeDefined();
      return answer as Message;
    });
  }

  /** Waits for the latest card to offer a button, and returns the card as it is then. */
  const offered = (label: RegExp) =>
    until(() => {
      const shown = card();
      expect(buttonsOf(shown), shown && textOf(shown)).toContainEqual(expect.stringMatching(label));
      return shown!;
    });

  /** Waits for the latest card to say something, and returns all that it says. */
  const shows = (pattern: RegExp | string, which = card) =>
    until(() => {
      const text = which() ? textOf(which()!) : "";
      expect(text).toMatch(pattern);
      return text;
    });

  async function leftovers() {
    const kinds = ["Deployment", "PropagationPolicy", "OverridePolicy", "ResourceBinding", "Work"] as const;
    const lists = await Promise.all(kinds.map((kind) => ns.list(kind)));
    return lists
      .flat()
      .map(({ metadata }) => metadata.name as string)
      .filter((name) => /-rollout-\w{6}/.test(name));
  }

  /** Ready pods by tag, or by `pick`; the others are counted as "TAG unready". */
  function pods(
    member: string,
    pick = (pod: TestPod) => pod.image.split(":").at(-1),
    isCounted: (pod: TestPod) => boolean = () => true,
  ) {
    const counts: Record<string, number> = {};
    for (const pod of ns.pods(member).filter(isCounted)) {
      const version = `${pick(pod)}${pod.ready ? "" : " unready"}`;
      counts[version] = (counts[version] ?? 0) + 1;
    }
    return counts;
  }

  return {
    fleet,
    ns,
    slack,
    redis,
    bot: bot!,
    env,
    dir,
    runBot,
    write,
    until,
    cards,
    card,
    offered,
    shows,
    answers,
    answerTo,
    leftovers,
    pods,
    /** Pods in member1, member2 and member3. */
    fleetPods: () => MEMBERS.map((member) => pods(member)),
    type: (text: string, user = DEPLOYER, channel = CHANNEL) => slack.command(user, channel, text),
    /** Types a command and returns the text of the private answer. */
    ask: async (text: string, user = DEPLOYER, channel = CHANNEL) =>
      textOf(await answerTo(user, () => slack.command(user, channel, text))),
    /** Waits for the button, clicks it, and waits until the card has moved on. */
    async click(label: RegExp, user = DEPLOYER) {
      const shown = await offered(label);
      await slack.click(user, shown, label);
      await until(() => expect(card()?.blocks, `the card after clicking ${label}`).not.toEqual(shown.blocks));
    },
    /** All that the latest card's thread says. */
    thread: () =>
      slack
        .thread(CHANNEL, card()?.ts ?? "")
        .map((message) => textOf(message))
        .join("\n"),
    /** Waits for the rollout to end, and checks that nothing of the bot's was left by then. */
    async ends(how: "finalized" | "aborted" | "failed and was undone" | "rolled back") {
      // Someone else's change gets a card of its own as soon as the rollout has ended.
      const own = () => cards().findLast(({ text }) => !text.includes(": changed outside the bot"));
      const text = await shows(new RegExp(`^.*: ${how}\n`), own);
      expect(await leftovers()).toEqual([]);
      return text;
    },
    /** Timers apart. */
    isReconciling: async () =>
      (await redis.exists("rollout-bot:queue:reconcile:wait", "rollout-bot:queue:reconcile:active")) > 0,
    async audit() {
      const entries = [];
      for await (const entry of readAudit(redis)) entries.push(entry);
      return entries;
    },
  };
}
