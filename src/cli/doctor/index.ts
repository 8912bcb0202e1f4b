// Checks all that the bot depends on, with the bot's own environment. It changes nothing, but for a test card.
import { readTokens } from "../../api/tokens.js";
import { loadConfig } from "../../commands/steps.js";
import { redactText } from "../../common/redact.js";
import type { App } from "../../config/schema.js";
import { count } from "../../planner/model/words.js";
import { fault, type Finding, ok } from "./finding.js";
import { checkKarmada } from "./karmada.js";
import { checkRedis } from "./redis.js";
import { checkSlack } from "./slack.js";
import { checkCards } from "./test-card.js";

export async function doctor({ testCard }: { testCard?: string | true }): Promise<void> {
  const { env } = process;
  const totals = { ok: 0, warning: 0, fault: 0 };
  const show = (finding: Finding): void => {
    totals[finding.level]++;
    const lines = "fix" in finding ? `${finding.text}\n→ ${finding.fix}` : finding.text;
    console.log(`  ${finding.level.padEnd(8)}${redactText(lines).replaceAll("\n", `\n${" ".repeat(10)}`)}`);
  };
  const section = async (title: string, findings: AsyncIterable<Finding>, fix: string): Promise<void> => {
    console.log(title);
    try {
      for await (const finding of findings) show(finding);
    } catch (error) {
      show(fault((error as Error).message, fix));
    }
  };

  const apps: App[] = [];
  async function* checkConfiguration(): AsyncGenerator<Finding> {
    const loaded = loadConfig(env.ROLLOUT_CONFIG || undefined);
    apps.push(...loaded.values());
    const tokens = readTokens(env, loaded).length;
    yield ok(
      `${count(apps.length, "app")}. The API for CI ${tokens > 0 ? `has ${count(tokens, "token")}` : "is off"}.`,
    );
  }
  await section("Configuration", checkConfiguration(), "Mend that. `rollout-bot init` writes a first file.");
  await section(
    "Slack",
    checkSlack(env, apps),
    "SLACK_BOT_TOKEN is the Bot User OAuth Token of an app made from app-manifest.yml.",
  );
  if (testCard !== undefined) {
    const channels = testCard === true ? apps.map(({ channel }) => channel) : [testCard];
    await section("Test card", checkCards(env, channels), "Mend that, and run this again.");
  }
  await section("Redis", checkRedis(env), "REDIS_URL must name a running Redis with `maxmemory-policy noeviction`.");
  for (const context of new Set(apps.map((app) => app.context))) {
    await section(
      context ? `Karmada (${context})` : "Karmada",
      checkKarmada(
        env.KUBECONFIG,
        apps.filter((app) => app.context === context),
      ),
      "KUBECONFIG, and an app's `context`, must name Karmada's control plane and a user with the chart's role.",
    );
  }
  console.log(`${count(totals.fault, "fault")}, ${count(totals.warning, "warning")}.`);
  if (totals.fault > 0) process.exitCode = 1;
}
