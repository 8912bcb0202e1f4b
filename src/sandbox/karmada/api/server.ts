import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Clock } from "../clock.js";
import { isKarmadaKind } from "../kinds.js";
import type { Store } from "../store.js";
import { ApiError, messageOf } from "./errors.js";
import { noSuchResource, parseRoute } from "./route.js";
import { answer, type Reply } from "./verbs.js";
import { serveWatch } from "./watch.js";

export interface LoggedRequest {
  method: string;
  /** Without the query. */
  path: string;
}

interface InterceptedRequest extends LoggedRequest {
  query: URLSearchParams;
  watch: boolean;
  body: unknown;
}

/** `after: true` lets the request take effect first, so that only its reply is lost. */
type Fault = ({ status: number; message?: string } | { reset: true }) & { after?: boolean };

/** Returns undefined to let a request pass. The request waits for a returned promise. */
export type Interceptor = (request: InterceptedRequest) => Fault | undefined | Promise<Fault | undefined>;

const PROXY_PATH = /^\/apis\/cluster\.karmada\.io\/v1alpha1\/clusters\/([^/]+)\/proxy(\/.*)$/;
const MEMBER_PATH = /^\/members\/([^/]+)(\/.*)$/;
const VERSION = { major: "1", minor: "34", gitVersion: "v1.34.0-sandbox" };

/** One port for the control plane and, under /members/NAME, for every member. */
export class ApiServer {
  readonly requests: LoggedRequest[] = [];
  readonly watches: LoggedRequest[] = [];
  readonly interceptors = new Set<Interceptor>();
  private readonly streams = new Map<ServerResponse, { stop: () => void; direct: boolean }>();
  private readonly http = createServer({ keepAliveTimeout: 90_000 }, (request, response) => {
    this.handle(request, response).catch((error: unknown) => {
      send(response, failure(error instanceof ApiError ? error : new ApiError(500, messageOf(error))));
    });
  });

  constructor(
    private readonly token: string,
    private readonly control: Store,
    private readonly members: ReadonlyMap<string, { store: Store; clock: Clock }>,
  ) {}

  async listen(port: number): Promise<string> {
    await once(this.http.listen(port, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(this.http.address() as AddressInfo).port}`;
  }

  /** Stops the control plane's open watches, and with `reset` also breaks their connections. */
  stopWatches({ reset }: { reset: boolean }): void {
    for (const [response, { stop, direct }] of this.streams) {
      if (direct) continue;
      stop();
      if (reset) response.socket?.resetAndDestroy();
    }
  }

  async close(): Promise<void> {
    for (const { stop } of this.streams.values()) stop();
    const closed = new Promise((resolve) => this.http.close(resolve));
    this.http.closeAllConnections();
    await closed;
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.headers.authorization !== `Bearer ${this.token}`) throw new ApiError(401, "Unauthorized");
    const { pathname: path, searchParams: query } = new URL(request.url ?? "/", "http://127.0.0.1");
    const method = request.method ?? "GET";
    const watch = method === "GET" && ["true", "1"].includes(query.get("watch") ?? "");
    const body = parseBody(await text(request));
    const direct = MEMBER_PATH.exec(path);

    let fault: Fault | undefined;
    if (!direct) {
      (watch ? this.watches : this.requests).push({ method, path });
      for (const intercept of this.interceptors) fault ??= await intercept({ method, path, query, watch, body });
    }
    if (fault && (!fault.after || watch)) return inject(fault, response);

    const [, memberName, innerPath = path] = direct ?? PROXY_PATH.exec(path) ?? [];
    const store = memberName ? await this.reach(memberName) : this.control;
    if (innerPath === "/version") return send(response, { code: 200, body: VERSION });
    if (/^\/(readyz|livez|healthz)$/.test(innerPath)) return void response.end("ok");
    // Its one user may do everything.
    if (innerPath.endsWith("/selfsubjectaccessreviews"))
      return send(response, { code: 201, body: { status: { allowed: true } } });
    const route = parseRoute(innerPath, query);
    if (memberName && isKarmadaKind(route.kind)) throw noSuchResource();

    if (watch) {
      if (request.socket.destroyed) return;
      this.streams.set(response, { stop: serveWatch(store, route, response), direct: direct !== null });
      return void response.on("close", () => this.streams.delete(response));
    }
    const contentType = request.headers["content-type"]?.split(";")[0] ?? "";
    const reply = answer(store, route, { method, contentType, body });
    if (fault) inject(fault, response);
    else send(response, reply);
  }

  /** Hangs for as long as the member is frozen. */
  private async reach(name: string): Promise<Store> {
    const member = this.members.get(name);
    if (!member) throw new ApiError(404, `clusters.cluster.karmada.io "${name}" not found`);
    await new Promise<void>((resolve) => member.clock.whenRunning(resolve));
    return member.store;
  }
}

function parseBody(body: string): unknown {
  try {
    return body ? JSON.parse(body) : undefined;
  } catch {
    throw new ApiError(400, "the body is not JSON");
  }
}

const failure = (error: ApiError): Reply => ({ code: error.code, body: error.toStatus() });

function send(response: ServerResponse, { code, body }: Reply): void {
  if (response.headersSent) return void response.destroy();
  response.writeHead(code, { "content-type": "application/json", ...(code === 429 && { "retry-after": "1" }) });
  response.end(JSON.stringify(body));
}

function inject(fault: Fault, response: ServerResponse): void {
  if ("reset" in fault) response.socket?.resetAndDestroy();
  else
    send(response, failure(new ApiError(fault.status, fault.message ?? "the sandbox was told to fail this request")));
}
