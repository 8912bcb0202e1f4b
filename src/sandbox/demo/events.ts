import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { SlackSandbox } from "../slack/index.js";
import { CHANNEL } from "./cast.js";
import type { PodReader } from "./pods.js";
import type { Chat } from "./protocol.js";

function chatOf(slack: SlackSandbox, user: string): Chat {
  const top = slack.messages(CHANNEL.id).filter((message) => !message.thread_ts);
  const replies = top.flatMap(({ ts }) => slack.thread(CHANNEL.id, ts));
  const messages = [...top, ...replies, ...slack.ephemerals(user)].sort((a, b) => a.ts.localeCompare(b.ts));
  return { messages, modal: slack.modal(user), home: slack.home(user) };
}

/** Streams one person's view as server-sent events until the page goes away. Without a page, nothing polls. */
export async function streamEvents(
  response: ServerResponse,
  { slack, user, pods, pollMs }: { slack: SlackSandbox; user: string; pods: PodReader; pollMs: number },
): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream" });
  const last = new Map<string, string>();
  const send = (event: string, value: unknown): void => {
    const data = JSON.stringify(value);
    if (last.get(event) !== data && !response.destroyed) response.write(`event: ${event}\ndata: ${data}\n\n`);
    last.set(event, data);
  };
  const sendChat = (): void => send("chat", chatOf(slack, user));
  response.on("close", slack.onChange(sendChat));
  sendChat();
  while (!response.destroyed) {
    send("fleet", await pods.read());
    await sleep(pollMs, undefined, { ref: false });
  }
}
