// Keeps a Socket Mode connection open. The library's own reconnection waits five seconds longer each time, and its
// failure is an unhandled rejection.
import type { SocketModeReceiver } from "@slack/bolt";
import type { Logger } from "pino";
import { z } from "zod";

const RECONNECT_MS = 1000;
const refresh = z.object({ type: z.literal("disconnect"), reason: z.enum(["warning", "refresh_requested"]) });

export interface Socket {
  /** Resolves once it is open. After a failure it goes on trying. */
  connect(): Promise<unknown>;
  /** Why commands cannot arrive, if so. */
  problem(this: void): string | undefined;
  stop(this: void): Promise<void>;
}

export function keepConnected({ client }: SocketModeReceiver, log: Logger): Socket {
  let stopped = false;
  let retry: NodeJS.Timeout | undefined;
  let failures = 0;
  let connecting: Promise<unknown> | undefined;
  const later = (): void => {
    clearTimeout(retry);
    if (!stopped)
      retry = setTimeout(() => void connect().catch(() => {}), Math.min(failures++ * RECONNECT_MS, 10 * RECONNECT_MS));
  };
  const connect = (): Promise<unknown> =>
    (connecting ??= client
      .start()
      .catch((error: unknown) => {
        if (!stopped) log.warn({ cause: (error as Error | undefined)?.message }, "cannot open a socket to Slack");
        later();
        throw error;
      })
      .finally(() => (connecting = undefined)));
  client.on("disconnected", later).on("connected", () => {
    failures = 0;
    clearTimeout(retry);
  });

  // Without its own reconnection, the library would close the old socket before a new one is open.
  const handlers = client.listeners("ws_message");
  client.removeAllListeners("ws_message").on("ws_message", (data: unknown, isBinary: boolean, socket: unknown) => {
    if (socket === client.websocket && asksForRefresh(data) && !stopped) connect().catch(() => {});
    else for (const handle of handlers) handle(data, isBinary, socket);
  });

  return {
    connect,
    problem: () => (client.websocket?.isActive() ? undefined : "the socket is not connected"),
    async stop() {
      stopped = true;
      clearTimeout(retry);
      await Promise.race([client.disconnect(), new Promise((resolve) => setTimeout(resolve, 1000).unref())]);
    },
  };
}

function asksForRefresh(data: unknown): boolean {
  try {
    return typeof data === "string" && data.includes('"disconnect"') && refresh.safeParse(JSON.parse(data)).success;
  } catch {
    return false;
  }
}
