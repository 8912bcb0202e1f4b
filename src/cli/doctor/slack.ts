import { fileURLToPath } from "node:url";
import type { WebClient } from "@slack/web-api";
import { pino } from "pino";
import { z } from "zod";
import { type Environment, readSettings, type Settings } from "../../config/environment.js";
import type { App } from "../../config/schema.js";
import { listOf } from "../../planner/model/words.js";
import { webClient } from "../../slack/client.js";
import { slackErrorOf } from "../../slack/post.js";
import { readYaml } from "../../common/yaml.js";
import { fault, type Finding, ok, warning } from "./finding.js";

const MANIFEST = fileURLToPath(new URL("../../../app-manifest.yml", import.meta.url));
const manifest = z.object({ oauth_config: z.object({ scopes: z.object({ bot: z.array(z.string()) }) }) });
const REINSTALL = "Paste app-manifest.yml into the app's settings and reinstall it to the workspace.";

export async function* checkSlack(environment: Environment, apps: App[]): AsyncGenerator<Finding> {
  const settings = readSettings(environment);
  const slack = webClient(settings, pino({ level: "silent" }));
  const { team, user, response_metadata: { scopes = [] } = {} } = await slack.auth.test();
  yield ok(`SLACK_BOT_TOKEN is that of @${user} in ${team}.`);

  const needed = manifest.parse(readYaml(MANIFEST)[0]).oauth_config.scopes.bot;
  const missing = needed.filter((scope) => !scopes.includes(scope));
  const unused = scopes.filter((scope) => !needed.includes(scope));
  yield missing.length > 0
    ? fault(`The token lacks the scopes ${missing.join(", ")}.`, REINSTALL)
    : ok("The token has every scope in app-manifest.yml.");
  if (unused.length > 0)
    yield warning(
      `The token has scopes that the bot does not use: ${unused.join(", ")}.`,
      "Remove them, revoke the token and reinstall the app: Slack takes no scope from a token.",
    );
  yield await checkTransport(settings);

  for (const channel of new Set(apps.map((app) => app.channel))) {
    const names = apps.filter((app) => app.channel === channel).map(({ name }) => name);
    yield await checkChannel(slack, channel, `channel ${channel} (${listOf(names, 3)})`, `/invite @${user}`);
  }
}

async function checkTransport(settings: Settings): Promise<Finding> {
  const { SLACK_APP_TOKEN: appToken, SLACK_SIGNING_SECRET: signingSecret } = settings;
  const fix =
    "Set SLACK_APP_TOKEN to an app-level token with connections:write, or only SLACK_SIGNING_SECRET for HTTP.";
  if (!appToken)
    return signingSecret
      ? ok("Commands are expected at POST /slack/events. Only a command from Slack can test the signing secret.")
      : fault("No command can arrive.", fix);
  // This only hands out an address. No socket is opened, so no command is taken from a running bot.
  return webClient({ ...settings, SLACK_BOT_TOKEN: appToken }, pino({ level: "silent" }))
    .apps.connections.open({})
    .then(
      () => ok("SLACK_APP_TOKEN opens Socket Mode."),
      (error: Error) =>
        fault(`SLACK_APP_TOKEN does not open Socket Mode: ${slackErrorOf(error) ?? error.message}.`, fix),
    );
}

/** Reading the history tells of membership without the scope that conversations.info would need. */
async function checkChannel(slack: WebClient, channel: string, title: string, invite: string): Promise<Finding> {
  try {
    await slack.conversations.history({ channel, limit: 1 });
    return ok(`The bot is in ${title}.`);
  } catch (error) {
    const refusal = slackErrorOf(error);
    if (refusal === "not_in_channel") return fault(`The bot is not in ${title}.`, `Type \`${invite}\` there.`);
    if (refusal === "channel_not_found")
      return fault(
        `The bot cannot see ${title}.`,
        `Check the id. If the channel is private, type \`${invite}\` there.`,
      );
    return warning(
      `Slack did not say whether the bot is in ${title}: ${refusal ?? (error as Error).message}.`,
      refusal === "missing_scope" ? REINSTALL : "Run this again in a minute.",
    );
  }
}
