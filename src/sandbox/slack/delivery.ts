import { createHmac, randomUUID } from "node:crypto";
import type { Server } from "node:http";
import { WebSocket, WebSocketServer } from "ws";
import { ACK_MS, APP_ID, type Args, type Workspace } from "./workspace.js";

export interface Envelope {
  type: "slash_commands" | "interactive" | "events_api";
  envelope_id: string;
  payload: Args;
  retry_attempt: number;
}

const PING_MS = 10_000;
/** Slack goes on using a socket for some seconds after it has asked for a new one. */
const REFRESH_GRACE_MS = 3000;

export function envelope(type: Envelope["type"], payload: Args): Envelope {
  return { type, envelope_id: randomUUID(), payload, retry_attempt: 0 };
}

interface Waiter {
  id: string;
  resolve?: (body: Args) => void;
}

/** Carries payloads to the app, over Socket Mode or as signed HTTP requests, and times the acknowledgement. */
export class Delivery {
  requestUrl: string | undefined;
  private readonly sockets: WebSocketServer;
  /** Who waits for which envelope. A redelivery may wait beside the first. */
  private readonly waiting = new Set<Waiter>();
  private readonly pinger: NodeJS.Timeout;
  private turn = 0;

  constructor(
    server: Server,
    private readonly workspace: Workspace,
    private readonly signingSecret: string,
  ) {
    this.sockets = new WebSocketServer({ server, path: "/link" });
    this.sockets.on("connection", (socket) => this.greet(socket));
    this.pinger = setInterval(() => this.open().forEach((socket) => socket.ping()), PING_MS).unref();
  }

  open(): WebSocket[] {
    return [...this.sockets.clients].filter((socket) => socket.readyState === WebSocket.OPEN);
  }

  dropSockets(): void {
    for (const socket of this.sockets.clients) socket.terminate();
  }

  askToReconnect(): void {
    for (const socket of this.open()) {
      socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
      setTimeout(() => socket.close(), REFRESH_GRACE_MS).unref();
    }
  }

  async close(): Promise<void> {
    clearInterval(this.pinger);
    // Bolt logs an error for a socket that ends without the closing handshake, so give that a moment.
    const impatience = setTimeout(() => this.dropSockets(), 500);
    for (const socket of this.sockets.clients) socket.close();
    await new Promise((resolve) => this.sockets.close(resolve));
    clearTimeout(impatience);
  }

  /** Resolves with the acknowledgement's body. Rejects where Slack would show the person an error. */
  async send(sent: Envelope): Promise<Args> {
    const signal = AbortSignal.timeout(ACK_MS);
    try {
      return await (this.requestUrl ? this.overHttp(this.requestUrl, sent, signal) : this.overSocket(sent, signal));
    } catch (error) {
      if (!signal.aborted) throw error;
      const violation = `${sent.type}: not acknowledged within 3 s`;
      this.workspace.violations.push(violation);
      throw new Error(violation, { cause: error });
    }
  }

  private greet(socket: WebSocket): void {
    socket.on("error", () => socket.terminate());
    const count = this.open().length;
    if (count > 10) return socket.close(1008, "too_many_websockets");
    socket.on("message", (data: Buffer) => {
      try {
        const ack = JSON.parse(data.toString()) as { envelope_id: string; payload?: Args };
        for (const waiter of this.waiting) if (waiter.id === ack.envelope_id) waiter.resolve?.(ack.payload ?? {});
      } catch {
        this.workspace.violations.push("socket: a frame that is no acknowledgement");
      }
    });
    socket.send(JSON.stringify({ type: "hello", num_connections: count, connection_info: { app_id: APP_ID } }));
  }

  private async overSocket(sent: Envelope, signal: AbortSignal): Promise<Args> {
    // Taking turns makes a redelivery reach another replica, which is the harder case.
    const open = this.open();
    const socket = open[this.turn++ % open.length];
    if (!socket) throw new Error("dispatch_failed: the app is not connected");
    socket.send(JSON.stringify({ ...sent, accepts_response_payload: sent.type !== "events_api" }));
    const waiter: Waiter = { id: sent.envelope_id };
    this.waiting.add(waiter);
    return new Promise<Args>((resolve, reject) => {
      waiter.resolve = resolve;
      signal.addEventListener("abort", () => reject(signal.reason as Error));
    }).finally(() => this.waiting.delete(waiter));
  }

  private async overHttp(url: string, { type, payload, retry_attempt }: Envelope, signal: AbortSignal): Promise<Args> {
    const json = JSON.stringify(payload);
    const form = type === "interactive" ? { payload: json } : (payload as Record<string, string>);
    const body = type === "events_api" ? json : new URLSearchParams(form).toString();
    const now = String(Math.floor(Date.now() / 1000));
    const headers = {
      "content-type": type === "events_api" ? "application/json" : "application/x-www-form-urlencoded",
      "x-slack-request-timestamp": now,
      "x-slack-signature": `v0=${createHmac("sha256", this.signingSecret).update(`v0:${now}:${body}`).digest("hex")}`,
      ...(retry_attempt ? { "x-slack-retry-num": String(retry_attempt) } : {}),
    };
    const response = await fetch(url, { method: "POST", headers, body, signal });
    const answer = await response.text();
    if (!response.ok) throw new Error(`dispatch_failed: the app answered ${response.status}`);
    if (!answer) return {};
    return response.headers.get("content-type")?.includes("json") ? (JSON.parse(answer) as Args) : { text: answer };
  }
}
