import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";
import { isNamespaced, KINDS, type Kind } from "../../src/sandbox/karmada/kinds.js";

const MERGE_PATCH = "application/merge-patch+json";

export function pathOf(kind: Kind, namespace?: string, name?: string) {
  const { apiVersion, plural } = KINDS[kind];
  const scope = namespace && isNamespaced(kind) ? `/namespaces/${namespace}` : "";
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${scope}/${plural}${name ? `/${name}` : ""}`;
}

export interface Answer {
  status: number;
  body: any;
}

/** The body of a successful answer. */
export function bodyOf({ status, body }: Answer) {
  if (status >= 300) throw new Error(`HTTP ${status}: ${body?.message ?? body}`);
  return body;
}

export type Api = Awaited<ReturnType<typeof connect>>;

/** A plain client for one context. It shares no code with the bot's, whose work it is there to judge. */
export async function connect(config: KubeConfig, context: string) {
  config.setCurrentContext(context);
  const { server, skipTLSVerify } = config.getCurrentCluster()!;
  const credentials: https.RequestOptions = {};
  await config.applyToHTTPSOptions(credentials);
  const { ca, cert, key, headers } = credentials;
  const transport = server.startsWith("https:") ? https : http;
  const agent = new transport.Agent({ keepAlive: true, ca, cert, key, rejectUnauthorized: !skipTLSVerify });

  function send(method: string, path: string, body?: unknown, contentType?: string) {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const patchType = Array.isArray(body) ? "application/json-patch+json" : MERGE_PATCH;
    const type = contentType ?? (method === "PATCH" ? patchType : "application/json");
    const options = {
      method,
      agent,
      headers: { ...(headers as object), "content-type": type, "content-length": Buffer.byteLength(payload) },
    };
    return new Promise<http.IncomingMessage>((resolve, reject) => {
      transport
        .request(server + path, options, resolve)
        .on("error", reject)
        .end(payload);
    });
  }

  return {
    /** Resolves whatever the status. A PATCH is a JSON Patch if its body is an array, else a merge patch. */
    request: async (method: string, path: string, body?: unknown, contentType?: string): Promise<Answer> => {
      const response = await send(method, path, body, contentType);
      const answer = await text(response);
      return {
        status: response.statusCode!,
        body: response.headers["content-type"]?.includes("json") ? JSON.parse(answer) : answer,
      };
    },
    /** Resolves once the stream is open. `path` must ask for a watch. */
    watch: async (path: string) => {
      const response = await send("GET", path);
      if (response.statusCode !== 200) bodyOf({ status: response.statusCode!, body: await text(response) });
      const events: any[] = [];
      const lines = createInterface({ input: response }).on("error", () => {});
      const watch = { events, open: true, onEvent: (event: any): unknown => events.push(event) };
      lines.on("line", (line) => watch.onEvent(JSON.parse(line)));
      response.on("close", () => (watch.open = false));
      return watch;
    },
    close: () => agent.destroy(),
  };
}
