// The Bolt app on either transport.
import type { RequestListener } from "node:http";
import { App as Bolt, HTTPReceiver, SocketModeReceiver } from "@slack/bolt";
import type { WebClient } from "@slack/web-api";
import type { Settings } from "../config/environment.js";
import { ConfigError } from "../config/load.js";
import { proxyInUse } from "../common/proxy.js";
import type { Services } from "../services.js";
import { CALL_TIMEOUT_MS, slackLogger } from "./client.js";
import { type Identity, slackDirectory } from "./directory.js";
import { keepHomes } from "./home.js";
import { listen } from "./listeners.js";
import { BAD_TOKEN, slackErrorOf } from "./post.js";
import { keepConnected } from "./socket.js";
import { watchStalls } from "./stalls.js";

export interface SlackApp {
  /** Serves POST /slack/events, without Socket Mode. */
  events?: RequestListener;
  /** Why commands cannot arrive, if so. */
  problem(): string | undefined;
  stop(): Promise<void>;
}

/** Stops the start for a bad token. An outage does not: workers must be able to roll back without Slack. */
function requireGoodToken(name: string, error: unknown): void {
  const refusal = slackErrorOf(error) ?? "";
  if (BAD_TOKEN.includes(refusal)) throw new ConfigError(`environment: ${name}: Slack does not accept it (${refusal})`);
}

export async function identifier(slack: WebClient): Promise<() => Promise<Identity>> {
  let identity: Identity | undefined;
  const identify = async (): Promise<Identity> => {
    if (identity) return identity;
    const { team_id: teamId, enterprise_id: enterpriseId } = await slack.auth.test();
    return (identity = { teamId, enterpriseId });
  };
  await identify().catch((error: unknown) => requireGoodToken("SLACK_BOT_TOKEN", error));
  return identify;
}

export async function startSlackApp(
  services: Services,
  settings: Settings,
  slack: WebClient,
  identify: () => Promise<Identity>,
): Promise<SlackApp> {
  const { SLACK_APP_TOKEN: appToken, SLACK_SIGNING_SECRET: signingSecret, SLACK_API_URL: slackApiUrl } = settings;
  const logger = slackLogger(services.log);
  const clientOptions = {
    slackApiUrl,
    timeout: CALL_TIMEOUT_MS,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
  };
  const receiver = appToken
    ? new SocketModeReceiver({
        appToken,
        logger,
        dispatcher: proxyInUse(),
        autoReconnectEnabled: false,
        installerOptions: { clientOptions },
      })
    : signingSecret && new HTTPReceiver({ signingSecret, logger });
  if (!receiver)
    throw new ConfigError("environment: set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP");

  // With a token, Bolt would call Slack before each acknowledgement until that succeeds. The listeners bring their own client.
  const bolt = new Bolt({ receiver, logger, clientOptions, convoStore: false, authorize: async () => ({}) });
  bolt.error(async (error) => services.log.warn({ cause: error.message }, "a Slack request went unanswered"));
  const handling = new Set<Promise<void>>();
  const stalls = watchStalls();
  bolt.use(async ({ next }) => {
    // Without an acknowledgement the sender is told that it failed, if that has not happened already.
    if (stalls.isWaking())
      return services.log.warn("dropped a Slack request that waited while this process stood still");
    const handled = next();
    handling.add(handled);
    await handled.finally(() => handling.delete(handled));
  });
  const directory = slackDirectory(slack, identify);
  const homes = keepHomes(services, slack, directory);
  listen(bolt, services, slack, directory, homes);

  const transport =
    receiver instanceof HTTPReceiver
      ? { events: receiver.requestListener, problem: () => undefined }
      : await openSocket(receiver, services).catch((error: unknown) => {
          stalls.stop();
          throw error;
        });
  return {
    ...transport,
    async stop() {
      stalls.stop();
      if ("stop" in transport) await transport.stop();
      // These were acknowledged, so Slack will not send them again.
      await Promise.allSettled(handling);
      homes.stop();
    },
  };
}

async function openSocket(receiver: SocketModeReceiver, { log }: Services): Promise<SlackApp> {
  const socket = keepConnected(receiver, log);
  try {
    await socket.connect().catch((error: unknown) => requireGoodToken("SLACK_APP_TOKEN", error));
  } catch (error) {
    await socket.stop();
    throw error;
  }
  return { problem: socket.problem, stop: socket.stop };
}
