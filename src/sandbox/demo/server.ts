import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { z } from "zod";
import type { Message, SlackSandbox } from "../slack/index.js";
import { streamEvents } from "./events.js";
import type { PodReader } from "./pods.js";
import type { Action, Commit, Outcome, Setup } from "./protocol.js";

interface Stage {
  setup: Setup;
  slack: SlackSandbox;
  pods: Map<string, PodReader>;
  /** Missing where the clusters are real. */
  push?: (commit: Commit) => Promise<void>;
}

const ROOT = new URL("../../../", import.meta.url);
const MAX_BODY_BYTES = 1_048_576;
const HEADERS = new Map([
  // No framing: another site could otherwise lure a click onto Promote.
  ["content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store"],
]);

const actionSchema: z.ZodType<Action> = z.discriminatedUnion("type", [
  z.object({ type: z.literal("push"), commit: z.enum(["good", "bad"]) }),
  z.object({ type: z.literal("command"), text: z.string() }),
  z.object({ type: z.literal("click"), surface: z.custom<Message>(), button: z.int() }),
  z.object({ type: z.literal("submit"), values: z.record(z.string(), z.string()) }),
  z.object({ type: z.literal(["closeModal", "openHome"]) }),
]);

function reply(response: ServerResponse, status: number, body: Outcome | Setup): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** Any site open in the same browser can send requests to loopback, or point a name of its own at it. */
function isOurOwn({ headers, socket, method, url }: IncomingMessage): boolean {
  // A browser leaves port 80 out of Host.
  const hosts = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  if (!hosts.includes(headers.host ?? "")) return false;
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) return false;
  const isPage = method === "GET" && url === "/";
  return isPage || !["cross-site", "same-site"].includes(String(headers["sec-fetch-site"]));
}

async function perform({ slack, setup, push }: Stage, user: string, action: Action): Promise<Outcome> {
  if (action.type === "submit") return { errors: (await slack.submit(user, action.values)).errors };
  if (action.type === "push" && !push) throw new Error("Only the demo's sample app takes commits.");
  if (action.type === "push") await push?.(action.commit);
  else if (action.type === "command") await slack.command(user, setup.channel.id, action.text);
  else if (action.type === "click") await slack.click(user, action.surface, action.button);
  else if (action.type === "openHome") await slack.openHome(user);
  else slack.closeModal(user);
  return {};
}

function fileFor(path: string): { file: string; type: string } | undefined {
  if (path === "/") return { file: "assets/demo/index.html", type: "text/html" };
  if (/^\/[a-z-]+\.css$/.test(path)) return { file: `assets/demo${path}`, type: "text/css" };
  return /^\/[a-z-]+\.js$/.test(path) ? { file: `dist/sandbox/page${path}`, type: "text/javascript" } : undefined;
}

async function route(stage: Stage, request: IncomingMessage, response: ServerResponse): Promise<void> {
  response.setHeaders(HEADERS);
  if (!isOurOwn(request)) return reply(response, 403, { error: "Only the demo's own page may ask." });
  const { pathname, searchParams } = new URL(request.url ?? "/", "http://127.0.0.1");
  const user = stage.setup.users.find(({ id }) => id === searchParams.get("user"))?.id;
  const pods = stage.pods.get(searchParams.get("app") ?? "");

  if (request.method === "POST" && pathname === "/act" && user) {
    if (!/^application\/json(;|$)/.test(request.headers["content-type"] ?? "")) {
      return reply(response, 415, { error: "Send JSON." });
    }
    if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
      return reply(response, 413, { error: "That is too long." });
    }
    return reply(response, 200, await perform(stage, user, actionSchema.parse(await json(request))));
  }
  if (request.method === "GET") {
    if (pathname === "/setup") return reply(response, 200, stage.setup);
    if (pathname === "/events" && user && pods) {
      return streamEvents(response, { slack: stage.slack, user, pods, pollMs: stage.setup.realKarmada ? 1000 : 250 });
    }
    const asset = fileFor(pathname);
    const content = asset && (await readFile(new URL(asset.file, ROOT)).catch(() => undefined));
    if (asset && content) {
      return void response.writeHead(200, { "content-type": `${asset.type}; charset=utf-8` }).end(content);
    }
  }
  reply(response, 404, { error: "Not found." });
}

export async function servePage(stage: Stage, port: number): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer((request, response) => {
    route(stage, request, response).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else reply(response, 400, { error: error.message });
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE" ? new Error(`Port ${port} is in use. Choose another with --port.`) : error;
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}
