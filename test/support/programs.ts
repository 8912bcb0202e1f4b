import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { startEmbeddedRedis } from "../../src/sandbox/redis.js";

export function onPath(program: string) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find(existsSync);
}

/** Below the ports that the system hands out, one of which another socket could get before the program listens. */
export async function freePort(): Promise<number> {
  const [server, port] = [createServer(), randomInt(20_000, 32_000)];
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}

/** Resolves with all that the program has printed, once that matches. */
export function printed(child: ChildProcess, pattern: RegExp) {
  return new Promise<string>((resolve, reject) => {
    let output = "";
    const read = (chunk: Buffer) => {
      output = (output + chunk.toString()).slice(-20_000);
      if (pattern.test(output)) resolve(output);
    };
    child.stdout?.on("data", read);
    child.stderr?.on("data", read);
    child.once("error", reject).once("exit", () => reject(new Error(`${child.spawnfile} ended early:\n${output}`)));
  });
}

export async function end(child: ChildProcess, signal: NodeJS.Signals = "SIGKILL") {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, "exit");
}

export const REDIS_SERVER = onPath("redis-server");

/** A real server in a folder of its own. `stop` and `start` keep the port and the data. */
export async function startRedisServer(...args: string[]) {
  const [port, dir] = await Promise.all([freePort(), mkdtemp(join(tmpdir(), "redis-"))]);
  let child: ChildProcess;
  const start = async () => {
    child = spawn(REDIS_SERVER!, ["--bind", "127.0.0.1", "--port", String(port), "--dir", dir, "--save", "", ...args]);
    await printed(child, /Ready to accept connections/i);
  };
  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    dir,
    start,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    stop: (signal?: NodeJS.Signals) => end(child, signal),
    async close() {
      await end(child);
      await rm(dir, { recursive: true, force: true });
    },
  };
}

/** A real Redis where one is on PATH, else the embedded one. */
export function startRedis() {
  return REDIS_SERVER ? startRedisServer() : startEmbeddedRedis();
}

export const PROMETHEUS = onPath("prometheus");

/** A real one with one scrape job. */
export async function startPrometheus(job: object, web: object = {}) {
  const [dir, port] = await Promise.all([mkdtemp(join(tmpdir(), "prometheus-")), freePort()]);
  await writeFile(join(dir, "config.yml"), JSON.stringify({ scrape_configs: [{ job_name: "a", ...job }] }));
  await writeFile(join(dir, "web.yml"), JSON.stringify(web));
  const args = [
    `--config.file=${dir}/config.yml`,
    `--web.config.file=${dir}/web.yml`,
    `--storage.tsdb.path=${dir}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const child = spawn(PROMETHEUS!, args);
  await printed(child, /Server is ready/);
  async function stop() {
    await end(child);
    await rm(dir, { recursive: true });
  }
  return { url: `http://127.0.0.1:${port}`, stop };
}
