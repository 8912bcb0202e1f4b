import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { checkArguments } from "./arguments.js";
import { METHODS, respond } from "./methods.js";
import { rateLimiter, type RateOptions } from "./rate-limits.js";
import { type Args, check, fail, SlackError, stringOf, type Workspace } from "./workspace.js";

export interface ApiOptions extends RateOptions {
  /** The bot's granted scopes. Default: every one that the stand-in knows. */
  scopes?: string[];
}

export interface CallRecord {
  /** A Web API method, or `response_url`. */
  method: string;
  args: Args;
  time: number;
  ok: boolean;
  error?: string;
}

/** An HTTP failure, a Slack error code, or `lose-reply`: do what was asked, then cut the connection. */
type Fault = { status: number; retryAfter?: number } | { error: string } | "lose-reply";
export type Interceptor = (call: { method: string; args: Args }) => Fault | undefined | Promise<Fault | undefined>;

const ALL_SCOPES = ["commands", "chat:write", "channels:history", "groups:history", "users:read", "usergroups:read"];

/** What every call passes before its method runs: faults, the token, scopes and rate limits. */
export class WebApi {
  readonly calls: CallRecord[] = [];
  readonly interceptors = new Set<Interceptor>();
  private readonly scopes: string[];
  private readonly secondsToWait: ReturnType<typeof rateLimiter>;

  constructor(
    private readonly workspace: Workspace,
    private readonly access: { origin: string; botToken: string; appToken: string },
    options: ApiOptions,
  ) {
    this.scopes = options.scopes ?? ALL_SCOPES;
    this.secondsToWait = rateLimiter(options);
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url ?? "/", this.access.origin);
    const isResponse = url.pathname.startsWith("/respond/");
    const method = isResponse ? "response_url" : url.pathname.replace(/^\/api\//, "");
    const body = await text(request);
    const call: CallRecord = { method, args: {}, time: Date.now(), ok: false };
    let fault: Fault | undefined;
    let status = 200;
    let answer: Args;
    try {
      const { token, ...args } = request.headers["content-type"]?.includes("json")
        ? check(z.record(z.string(), z.unknown()), body, "invalid_json")
        : Object.fromEntries([...url.searchParams, ...new URLSearchParams(body)]);
      call.args = args;
      for (const intercept of this.interceptors) fault ??= await intercept({ method, args });
      if (!isResponse) this.authenticate(method, request.headers.authorization?.replace(/^Bearer /, "") ?? token);
      const wait = typeof fault === "object" ? 0 : this.secondsToWait(method, args);
      if (wait) fault = { status: 429, retryAfter: wait };
      if (typeof fault === "object") {
        if ("error" in fault) fail(fault.error);
        status = fault.status;
        if (status === 429) response.setHeader("retry-after", fault.retryAfter ?? 1);
        fail(status === 429 ? "ratelimited" : `http_${status}`);
      }
      if (isResponse) respond(this.workspace, url.pathname, args);
      answer = { ok: true, ...(isResponse ? {} : this.perform(method, args)) };
      call.ok = true;
    } catch (error) {
      if (!(error instanceof SlackError)) throw error;
      if (error.violation) this.workspace.violations.push(`${method}: ${error.code}: ${error.violation}`);
      if (isResponse && status === 200) status = 404;
      call.error = error.code;
      answer = { ok: false, error: error.code };
    }
    this.calls.push(call);
    if (fault === "lose-reply") return void response.destroy();
    response.writeHead(status, { "content-type": "application/json", "x-oauth-scopes": this.scopes.join(",") });
    response.end(JSON.stringify(answer));
  }

  private authenticate(method: string, token: unknown): void {
    const { appToken, botToken } = this.access;
    if (!stringOf(token)) fail("not_authed");
    if (token !== appToken && token !== botToken) fail("invalid_auth");
    if ((token === appToken) !== (method === "apps.connections.open")) fail("not_allowed_token_type");
  }

  private perform(method: string, args: Args): Args {
    const run = Object.hasOwn(METHODS, method) ? METHODS[method] : undefined;
    if (!run) fail("unknown_method", "the stand-in does not have it");
    checkArguments(method, args);
    const need = (scope: string): void => {
      if (!this.scopes.includes(scope)) fail("missing_scope", `needs ${scope}`);
    };
    return run({ args, workspace: this.workspace, origin: this.access.origin, need });
  }
}
