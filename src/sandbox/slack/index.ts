import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Home, Message, Modal } from "./blocks.js";
import { Delivery } from "./delivery.js";
import { People } from "./people.js";
import { type ApiOptions, type CallRecord, type Interceptor, WebApi } from "./web-api.js";
import { type Directory, TEAM_ID, Workspace } from "./workspace.js";

export type { Message } from "./blocks.js";
export { buttonsOf, textOf } from "./read.js";

/** Users and channels are named by id. Whatever is read is a snapshot, so a card can be kept and clicked when stale. */
export interface SlackSandbox extends Pick<People, "command" | "click" | "submit" | "openHome"> {
  apiUrl: string;
  botToken: string;
  appToken: string;
  signingSecret: string;
  teamId: string;

  /** Oldest first. As in Slack, this includes replies that were also sent to the channel; those have a `thread_ts`. */
  messages(channel: string, sinceMs?: number): Message[];
  /** The replies, without their parent. */
  thread(channel: string, ts: string): Message[];
  ephemerals(user: string): Message[];
  modal(user: string): Modal | undefined;
  closeModal(user: string): void;
  home(user: string): Home | undefined;
  /** Calls the listener whenever something that a person can see changes. Returns the way to stop. */
  onChange(listener: () => void): () => void;

  calls: CallRecord[];
  /** Every breach of Slack's contract so far: invalid blocks, a missing scope, a late acknowledgement. */
  violations: string[];
  /** Who was notified: `channel`, `here`, `everyone`, or an id. Edits and ephemerals notify nobody. */
  pings: Workspace["pings"];

  /** From now on, payloads go to this URL as signed HTTP requests instead of over Socket Mode. */
  deliverTo(url: string): void;
  connections(): number;
  dropSockets(): void;
  /** As Slack does every few hours. */
  askToReconnect(): void;
  /** Sees every call before it runs, and may delay or fail it. Returns the way to stop. */
  intercept(interceptor: Interceptor): () => void;
  deleteMessage(channel: string, ts: string): void;
  archive(channel: string, archived?: boolean): void;
  close(): Promise<void>;
}

function subscribe<T>(set: Set<T>, item: T): () => void {
  set.add(item);
  return () => void set.delete(item);
}

/** Starts a stand-in for Slack on loopback, which an unmodified Bolt app reaches through `slackApiUrl`. */
export async function startSlackSandbox(options: Directory & ApiOptions): Promise<SlackSandbox> {
  const server = createServer();
  // Longer than any client keeps a connection idle, so that none is cut just as it is reused.
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const secrets = { botToken: `xoxb-${randomUUID()}`, appToken: `xapp-${randomUUID()}`, signingSecret: randomUUID() };

  const workspace = new Workspace(options);
  const api = new WebApi(workspace, { origin, ...secrets }, options);
  const delivery = new Delivery(server, workspace, secrets.signingSecret);
  const people = new People(workspace, delivery, origin);
  server.on("request", (request, response) => {
    api.handle(request, response).catch((error: unknown) => response.writeHead(500).end(String(error)));
  });

  return {
    apiUrl: `${origin}/api/`,
    teamId: TEAM_ID,
    ...secrets,
    command: people.command.bind(people),
    click: people.click.bind(people),
    submit: people.submit.bind(people),
    openHome: people.openHome.bind(people),
    messages: (channel, sinceMs = 0) =>
      structuredClone(workspace.timeline(channel).filter(({ ts }) => Number(ts) * 1000 >= sinceMs)),
    thread: (channel, ts) => structuredClone(workspace.replies(channel, ts)),
    ephemerals: (user) => structuredClone(workspace.messages.filter((message) => message.visibleTo === user)),
    modal: (user) => structuredClone(workspace.modals.get(user)),
    closeModal: (user) => workspace.show(workspace.modals, user, undefined),
    home: (user) => structuredClone(workspace.homes.get(user)),
    onChange: (listener) => subscribe(workspace.listeners, listener),
    calls: api.calls,
    violations: workspace.violations,
    pings: workspace.pings,
    deliverTo: (url) => void (delivery.requestUrl = url),
    connections: () => delivery.open().length,
    dropSockets: () => delivery.dropSockets(),
    askToReconnect: () => delivery.askToReconnect(),
    intercept: (interceptor) => subscribe(api.interceptors, interceptor),
    deleteMessage: (channel, ts) => workspace.remove(channel, ts),
    archive: (channel, archived = true) => void workspace.archived[archived ? "add" : "delete"](channel),
    async close() {
      await delivery.close();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
