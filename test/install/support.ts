import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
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
