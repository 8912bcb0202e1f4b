import { once } from "node:events";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { Redis, type RedisOptions } from "ioredis";
import type { Logger } from "pino";
import type { StorageSettings } from "../config/environment.js";
import { ConfigError } from "../config/load.js";

export const COMMAND_TIMEOUT_MS = 4000;
/** Every rollout stands still for up to this long after Redis is back. */
const RECONNECT_MS = 250;

export function key(...parts: string[]): string {
  return ["rollout-bot", ...parts].join(":");
}

/** ioredis sends no server name of itself, and hosted services route by it. */
function sni(host = ""): { servername?: string } {
  return isIP(host) ? {} : { servername: host };
}

/** With sentinels, the host in REDIS_URL is the name of the master. */
export function redisOptions(settings: StorageSettings): RedisOptions {
  const url = new URL(settings.REDIS_URL);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const tls =
    url.protocol === "rediss:" ? { ca: settings.REDIS_CA_FILE && readFileSync(settings.REDIS_CA_FILE) } : undefined;
  const sentinels = settings.REDIS_SENTINELS?.split(",").map((address) => {
    const { hostname, port } = new URL(`redis://${address.trim()}`);
    return { host: hostname, port: Number(port) };
  });
  return {
    ...(sentinels
      ? {
          sentinels,
          name: host,
          sentinelPassword: settings.REDIS_SENTINEL_PASSWORD,
          // ioredis has one setting for all sentinels, so a name is sent only where they share it.
          sentinelTLS: tls && {
            ...tls,
            ...(new Set(sentinels.map(({ host }) => host)).size === 1 && sni(sentinels[0]?.host)),
          },
          // The master's address is known only once a sentinel has told it.
          natMap: (address: string) => {
            const [, master = "", port] = /^(.*):(\d+)$/.exec(address) ?? [];
            return { host: master, port: Number(port), ...sni(master) };
          },
          enableTLSForSentinelMode: Boolean(tls),
          // A master that hangs closes no connection, and nor does a sentinel.
          failoverDetector: true,
          sentinelCommandTimeout: COMMAND_TIMEOUT_MS / 2,
        }
      : { host, port: Number(url.port || 6379) }),
    username: decodeURIComponent(url.username) || undefined,
    password: decodeURIComponent(url.password) || undefined,
    db: Number(url.pathname.slice(1)),
    tls: tls && { ...tls, ...(!sentinels && sni(host)) },
    retryStrategy: (attempt) => Math.min(attempt * 50, RECONNECT_MS),
    // Or a Redis that is reading its append-only file is asked again only after whole seconds.
    maxLoadingRetryTime: RECONNECT_MS,
    // After a failover, the old master answers so.
    reconnectOnError: (error) => error.message.startsWith("READONLY"),
  };
}

/** Commands fail at once while Redis is away and are never sent again, so none runs after it was reported failed. */
export async function connect(settings: StorageSettings, log: Logger): Promise<Redis> {
  const redis = new Redis({
    ...redisOptions(settings),
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    commandTimeout: COMMAND_TIMEOUT_MS,
    socketTimeout: COMMAND_TIMEOUT_MS,
  });
  let lastError: string | undefined;
  redis.on("ready", () => (lastError = undefined));
  redis.on("error", (error: Error) => {
    if (error.message !== lastError) log.warn({ cause: error.message }, "Redis is away");
    lastError = error.message;
  });
  try {
    // With sentinels that do not answer, `connect` alone would try for ever.
    await Promise.all([once(redis, "ready"), redis.connect()]);
    const problem = await redisProblem(redis);
    if (problem) throw new Error(problem);
  } catch (error) {
    redis.disconnect();
    throw new ConfigError(
      `REDIS_URL: cannot use ${new URL(settings.REDIS_URL).host}: ${lastError ?? (error as Error).message}`,
    );
  }
  return redis;
}

/** Whether Redis refused a command or never answered it. ioredis has no class for most of the latter. */
export function isRedisError({ name, message }: Error): boolean {
  return (
    ["ReplyError", "MaxRetriesPerRequestError"].includes(name) ||
    /^(Command timed out|Stream isn't writeable|Connection is closed)/.test(message)
  );
}

/** Why Redis cannot be trusted with a record just now, if so. */
export async function redisProblem(redis: Redis): Promise<string | undefined> {
  try {
    const { maxmemory_policy: policy = "noeviction", ...info } = await serverInfo(redis);
    if (policy !== "noeviction")
      return `its maxmemory-policy is ${policy}, so it may drop rollouts and audit entries. Set noeviction`;
    if (info.role === "slave") return "it is a replica, which takes no writes";
    if (info.aof_last_write_status === "err") return "it cannot write its append-only file";
    return Number(info.maxmemory) > 0 && Number(info.used_memory) > Number(info.maxmemory)
      ? "it has reached its maxmemory"
      : undefined;
  } catch (error) {
    return redis.status === "ready" ? (error as Error).message : "not connected";
  }
}

export async function serverInfo(redis: Redis): Promise<Record<string, string | undefined>> {
  return Object.fromEntries((await redis.info()).split("\r\n").map((line) => line.split(":", 2))) as Record<
    string,
    string
  >;
}

/** A Lua script that runs by its hash once Redis knows it. */
export function script(
  name: string,
  lua: string,
): <T>(redis: Redis, keys: string[], args: (string | number)[]) => Promise<T> {
  return (redis, keys, args) => {
    if (!(name in redis)) redis.defineCommand(name, { lua });
    const commands = redis as unknown as Record<string, (...values: (string | number)[]) => Promise<never>>;
    return commands[name]!(keys.length, ...keys, ...args);
  };
}
