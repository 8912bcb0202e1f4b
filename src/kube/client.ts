import { readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { type Credentials, loadKubeconfig } from "./kubeconfig.js";

const DEFAULT_TIMEOUT_MS = 10_000;
const CHANGES_NOTHING = /[?&]dryRun=All|\/selfsubjectaccessreviews$/;
const LONGEST_RETRY_AFTER_MS = 2000;

/** So that a Secret's content is not even sent. */
export const METADATA_ONLY = {
  accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
};

export interface KarmadaRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  body?: unknown;
  headers?: Record<string, string>;
  /** Covers the whole exchange. Default: 10 s. */
  timeoutMs?: number;
}

export class KarmadaError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly reason?: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KarmadaError {
  return error instanceof KarmadaError && statuses.includes(error.status);
}

/** A creation is also answered 409 when it meets another in a ResourceQuota, and then nothing was made. */
export function alreadyExists(error: unknown): boolean {
  return hasStatus(error, 409) && error.reason === "AlreadyExists";
}

/** For a request that changes nothing. A command makes dozens, and one passing error among them should not fail it. */
export function withRetries<T>(signal: AbortSignal, send: () => Promise<T>): Promise<T> {
  const shouldRetry = async ({ error }: { error: NodeJS.ErrnoException }): Promise<boolean> => {
    if (!hasStatus(error, 429, 500, 502, 503, 504)) return error.code === "ECONNRESET";
    return error.retryAfterMs <= LONGEST_RETRY_AFTER_MS && sleep(error.retryAfterMs, true, { signal });
  };
  return pRetry(send, { retries: 2, minTimeout: 25, shouldRetry });
}

/**
 * Plain JSON over shared connections. client-node supplies the credentials; its own calls would open a connection
 * each, have no deadline, and drop the fields of a user's object that its models do not know.
 */
export class KarmadaClient {
  private readonly credentials: Credentials;
  private readonly transport: typeof http | typeof https;
  private readonly agent: http.Agent;

  constructor(kubeconfig: string | undefined, context?: string) {
    this.credentials = loadKubeconfig(kubeconfig, context);
    this.transport = this.credentials.server.startsWith("http:") ? http : https;
    this.agent = new this.transport.Agent({ keepAlive: true, timeout: 30_000 });
  }

  async request<T>(request: KarmadaRequest): Promise<T> {
    return JSON.parse(await this.text(request)) as T;
  }

  /** Undefined for an object that does not exist. */
  async find<T>(request: KarmadaRequest): Promise<T | undefined> {
    try {
      return await this.request<T>(request);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async text(request: KarmadaRequest): Promise<string> {
    const { method = "GET", path, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
    const signal = AbortSignal.timeout(timeoutMs);
    const send = async (): Promise<string> => text(await this.open(request, signal));
    return method === "GET" || CHANGES_NOTHING.test(path) ? withRetries(signal, send) : send();
  }

  /** Resolves with the body still to be read. */
  async open(
    { method = "GET", path, body, headers }: KarmadaRequest,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const { config, server, tokenFile, plugin, groups } = this.credentials;
    const credential = await plugin?.credential(signal);
    const token = tokenFile ? (await readFile(tokenFile, "utf8")).trim() : credential?.token;
    const contentType = method === "PATCH" ? "application/json-patch+json" : "application/json";
    const payload = body === undefined ? "" : JSON.stringify(body);
    const options: https.RequestOptions = {
      method,
      signal,
      cert: credential?.clientCertificateData,
      key: credential?.clientKeyData,
      headers: {
        accept: "application/json",
        "content-type": contentType,
        "content-length": Buffer.byteLength(payload),
        "user-agent": "rollout-bot",
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(groups && { "Impersonate-Group": groups }),
        ...headers,
      },
    };
    await config.applyToHTTPSOptions(options);
    if (!config.getCurrentCluster()?.proxyUrl) options.agent = this.agent;

    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      this.transport
        .request(server + path, options, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    if (status === 401) plugin?.forget(credential);
    const answer = await text(response);
    const isStatusObject = response.headers["content-type"]?.includes("json");
    const { message, reason } = isStatusObject
      ? (JSON.parse(answer) as { message?: string; reason?: string })
      : { message: answer.slice(0, 200), reason: undefined };
    const retryAfterMs = Number(response.headers["retry-after"] ?? 0) * 1000;
    throw new KarmadaError(status, message || `${method} ${path} answered ${status}`, reason, retryAfterMs);
  }

  close(): void {
    this.agent.destroy();
  }
}
