import { type Logger as SlackLogger, LogLevel, WebClient } from "@slack/web-api";
import type { Logger } from "pino";
import type { Settings } from "../config/environment.js";
import { redactText } from "../common/redact.js";
import type { Message } from "./views/kit.js";

export const CALL_TIMEOUT_MS = 5000;
const PROBE_EVERY_MS = 2000;

/** Slack's debug lines hold whole payloads, tokens included, so they are dropped. */
export function slackLogger(log: Logger): SlackLogger {
  const ignore = (): void => {};
  const to =
    (level: "debug" | "warn") =>
    (...parts: unknown[]): void =>
      log[level](redactText(parts.map(String).join(" ")));
  return {
    debug: ignore,
    info: to("debug"),
    warn: to("warn"),
    error: to("warn"),
    setLevel: ignore,
    setName: ignore,
    getLevel: () => LogLevel.INFO,
  };
}

/** Never retries: a call whose answer was lost may have posted, and only the caller can look. */
export function webClient(settings: Pick<Settings, "SLACK_BOT_TOKEN" | "SLACK_API_URL">, log: Logger): WebClient {
  return new WebClient(settings.SLACK_BOT_TOKEN, {
    slackApiUrl: settings.SLACK_API_URL,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: CALL_TIMEOUT_MS,
    logger: slackLogger(log),
  });
}

/** Returns a way to ask why Slack's Web API cannot be used, if so. However often that is asked, Slack seldom is. */
export function webApiProbe(slack: WebClient): () => Promise<string | undefined> {
  let last: { at: number; problem: Promise<string | undefined> } | undefined;
  return () => {
    if (!last || Date.now() - last.at > PROBE_EVERY_MS) {
      const problem = slack.auth.test().then(
        () => undefined,
        (error: Error) => redactText(error.message),
      );
      last = { at: Date.now(), problem };
    }
    return last.problem;
  };
}

/** `replace` is for a private message's own buttons. */
export async function tellPrivately(
  slack: WebClient,
  { channel, user, responseUrl }: { channel: string; user: string; responseUrl?: string },
  message: Message,
  replace = false,
): Promise<void> {
  const post = (): Promise<unknown> => slack.chat.postEphemeral({ channel, user, ...message });
  // A response URL works where the bot may not post, but lasts for 30 minutes only.
  await (responseUrl ? answer(responseUrl, message, replace).catch(post) : post());
}

async function answer(responseUrl: string, message: Message, replace: boolean): Promise<void> {
  const response = await fetch(responseUrl, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ ...message, response_type: "ephemeral", replace_original: replace }),
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`a private answer was refused: ${response.status} ${text.slice(0, 100)}`);
}
