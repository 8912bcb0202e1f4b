import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Logger } from "pino";
import { ConfigError } from "../config/load.js";

/** Keyed by method and path, as in "GET /readyz". */
export type Routes = Record<string, ((request: IncomingMessage, response: ServerResponse) => unknown) | undefined>;

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(`${JSON.stringify(body)}\n`);
}

export function queryOf({ url = "" }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(/\?.*/.exec(url)?.[0]);
}

export async function serve(
  routes: Routes,
  host: string | undefined,
  port: number,
  log: Logger,
): Promise<{ port: number; close(): void }> {
  const route = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const handler = routes[`${request.method} ${request.url?.split("?")[0]}`];
    await (handler ? handler(request, response) : sendJson(response, 404, { error: "not found" }));
  };
  const server = createServer((request, response) => {
    route(request, response).catch((error: Error) => {
      log.warn({ cause: error.message }, "HTTP request failed");
      if (!response.headersSent) sendJson(response, 500, { error: "internal error" });
    });
  });
  await once(server.listen(port, host), "listening").catch((error: Error) => {
    throw new ConfigError(`environment: PORT: ${error.message}`);
  });
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}
