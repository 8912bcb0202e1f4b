import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { rightsOf } from "../../src/kube/rights.js";
import { end } from "../support/programs.js";

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "install-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
}

/** Starts a program that ends with the test at the latest. It has no variables but PATH and those given. */
export function launch([program, ...args]: string[], { cwd, env, input }: RunOptions = {}) {
  const child = spawn(program!, args, { cwd, env: { PATH: process.env.PATH, ...env } });
  onTestFinished(() => end(child));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  child.stdin.on("error", () => {}).end(input);
  return { child, output: () => output, done: once(child, "close").then(([code]) => ({ code, output })) };
}

export const cli = (args: string[], options?: RunOptions) =>
  launch([process.execPath, resolve("dist/cli.js"), ...args], options);

/** The calls to Karmada, and through it to members, that these features of the list of rights do not allow. */
export function unlistedCalls(calls: { method: string; path: string }[], features: string[]) {
  return calls.filter(({ method, path: whole }) => {
    // Anyone who is signed in may ask what is served.
    if (/^\/apis\/[^/]+\/[^/]+$/.test(whole)) return false;
    const [path = "", inMember] = whole.split("/proxy").reverse();
    const [, group = "", namespace, resource, name] =
      /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?/.exec(path)!;
    const verb = { GET: name ? "get" : "list", POST: "create", PUT: "update" }[method] ?? method.toLowerCase();
    const scopes = inMember ? (["memberCluster", "member"] as const) : (["cluster", "namespace"] as const);
    const rights = scopes
      .slice(0, namespace ? 2 : 1)
      .flatMap((scope) => features.flatMap((feature) => rightsOf(feature, scope)));
    return !rights.some((right) => right.verb === verb && right.group === group && right.resource === resource);
  });
}
